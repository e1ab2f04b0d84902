// The webhook hears of each new approval, at least once.
import assert from 'node:assert/strict';

import { call } from '../support/agui-events.js';
import { startGuardedDesk } from '../support/callers.js';
import { approve } from '../support/client.js';
import { cancel, startDesk, THREAD } from '../support/desk.js';
import { MockServer } from '../support/mock-server.js';
import { park, SCRIPTED } from '../support/scripted.js';
import { test } from '../support/test.js';
import { startUpstream } from '../support/upstream.js';

const keyOf = ({ headers }) => headers['idempotency-key'];

async function startHook(t) {
  const hook = await new MockServer('the webhook').start(t);
  const webhook = { url: `${hook.url}/approvals`, headers: { 'X-Hook-Key': 'the-hook-key' } };
  const answer = async (status, threadId = THREAD) => {
    const request = await hook.next(({ body }) => body.threadId === threadId);
    request.respond(status, {});
    return request;
  };
  return { hook, answer, config: { webhook } };
}

test('each approval is announced with its thread, owner, interrupt and call', async (t) => {
  const { answer, config } = await startHook(t);
  const { client, model } = await startGuardedDesk(t, { config });

  const run = client.say('Cancel O-1 and O-2.');
  await model.callTools(cancel('c1', 'O-1'), cancel('c2', 'O-2'));
  const { interrupts } = await run.endsIn('interrupt');
  const requests = [await answer(200), await answer(204)];

  for (const [index, interrupt] of interrupts.entries()) {
    const request = requests.find(({ body }) => body.interrupt.id === interrupt.id);
    assert.deepEqual([request.method, request.url], ['POST', '/approvals']);
    assert.equal(request.headers['x-hook-key'], 'the-hook-key');
    assert.match(request.headers['content-type'], /^application\/json/);
    assert.deepEqual(request.body, {
      type: 'approval.requested',
      threadId: THREAD,
      agentId: 'default',
      owner: 'alice',
      interrupt,
      toolCall: { name: 'cancel', arguments: `{"orderId":"O-${index + 1}"}` },
    });
  }
  assert.notEqual(keyOf(requests[0]), keyOf(requests[1]));
});

test('an announcement is repeated until it is taken or its interrupt is closed', async (t) => {
  const { answer, config, hook } = await startHook(t);
  const { gateway } = await startDesk(t, { ...SCRIPTED, config });
  await park(gateway, 'taken');
  await answer(200, 'taken');
  const interrupt = await park(gateway, 'closed');
  const unanswered = await hook.next();
  await gateway.accept('closed', { type: 'resume', ...approve(interrupt) });
  await gateway.untilStatus('closed', 'idle');
  unanswered.respond(500, {});

  await park(gateway, THREAD);
  const failed = await answer(500);
  const repeated = await answer(200);

  assert.match(keyOf(failed), /./);
  assert.deepEqual([keyOf(repeated), repeated.body], [keyOf(failed), failed.body]);
  assert.ok(repeated.receivedAt - failed.receivedAt >= 500, 'There was no backoff.');
  assert.equal(hook.requests.length, 4);
  assert.doesNotMatch(gateway.stderr, /the-hook-key/);
});

test('after kill -9 before the webhook answers, the next node announces again', async (t) => {
  const { answer, config, hook } = await startHook(t);
  const { gateway, startNode } = await startDesk(t, { ...SCRIPTED, config });
  await park(gateway, THREAD);
  const lost = await hook.next();

  await gateway.kill();
  await startNode();
  const repeated = await answer(200);

  assert.deepEqual([keyOf(repeated), repeated.body], [keyOf(lost), lost.body]);
});

test('an upstream agent\'s interrupts are announced, with a call if they have one', async (t) => {
  const { answer, config } = await startHook(t);
  const { agent, client } = await startUpstream(t, {}, config);
  const refund = { id: 'i1', reason: 'tool_call', toolCallId: 'c1' };
  const address = { id: 'i2', reason: 'acme:address' };

  const run = client.say('Refund O-7.');
  (await agent.begin(call('c1', 'refund', '{}', 'a1'))).interrupt(refund, address);
  await run.endsIn('interrupt');
  const bodies = [(await answer(200)).body, (await answer(200)).body];

  const common = { type: 'approval.requested', threadId: THREAD, agentId: 'default' };
  assert.deepEqual(bodies.sort((a, b) => a.interrupt.id.localeCompare(b.interrupt.id)), [
    { ...common, interrupt: refund, toolCall: { name: 'refund', arguments: '{}' } },
    { ...common, interrupt: address },
  ]);
});
