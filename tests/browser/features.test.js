// Branches, sidebars, files and ratings in the demo, and the demo on a phone.
import assert from 'node:assert/strict';

import { THREAD } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { chat, startApp, SUGGESTION } from './support/app.js';
import { becomes } from './support/tab.js';

test('a failure outlasts a reload and is retried, and an edit keeps the old branch', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await tab.say('A colour?');
  await app.model.fail(400);
  await tab.button('Retry').waitFor();
  await tab.page.reload();
  await tab.button('Retry').click();
  await app.model.answer('Red');
  await tab.shows('user: A colour?', 'assistant: Red');

  await tab.page.getByTestId('copilot-edit-button').click();
  await tab.page.getByLabel('Your message').fill('A number?');
  await tab.button('Save and send').click();

  assert.deepEqual((await app.model.answer('Six')).conversation, ['user: A number?']);
  await tab.shows('user: A number?', 'assistant: Six');
  const picker = tab.page.getByTestId('copilot-branch-navigation');
  await picker.getByText('2/2').waitFor();
  await picker.getByRole('button').first().click();
  await tab.shows('user: A colour?', 'assistant: Red');
  await picker.getByText('1/2').waitFor();
  await picker.getByRole('button').last().click();
  await tab.shows('user: A number?', 'assistant: Six');
});

test('a file, a rating and a side question reach the gateway', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  const chooser = tab.page.waitForEvent('filechooser');
  await tab.button('Attach a file').click();
  const file = { name: 'note.txt', mimeType: 'text/plain', buffer: Buffer.from('Broken.') };
  await (await chooser).setFiles(file);
  await tab.button('Remove note.txt').waitFor();
  await chat(app, tab, 'See this', 'Sorry');
  const [question, answer] = await app.gateway.messages(THREAD);
  assert.equal(question.content[1].source.value, file.buffer.toString('base64'));
  await tab.button(SUGGESTION.title).waitFor();

  await tab.button('Bad answer').click();
  await tab.page.getByRole('button', { name: 'Bad answer', pressed: true }).waitFor();
  const { feedback } = await app.gateway.read(`/threads/${THREAD}/feedback`);
  const ratings = feedback.map(({ messageId, rating }) => [messageId, rating]);
  assert.deepEqual(ratings, [[answer.id, 'negative']]);

  await tab.button('Ask on the side').click();
  await tab.page.getByLabel('Side question').fill('Is it insured?');
  await tab.button('Ask').click();
  await app.model.answer('Fully insured.');
  await tab.button('Share with the conversation').click();
  await tab.page.getByText('The desk gets this').waitFor();
  await tab.shows('user: See this', 'assistant: Sorry');
  const { body } = await chat(app, tab, 'Go on', 'Refunded');
  assert.match(JSON.stringify(body.messages), /Fully insured\./);
});

test('on a phone the chat fills the screen, no row moves, and a tap only opens one', async (t) => {
  const phone = { viewport: { width: 390, height: 740 }, hasTouch: true, isMobile: true };
  const app = await startApp(t, { device: phone });
  const tab = await app.open('');
  await tab.button('Conversations').tap();
  const word = 'x'.repeat(200);
  const askElsewhere = (threadId, message) => {
    const asked = app.gateway.post('/agent/default/ask', { threadId, message });
    return Promise.all([asked, app.model.answer(message)]);
  };
  await askElsewhere(THREAD, word);
  const rows = tab.threadList.getByRole('listitem');
  const { x, y, width, height } = await rows.boundingBox();
  await askElsewhere('newer', 'Newer');
  await becomes(() => rows.count(), 2);

  await tab.page.touchscreen.tap(x + width - 50, y + height / 2);

  await tab.shows(`user: ${word}`, `assistant: ${word}`);
  await becomes(() => tab.threadList.isVisible(), false);
  assert.equal((await app.gateway.read('/threads')).threads.length, 2);
  for (const part of [tab.input, ...(await tab.page.locator('.chat').getByText(word).all())]) {
    const box = await part.boundingBox();
    assert.ok(box.x >= 0 && box.x + box.width <= 390 && box.y + box.height <= 740);
  }
  await tab.button('Conversations').tap();
  await tab.lists('Newer', (await app.gateway.read(`/threads/${THREAD}/row`)).name);
});
