// What `./dev demo` serves: the app on the scripted model and the gateway's own Redis.
import assert from 'node:assert/strict';

import { startGateway } from '../e2e/support/gateway.js';
import { test } from '../e2e/support/test.js';
import { APP } from './support/app.js';
import { startBrowser } from './support/browser.js';
import { Tab } from './support/tab.js';

test('the scripted desk has an answer to what the page suggests', async (t) => {
  const gateway = await startGateway(t, ['--demo', '--data', t.directory(), '--static', APP]);
  const tab = await Tab.open(await startBrowser(t), gateway.url);

  await tab.button('Track an order').click();
  await tab.answer.getByText('should arrive on Friday.').waitFor();

  await tab.button('Delivery options').click();
  await tab.answer.getByRole('cell', { name: 'Express' }).waitFor();

  await tab.button('Pin an order').click();
  await tab.answer.getByText('I have pinned O-12').waitFor();
  await tab.pins('O-12');

  await tab.button('Cancel an order').click();
  await tab.approval.waitFor();
  const [{ id: interruptId }] = (await gateway.thread(tab.threadId)).interrupts;
  for (const orderId of ['', ' ', 'O-']) {
    const payload = { approved: true, editedArgs: { orderId } };
    const signal = { type: 'resume', interruptId, status: 'resolved', payload };
    const { status } = await gateway.post(`/threads/${tab.threadId}/signals`, signal);
    assert.equal(status, 409);
  }
  await tab.button('Approve').click();
  await tab.answer.getByText('Your order is cancelled.').waitFor();

  await tab.lists('Where is order O-7?');
  assert.deepEqual(await gateway.state(tab.threadId), { pinned: ['O-12'] });
});
