// The hand-driven order desk, on a Redis that the test has set up.
import assert from 'node:assert/strict';

import { approve, Client } from '../../e2e/support/client.js';
import { cancel, deskAgent, lookup, THREAD } from '../../e2e/support/desk.js';
import { startGateway, writeConfig } from '../../e2e/support/gateway.js';
import { startModel } from '../../e2e/support/model-mock.js';
import { startTools } from '../../e2e/support/tool-mock.js';
import { eventually } from '../../e2e/support/wait.js';
import { countOf } from './replication.js';

const WAITS_IN_VAIN = 3;

/** Starts two nodes, `gateway` and `other`. */
export async function startDeskOn(t, url, config = {}) {
  const model = await startModel(t);
  const tools = await startTools(t);
  const agents = { default: deskAgent(model.url, tools.url) };
  const args = ['--config', writeConfig(t, { redis: url, agents, ...config })];
  const [gateway, other] = [await startGateway(t, args), await startGateway(t, args)];
  return { model, tools, gateway, other, client: new Client(gateway, THREAD) };
}

/** Freezes the replica, calls `begin`, and calls `verify` once WAIT has timed out a few times. */
async function whileFrozen({ primary, replica }, begin, verify) {
  replica.process.signal('SIGSTOP');
  const enough = (await countOf([primary], 'cmdstat_wait')) + WAITS_IN_VAIN;
  const begun = begin();
  await eventually('WAIT', async () => (await countOf([primary], 'cmdstat_wait')) > enough);
  verify(begun);
  replica.process.signal('SIGCONT');
  return { begun };
}

/** Takes THREAD, which is on the shard's `primary`, through a turn that waits for its replica. */
export async function assertWaitsForReplica({ gateway, client, model, tools }, shard) {
  let isAnswered = false;
  const signal = { type: 'message', content: 'Cancel O-7.' };
  const send = () => gateway.accept(THREAD, signal).finally(() => (isAnswered = true));
  const { begun: sending } = await whileFrozen(shard, send, () => assert.ok(!isAnswered));
  await sending;

  const completion = await model.next();
  const callTool = () => completion.call(lookup('c1')).finish();
  await whileFrozen(shard, callTool, () => assert.equal(tools.requests.length, 0));
  await tools.answer('lookup', 'shipped');

  await model.callTools(cancel('c2'));
  const { interrupts } = await client.run().endsIn('interrupt');
  const answer = () => client.resume(approve(interrupts[0]));
  const { begun: run } = await whileFrozen(shard, answer, ({ events }) => {
    assert.deepEqual(events, []);
    assert.equal(tools.requests.length, 1);
  });
  await tools.answer('cancel', 'refunded');
  await model.answer('Cancelled.');
  await run.endsIn('success');
  assert.deepEqual(client.outline.slice(-2), ['tool: refunded', 'assistant: Cancelled.']);
}
