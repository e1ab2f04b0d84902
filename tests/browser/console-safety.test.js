// The console must not lead an operator to a wrong action.
import assert from 'node:assert/strict';

import { cancel, startDesk, THREAD } from '../e2e/support/desk.js';
import { append, range, SECRET } from '../e2e/support/streams.js';
import { startTeam } from '../e2e/support/team.js';
import { test } from '../e2e/support/test.js';
import { startTools } from '../e2e/support/tool-mock.js';
import { AgentMock, startGatewayFor } from '../e2e/support/upstream.js';
import { startBrowser } from './support/browser.js';
import { ConsoleTab } from './support/console-tab.js';

async function park({ gateway, model }, orderId) {
  await gateway.accept(orderId, { type: 'message', content: 'Cancel it.' });
  await model.callTools(cancel('c1', orderId));
  await gateway.untilStatus(orderId, 'waiting');
}

test('no card moves when someone else answers, so a tap lands where it was aimed', async (t) => {
  const desk = await startDesk(t);
  for (const orderId of ['O-1', 'O-22', 'O-999999']) await park(desk, orderId);
  const tab = await ConsoleTab.open(t, desk.gateway);
  await tab.page.setViewportSize({ width: 390, height: 1400 });
  const screen = await tab.page.context().newCDPSession(tab.page);
  await screen.send('Emulation.setTouchEmulationEnabled', { enabled: true });
  const card = (hasText) => tab.approvals.filter({ hasText });
  const places = () => Promise.all(range(0, 3).map((at) => tab.approvals.nth(at).boundingBox()));
  const before = await places();
  const { x, y } = await tab.button('Approve', card('O-22')).boundingBox();

  await desk.gateway.accept('O-1', { type: 'stop' });
  await tab.says('No longer open', card('O-1'));
  const touchPoints = [{ x: x + 10, y: y + 10 }];
  await Promise.all([
    screen.send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints }),
    screen.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] }),
  ]);

  await tab.says('Approved: cancel {"orderId":"O-22"}', card('O-22'));
  assert.deepEqual(await places(), before);
  await desk.tools.answer('cancel', 'refunded', 'O-22');
  await desk.model.answer('Cancelled.');
  await tab.page.keyboard.press('a');
  assert.match(await tab.page.locator(':focus').innerText(), /O-999999/);
});

test('an answer is pending until confirmed, and a hung or absent gateway is named', async (t) => {
  const desk = await startDesk(t);
  await park(desk, 'O-1');
  const browser = await startBrowser(t);
  await browser.clock.install();
  const tab = await ConsoleTab.open(t, desk.gateway, '', browser);

  await tab.page.route('**/signals', () => {});
  await tab.button('Approve').click();
  await tab.says('Approving cancel {"orderId":"O-1"}…', tab.approvals);
  assert.equal(await tab.button('Deny').isDisabled(), true);
  await browser.clock.fastForward(11_000);
  await tab.says('is not confirmed: The gateway has not answered', tab.approvals);

  await tab.page.unroute('**/signals');
  await browser.setOffline(true);
  await tab.button('Approve').click();
  await tab.says('is not confirmed: The gateway cannot be reached.', tab.approvals);
  await tab.says('The gateway cannot be reached.', tab.page.getByRole('alert'));

  await browser.setOffline(false);
  await tab.page.route('**/signals', (route) => route.fetch().then(() => route.abort()));
  await tab.button('Deny').click();
  await desk.model.answer('Left as it is.');
  await tab.says('No longer open: your unconfirmed answer may have arrived.', tab.approvals);
  assert.equal(desk.tools.requests.length, 0);
});

test("an answer that a member's guard holds is shown with the guard's reason", async (t) => {
  const team = await startTeam(t, ({ tools }) => ({
    default: { sequence: ['desk'] },
    desk: { guard: { url: `${tools.url}/guard`, checks: 'answer' } },
  }));
  await team.gateway.accept(THREAD, { type: 'message', content: 'Tell me.' });
  await team.answers('desk', 'The code is 1234.');
  await team.tools.answer('guard', { verdict: 'ask', reason: 'A secret.', approver: 'operator' });
  await team.gateway.untilStatus(THREAD, 'waiting');
  const tab = await ConsoleTab.open(t, team.gateway, `#thread=${THREAD}`);

  const text = await tab.approvals.innerText();
  assert.match(text, /Held answer\s+The code is 1234\.\s+Guard's reason\s+A secret\./);
  await tab.button('Approve').click();
  await tab.shows('user Tell me.', 'assistant The code is 1234.');
});

test('seven tabs on a thread leave the connections free for an approval', async (t) => {
  const desk = await startDesk(t);
  await park(desk, 'O-1');
  const browser = await startBrowser(t);
  let tab;
  for (let count = 0; count < 7; count++) {
    tab = await ConsoleTab.open(t, desk.gateway, '#thread=O-1', browser);
    await tab.shows('user Cancel it.', 'assistant cancel {"orderId":"O-1"}');
  }

  await tab.button('Approve').click();

  await desk.tools.answer('cancel', 'refunded', 'O-1');
  await desk.model.answer('Cancelled.');
});

test("a path shows its processor's failure below it, and numbers keep their digits", async (t) => {
  const service = await startTools(t);
  const counter = { url: `${service.url}/count`, path: '/orders', includeChildren: true };
  const config = { streams: { secret: SECRET }, processors: { counter } };
  const { gateway } = await startDesk(t, { config });
  for (const number of range(1, 79)) {
    await append(gateway, `/orders/O-${number}`, { type: 'sent' });
    (await service.called('count')).respond(200, {});
  }
  const paid = '{"type":"paid","payload":1234567890123456789}';
  await gateway.post('/api/streams/orders/Z/parcel', paid);
  (await service.called('count')).respond(500, {});
  const again = await service.called('count');
  const tab = await ConsoleTab.open(t, gateway, '#stream=%2Forders');

  await tab.says('Failing on 1 below.');
  assert.match(await tab.items('Processors').first().innerText(), /Lag 1\b/);
  await tab.link(/\/orders\/Z\/parcel: lag 1\. Failed once: .*500/).click();
  await tab.items('Events').getByText('paid', { exact: true }).click();
  await tab.says('"payload": 1234567890123456789');
  again.respond(200, {});
});

test("an answer that is sent again does not approve the agent's next question", async (t) => {
  const agent = await new AgentMock().start(t);
  const { gateway } = await startGatewayFor(t, { url: agent.url });
  const ask = async () => {
    (await agent.begin()).interrupt({ id: 'i1', reason: 'confirmation', message: 'Pay?' });
    await gateway.untilStatus(THREAD, 'waiting');
  };
  await gateway.accept(THREAD, { type: 'message', content: 'Pay both.' });
  await ask();
  const tab = await ConsoleTab.open(t, gateway, `#thread=${THREAD}`);
  await tab.says('Pay?', tab.approvals);
  await tab.page.route('**/threads**', async (route) => {
    if (route.request().method() === 'POST') await route.fetch();
    await route.abort();
  });
  await tab.button('Approve').click();
  await ask();
  await tab.says('is not confirmed', tab.approvals);

  await tab.page.route('**/signals', (route) => route.continue());
  await tab.button('Approve').click();

  await tab.says('An earlier answer had arrived', tab.approvals);
  assert.equal((await gateway.thread(THREAD)).interrupts.length, 1);
});
