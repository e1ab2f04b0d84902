// An answer in progress: how it streams, and how it is stopped or asked for again.
import assert from 'node:assert/strict';

import { lookup, THREAD } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { chat, startAnswer, startApp, SUGGESTION } from './support/app.js';
import { becomes } from './support/tab.js';

test('Markdown grows while it streams', async (t) => {
  const { model, open } = await startApp(t);
  const tab = await open();
  const texts = (selector) => () => tab.answer.locator(selector).allTextContents();

  await tab.say('Hi');
  const completion = await model.next();
  completion.text('We have');
  await becomes(texts('p'), ['We have']);
  completion.text(' **two** ways');
  await becomes(texts('p'), ['We have two ways']);
  await becomes(texts('strong'), ['two']);
  completion.text(':\n\n- post');
  await becomes(texts('li'), ['post']);
  completion.text(' office\n- locker\n\n| Price |\n|---|\n| free |');
  await becomes(texts('li'), ['post office', 'locker']);
  await becomes(texts('td'), ['free']);
  completion.finish();
});

test('a reload in mid-answer shows the text so far, and then the rest', async (t) => {
  const app = await startApp(t);
  const tab = await app.open('');
  const completion = await startAnswer(app, tab);

  await tab.page.reload();

  await tab.shows('user: Hi', 'assistant: Hel');
  completion.text('lo').finish();
  await tab.shows('user: Hi', 'assistant: Hello');
  await tab.idle();
});

for (const reloads of [false, true]) {
  test(`Stop ${reloads ? 'after' : 'before'} a reload keeps the text so far`, async (t) => {
    const app = await startApp(t);
    const tab = await app.open();
    const completion = await startAnswer(app, tab);
    if (reloads) await tab.page.reload();
    await tab.shows('user: Hi', 'assistant: Hel');

    await tab.button('Stop').click();

    await completion.closed();
    await tab.idle();
    const request = await chat(app, tab, 'Go on', 'Hello');
    assert.deepEqual(request.conversation, ['user: Hi', 'assistant: Hel', 'user: Go on']);
    await tab.page.reload();
    await tab.shows('user: Hi', 'assistant: Hel', 'user: Go on', 'assistant: Hello');
  });
}

test('a regenerated answer is the only one after a reload', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await chat(app, tab, 'Hi', 'Hello');
  await chat(app, tab, 'A colour?', 'Red');
  const before = ['user: Hi', 'assistant: Hello', 'user: A colour?'];

  await tab.button('Regenerate').click();

  assert.deepEqual((await app.model.answer('Blue')).conversation, before);
  await tab.shows(...before, 'assistant: Blue');
  await tab.page.reload();
  await tab.shows(...before, 'assistant: Blue');
});

test('regenerating does not run a tool again', async (t) => {
  const { model, tools, open } = await startApp(t);
  const tab = await open();
  const before = ['user: Where is O-7?', 'call: lookup {"orderId":"O-7"} {"at":"depot"}'];
  await tab.say('Where is O-7?');
  await model.callTools(lookup('c1'));
  await tools.answer('lookup', { at: 'depot' });
  await model.answer('At the depot.');

  await tab.button('Regenerate').click();

  await model.answer('Still at the depot.');
  await tab.shows(...before, 'assistant: Still at the depot.');
  assert.equal(tools.requests.length, 1);
});

test('a failed turn says why, and the next one clears that', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();

  await tab.say('Hi');
  await app.model.fail(400);

  await tab.page.getByRole('alert').getByText(/400/).waitFor();
  await chat(app, tab, 'Again', 'Hello');
  assert.equal(await tab.page.getByRole('alert').count(), 0);
});

test("the model's suggestion can be sent, and leaves no thread behind", async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await chat(app, tab, 'Hi', 'Hello');

  await tab.button(SUGGESTION.title).click();

  const { conversation } = await app.model.answer('Welcome');
  assert.deepEqual(conversation, ['user: Hi', 'assistant: Hello', `user: ${SUGGESTION.message}`]);
  const { threads } = await app.gateway.read('/threads');
  assert.deepEqual(threads.map(({ id }) => id), [THREAD]);
});

test('the side panel shows events as they are stored', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  const newest = () => tab.eventPanel.getByRole('listitem').last().locator('*').allTextContents();
  await becomes(newest, ['RUN_FINISHED', 'success']);

  const completion = await startAnswer(app, tab);

  await becomes(newest, ['TEXT_MESSAGE_CONTENT', 'Hel']);
  completion.text('lo');
  await becomes(newest, ['TEXT_MESSAGE_CONTENT', '×2', 'Hello']);
  completion.finish();
  await becomes(newest, ['RUN_FINISHED', 'success']);
});

test('the chat goes on following an answer after its window has grown', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  const completion = await startAnswer(app, tab);
  const addLines = async (last) => {
    completion.text(`${'\n\nMore.'.repeat(40)}\n\n${last}`);
    const isShown = (line) => line.getBoundingClientRect().bottom < globalThis.innerHeight - 150;
    await becomes(() => tab.answer.getByText(last).evaluate(isShown), true);
  };
  await addLines('Middle.');
  const { width, height } = tab.page.viewportSize();

  await tab.page.setViewportSize({ width, height: height + 200 });
  await tab.page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 100)));

  await addLines('End.');
});
