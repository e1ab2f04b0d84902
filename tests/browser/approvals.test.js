import assert from 'node:assert/strict';

import { cancel } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { finishCancelling, reachApproval, startApp } from './support/app.js';

test('an open approval is there after a reload, and can be given', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await reachApproval(app, tab);

  await tab.page.reload();

  assert.equal(await tab.approval.getByLabel('orderId').inputValue(), 'O-7');
  assert.equal(await tab.input.isDisabled(), true);
  assert.equal(app.tools.requests.length, 0);
  await tab.button('Approve').click();
  await tab.shows(...(await finishCancelling(app)));
  await tab.approval.waitFor({ state: 'detached' });
});

test('edited arguments reach the tool and the page, with every digit of the others', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  const [account, items] = ['1234567890123456789', '[{"id":9007199254740993,"note":"\\"},"}]'];
  const argumentsFor = (id) => `{"account":${account},"items":${items},"orderId":"${id}"}`;
  await tab.say('Cancel O-7.');
  await app.model.callTools({ id: 'c1', name: 'cancel', input: argumentsFor('O-7') });
  assert.equal(await tab.approval.getByLabel('account').inputValue(), account);
  assert.equal(await tab.approval.getByLabel('items').inputValue(), items);

  await tab.approval.getByLabel('orderId').fill('O-8');
  await tab.button('Approve').click();

  const conversation = await finishCancelling(app, 'O-8');
  assert.ok(app.tools.requests[0].rawBody.includes(argumentsFor('O-8')));
  conversation[1] = `call: cancel ${argumentsFor('O-8')} {"ok":true}`;
  await tab.shows(...conversation);
  await tab.page.reload();
  await tab.shows(...conversation);
});

test("an edit that does not fit the tool's schema is refused, and can be corrected", async (t) => {
  const parameters = { type: 'object', properties: { orderId: { pattern: '^O-[0-9]+$' } } };
  const app = await startApp(t, { cancel: { parameters } });
  const tab = await app.open();
  await reachApproval(app, tab);

  await tab.approval.getByLabel('orderId').fill('eight');
  await tab.button('Approve').click();

  await tab.page.getByRole('alert').getByText(/^Your change was not accepted.*orderId/).waitFor();
  await tab.shows('user: Cancel O-7.', 'call: cancel {"orderId":"O-7"}');
  await tab.approval.getByLabel('orderId').fill('O-8');
  await tab.button('Approve').click();
  await tab.shows(...(await finishCancelling(app, 'O-8')));
});

test('a denial runs nothing, and the model is told', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await reachApproval(app, tab);

  await tab.button('Deny').click();

  const { body } = await app.model.answer('Left as it is.');
  assert.equal(JSON.parse(body.messages.at(-1).content).status, 'denied');
  await tab.answer.getByText('Left as it is.').waitFor();
  assert.equal(app.tools.requests.length, 0);
});

test('two approvals in one answer get a card each', async (t) => {
  const { model, tools, open } = await startApp(t);
  const tab = await open();
  await tab.say('Cancel both.');
  await model.callTools(cancel('c1', 'O-1'), cancel('c2', 'O-2'));

  await tab.button('Deny').nth(0).click();
  await tab.button('Approve').nth(1).click();

  await tools.answer('cancel', { ok: true }, 'O-2');
  await model.answer('One is cancelled.');
  await tab.answer.getByText('One is cancelled.').waitFor();
  assert.equal(tools.requests.length, 1);
});
