import assert from 'node:assert/strict';

import { THREAD } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { chat, reachApproval, startAnswer, startApp } from './support/app.js';
import { becomes } from './support/tab.js';

/** Leaves the tab in the second of two threads. */
async function startTwoThreads(t) {
  const app = await startApp(t);
  const tab = await app.open();
  await chat(app, tab, 'First', 'One');
  await tab.button('New conversation').click();
  const { conversation } = await chat(app, tab, 'Second', 'Two');
  assert.deepEqual(conversation, ['user: Second']);
  await tab.lists('Second', 'First');
  return { app, tab };
}

/** Waits until the gateway's own list is exactly these names. */
function untilStored({ gateway }, names) {
  const stored = async () => (await gateway.read('/threads')).threads.map(({ name }) => name);
  return becomes(stored, names);
}

test('threads are listed by their latest activity, and the URL names the open one', async (t) => {
  const { app, tab } = await startTwoThreads(t);

  await tab.button('First').click();

  await tab.shows('user: First', 'assistant: One');
  assert.equal(tab.threadId, THREAD);
  await chat(app, tab, 'More', 'Three');
  await tab.lists('First', 'Second');
  await tab.page.goBack();
  await tab.shows('user: Second', 'assistant: Two');
});

test('a new name survives a reload, before and after it is saved', async (t) => {
  const { app, tab } = await startTwoThreads(t);

  await tab.onThread('Second', 'Rename');
  const name = tab.page.getByRole('textbox', { name: 'Name' });
  await name.fill('Größe 42');
  await tab.page.reload();
  assert.equal(await name.evaluate((field) => field.matches(':focus')), false);
  await name.press('Enter');

  await untilStored(app, ['Größe 42', 'First']);
  await tab.page.reload();
  await tab.lists('Größe 42', 'First');
});

test('an archived thread is listed only on request, and can be restored', async (t) => {
  const { app, tab } = await startTwoThreads(t);

  await tab.onThread('Second', 'Archive');
  await tab.lists('First');
  await tab.page.mouse.down({ clickCount: 2 });
  await tab.page.mouse.up({ clickCount: 2 });

  assert.equal(await tab.threadList.locator('[aria-busy=true]').count(), 0);
  await untilStored(app, ['First']);
  await tab.page.reload();
  await tab.lists('First');
  await tab.page.getByLabel('Show archived').check();
  await tab.onThread('Second', 'Restore');
  await untilStored(app, ['Second', 'First']);
});

test('deleting the open thread removes its messages and opens a new one', async (t) => {
  const { app, tab } = await startTwoThreads(t);
  const deleted = tab.threadId;
  tab.page.once('dialog', (dialog) => dialog.accept());

  await tab.onThread('Second', 'Delete');

  await tab.shows();
  await tab.lists('First');
  assert.notEqual(tab.threadId, deleted);
  assert.deepEqual(await app.gateway.messages(deleted), []);
  await untilStored(app, ['First']);
});

test('a long list comes in pages', async (t) => {
  const { model, gateway, open } = await startApp(t);
  const names = Array.from({ length: 21 }, (_, index) => `Question ${index}`);
  for (const message of names) {
    await Promise.all([gateway.post('/agent/default/ask', { message }), model.answer('Yes')]);
  }
  const tab = await open();
  const rows = tab.threadList.getByRole('listitem');
  await becomes(() => rows.count(), 20);

  await tab.button('Show older').click();

  await becomes(async () => new Set(await rows.allTextContents()), new Set(names));
  assert.equal(await tab.button('Show older').count(), 0);
  await tab.button('Question 0').click();
  await tab.shows('user: Question 0', 'assistant: Yes');
  assert.equal(await rows.count(), 21);
});

test('an answer and an approval each wait in their thread while another is open', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  const completion = await startAnswer(app, tab);
  await tab.button('New conversation').click();
  await tab.shows();
  completion.text('lo');
  await reachApproval(app, tab);

  await tab.button('Hi').click();

  await tab.shows('user: Hi', 'assistant: Hello');
  await tab.approval.waitFor({ state: 'detached' });
  completion.finish();
  await tab.button('Cancel O-7.').click();
  await tab.approval.waitFor();
});
