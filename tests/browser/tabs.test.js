// One thread with more than one party.
import assert from 'node:assert/strict';

import { THREAD } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { eventually } from '../e2e/support/wait.js';
import { chat, finishCancelling, reachApproval, startApp } from './support/app.js';

test('an idle second tab follows an answer, keeps its draft and can go on', async (t) => {
  const app = await startApp(t);
  const first = await app.open();
  await chat(app, first, 'Hi', 'Hello');
  const before = ['user: Hi', 'assistant: Hello'];
  const second = await app.open();
  await second.shows(...before);
  await second.input.fill('A draft');

  await first.say('A colour?');
  const completion = await app.model.next();
  completion.text('Dark');
  await second.shows(...before, 'user: A colour?', 'assistant: Dark');
  completion.text(' red').finish();
  const after = [...before, 'user: A colour?', 'assistant: Dark red'];
  await second.shows(...after);

  assert.equal(await second.input.inputValue(), 'A draft');
  await chat(app, second, 'Thanks', 'Welcome');
  await first.shows(...after, 'user: Thanks', 'assistant: Welcome');
});

test('when two tabs approve at once, the tool runs once and both go on', async (t) => {
  const app = await startApp(t);
  const tabs = [await app.open(), await app.open()];
  await reachApproval(app, tabs[0]);
  // Neither answer may leave before both are given, or the slower tab would lose its card.
  const held = [];
  await app.browser.route('**/agent/default/run', (route) => held.push(route), { times: 2 });

  for (const tab of tabs) await tab.button('Approve').click();
  await eventually('both answers', () => held.length === 2);
  await Promise.all(held.map((route) => route.continue()));

  const conversation = await finishCancelling(app);
  for (const tab of tabs) await tab.shows(...conversation);
  await chat(app, tabs[0], 'One', 'Two');
  await chat(app, tabs[1], 'Three', 'Four');
  assert.equal(app.tools.requests.length, 1);
});

test('an approval that is given by a signal leaves the page', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await reachApproval(app, tab);
  const [{ id: interruptId }] = (await app.gateway.thread(THREAD)).interrupts;

  const answer = { interruptId, status: 'resolved', payload: { approved: true } };
  await app.gateway.accept(THREAD, { type: 'resume', ...answer });

  await tab.shows(...(await finishCancelling(app)));
  await tab.approval.waitFor({ state: 'detached' });
});

test('an approval that is stopped by a signal leaves the page usable', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await reachApproval(app, tab);

  await app.gateway.accept(THREAD, { type: 'stop' });

  await tab.approval.waitFor({ state: 'detached' });
  const { conversation } = await chat(app, tab, 'Hi', 'Hello');
  assert.equal(conversation.at(-1), 'user: Hi');
});
