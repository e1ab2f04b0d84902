// Nothing that a user typed is lost, and nothing shows as done before it is.
import assert from 'node:assert/strict';

import { THREAD } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { chat, finishCancelling, reachApproval, startAnswer, startApp } from './support/app.js';
import { becomes } from './support/tab.js';

test('an edited approval is never blank, and keeps its edit through an outage', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await reachApproval(app, tab);
  const orderId = tab.approval.getByLabel('orderId');
  await tab.approval.and(tab.page.locator(':focus')).waitFor();
  await orderId.fill(' ');
  await tab.button('Approve').click();
  await orderId.and(tab.page.locator(':invalid:enabled')).fill('O-8');
  await tab.page.reload();
  assert.equal(await orderId.inputValue(), 'O-8');

  await app.gateway.kill();
  await tab.button('Approve').click();

  await tab.offlineWarning.waitFor();
  await tab.approval.getByText('Sending your answer…').waitFor();
  await tab.shows('user: Cancel O-7.', 'call: cancel {"orderId":"O-7"}');
  await app.startNode();
  await tab.shows(...(await finishCancelling(app, 'O-8')));
  await tab.input.and(tab.page.locator(':focus')).waitFor();
});

test('a message and a name outlast a dropped network, and are not shown as saved', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await chat(app, tab, 'Hi', 'Hello');
  await app.browser.setOffline(true);

  await tab.onThread('Hi', 'Rename');
  const name = tab.page.getByRole('textbox', { name: 'Name' });
  await name.fill('Greeting');
  await name.press('Enter');
  await tab.threadList.getByText('The name was not saved.').waitFor();
  assert.equal(await name.inputValue(), 'Greeting');
  await name.press('Escape');
  await tab.say('Still there?');
  await tab.page.getByText('Sending…').waitFor();
  await tab.page.close();
  await app.browser.setOffline(false);

  const next = await app.open();
  await app.model.answer('Yes');
  await next.shows('user: Hi', 'assistant: Hello', 'user: Still there?', 'assistant: Yes');
  await next.lists('Hi');
});

test('messages and drafts wait in their conversation and tab, and outlast both', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  const completion = await startAnswer(app, tab);
  await tab.say('And then?');
  await tab.page.getByRole('list', { name: 'Not sent yet' }).getByText('And then?').waitFor();
  await tab.input.fill('A draft');
  const other = await app.open();
  await other.shows('user: Hi', 'assistant: Hel');
  assert.equal(await other.input.inputValue(), '');
  assert.equal(await other.page.getByText('And then?').count(), 0);
  await other.say('Anything else?');
  await other.input.fill('Another draft');

  await tab.button('New conversation').click();
  await becomes(() => tab.input.inputValue(), '');
  await other.page.close();
  completion.text('lo').finish();
  await tab.page.reload();
  await tab.button('Unsent: And then?').click();

  await app.model.answer('Nothing');
  await app.model.answer('No');
  const waited = ['user: And then?', 'assistant: Nothing', 'user: Anything else?', 'assistant: No'];
  await tab.shows('user: Hi', 'assistant: Hello', ...waited);
  assert.equal(await tab.input.inputValue(), 'A draft\nAnother draft');
});

test('Stop gets through with three tabs on one answer', async (t) => {
  const app = await startApp(t);
  const tabs = [await app.open(), await app.open(), await app.open()];
  const completion = await startAnswer(app, tabs[0]);
  for (const tab of tabs) await tab.shows('user: Hi', 'assistant: Hel');
  completion.text('lo');
  for (const tab of tabs) await tab.shows('user: Hi', 'assistant: Hello');

  await tabs[2].button('Stop').click();

  await completion.closed();
  for (const tab of tabs) await tab.idle();
  assert.equal((await app.gateway.thread(THREAD)).lastTurn.status, 'cancelled');
});

test('a message that is stopped before it could be sent is kept', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await chat(app, tab, 'Hi', 'Hello');
  await app.browser.setOffline(true);
  await tab.say('Still there?');
  await tab.page.getByText('Sending…').waitFor();

  await tab.button('Stop').click();
  await app.browser.setOffline(false);
  await tab.page.getByRole('button', { name: 'Send again' }).click();

  await app.model.answer('Yes');
  await tab.shows('user: Hi', 'assistant: Hello', 'user: Still there?', 'assistant: Yes');
});
