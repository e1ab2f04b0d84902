// pinOrder runs in the page, and writes the state that the page shares with the thread.
import assert from 'node:assert/strict';

import { THREAD } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { chat, startApp } from './support/app.js';

const PIN = { id: 'c1', name: 'pinOrder', input: { orderId: 'O-7' } };
const PINNED = [
  'user: Pin O-7.',
  'call: pinOrder {"orderId":"O-7"} {"pinned":"O-7"}',
  'assistant: Pinned.',
];

async function pinOrder({ model }, tab) {
  await tab.say('Pin O-7.');
  await model.callTools(PIN);
  const request = await model.answer('Pinned.');
  await tab.shows(...PINNED);
  return request;
}

test('a frontend tool runs in the page, and the model gets its result', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();

  const { body } = await pinOrder(app, tab);

  assert.equal(body.messages.at(-1).content, '{"pinned":"O-7"}');
  await tab.pins('O-7');
  await tab.page.reload();
  await tab.shows(...PINNED);
  await tab.pins('O-7');
});

test('a call that is made while no page is open runs in the next one', async (t) => {
  const { model, gateway, open } = await startApp(t);
  const first = await open();
  await first.say('Pin O-7.');
  const completion = await model.next();
  await first.page.close();
  completion.call(PIN).finish();
  await gateway.untilStatus(THREAD, 'waiting');

  const second = await open();

  await model.answer('Pinned.');
  await second.shows(...PINNED);
  await second.pins('O-7');
});

test('an unpin shows in every tab once it is saved, and the next run takes it along', async (t) => {
  const app = await startApp(t);
  const first = await app.open();
  await pinOrder(app, first);
  await first.idle();
  const second = await app.open();
  await second.pins('O-7');

  await first.page.route(`**/threads/${THREAD}`, (route) => route.abort(), { times: 1 });
  await first.button('Unpin O-7').click();
  await first.page.getByRole('alert').getByText('O-7 is still pinned.').waitFor();
  await first.pins('O-7');

  await first.button('Unpin O-7').click();

  await first.pins();
  const row = first.page.waitForResponse(`**/threads/${THREAD}/row`);
  await first.page.reload();
  assert.deepEqual((await (await row).json()).metadata, { 'unpinned:O-7': true });
  await first.shows(...PINNED);
  await second.pins();
  await first.pins();
  await chat(app, second, 'Thanks', 'Welcome');
  assert.deepEqual(await app.gateway.state(THREAD), { pinned: [] });
  await first.shows(...PINNED, 'user: Thanks', 'assistant: Welcome');
  await second.say('Pin it again.');
  await app.model.callTools({ ...PIN, id: 'c2' });
  await app.model.answer('Pinned again.');
  await first.pins('O-7');
  assert.deepEqual(await app.gateway.state(THREAD), { pinned: ['O-7'] });
});
