// A member's interrupt is its root's, and the answer finds its way down.
import assert from 'node:assert/strict';

import { call, text } from '../support/agui-events.js';
import { AUTH, withCallers } from '../support/callers.js';
import { approve, Client, deny } from '../support/client.js';
import { cancel, THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { MockServer } from '../support/mock-server.js';
import { castOf, idOf, startTeam } from '../support/team.js';
import { test } from '../support/test.js';
import { AgentMock } from '../support/upstream.js';
import { eventually } from '../support/wait.js';

const nested = (desk = {}) => ({
  default: { sequence: ['inner'] },
  inner: { sequence: ['desk'] },
  desk,
});

async function reachApproval({ client, calls }) {
  const run = client.say('Cancel O-7.');
  await calls('desk', cancel('c1'));
  await run.endsIn('interrupt');
  return { run, interrupt: run.interrupts[0] };
}

test('an approval two levels down shows its call, holds nothing and survives', async (t) => {
  const team = await startTeam(t, nested());
  const { run, interrupt } = await reachApproval(team);
  assert.deepEqual(castOf(run), ['+inner', '+desk in inner', '~desk', '~inner']);
  assert.deepEqual(run.ofType('SUBAGENT_FINISHED')[0].outcome.interruptIds, [interrupt.id]);
  assert.equal(interrupt.subagentRunId, idOf(run, 'desk'));
  assert.equal(team.client.messages.at(-1).toolCalls[0].id, interrupt.toolCallId);
  await eventually('no lease or deadline to be left', async () => {
    return !/leaseNode|:due/.test(JSON.stringify(await team.redis.dump()));
  });

  await team.gateway.kill();
  await team.redis.command('DEL', ...(await team.redis.threadKeys('events')));
  const client = new Client(await team.startNode(), THREAD);
  assert.deepEqual((await client.connect().endsIn('interrupt')).interrupts, [interrupt]);
  assert.deepEqual(client.outline, ['user: Cancel O-7.', 'call: cancel {"orderId":"O-7"}']);

  client.addResult(interrupt.toolCallId, '{"approved":true}');
  const resumed = client.resume(approve(interrupt, { orderId: 'O-8' }));
  await team.tools.answer('cancel', 'cancelled', 'O-8');
  await resumed.shows('tool: cancelled');
  await team.answers('desk', 'Done.');
  await resumed.endsIn('success');
  assert.deepEqual(client.outline, ['user: Cancel O-7.', 'assistant: Done.']);
});

test("the root refuses an answer that is invalid, not its sender's to give, or late", async (t) => {
  const agents = nested({ cancel: { needsApproval: 'operator' } });
  const team = withCallers(await startTeam(t, agents, { auth: AUTH }));
  const { interrupt } = await reachApproval(team);
  const send = (caller, answer) => caller.sendSignal(THREAD, { type: 'resume', ...answer });

  assertError(await send(team.alice, approve(interrupt)), 409, 'operator_required');
  assertError(await send(team.operator, approve(interrupt, { orderId: 7 })), 409, 'invalid_answer');
  assertError(await send(team.operator, { ...approve(interrupt), payload: {} }), 409);
  assert.deepEqual((await team.alice.read('/threads')).threads[0].interrupts, [interrupt]);

  await team.operator.accept(THREAD, { type: 'resume', ...approve(interrupt) });
  assertError(await send(team.operator, deny(interrupt)), 409, 'already_answered');
  assert.equal((await team.tools.answer('cancel', 'ok')).headers['x-user-id'], 'alice');
  await team.answers('desk', 'Done.');
  await team.alice.untilStatus(THREAD, 'idle');
});

test('an answer that the member itself refuses runs nothing, and is asked for again', async (t) => {
  const team = withCallers(await startTeam(t, nested(), { auth: AUTH }));
  const { interrupt } = await reachApproval(team);
  await team.gateway.kill();
  const gateway = await team.startNode(nested({ cancel: { needsApproval: 'operator' } }));

  const run = team.client.moveTo(withCallers({ gateway }).alice).resume(approve(interrupt));
  await run.endsIn('interrupt');
  assert.notEqual(run.interrupts[0].id, interrupt.id);
  assert.equal(run.interrupts[0].toolCallId, interrupt.toolCallId);
});

test('approvals of siblings are announced once each, and answered one by one', async (t) => {
  const hook = await new MockServer('the webhook').start(t);
  const agents = { default: { parallel: ['a', 'b'] }, a: {}, b: {} };
  const { client, calls, answers, tools, gateway } = await startTeam(t, agents, {
    webhook: { url: hook.url },
  });
  const run = client.say('Cancel both.');
  await calls('b', cancel('c1', 'b'));
  const first = await hook.next();
  await calls('a', cancel('c1', 'a'));
  const { interrupts } = await run.endsIn('interrupt');
  first.respond(200, {});
  const second = await hook.next();
  second.respond(200, {});
  const announced = [second.body, first.body];
  assert.deepEqual(announced.map(({ interrupt }) => interrupt), interrupts);
  assert.deepEqual(announced.map(({ threadId }) => threadId), [THREAD, THREAD]);
  assert.equal(announced[1].toolCall.arguments, '{"orderId":"b"}');

  await gateway.accept(THREAD, { type: 'resume', ...deny(interrupts[0]) });
  const following = client.connect();
  assert.equal((await answers('a', 'Kept.')).conversation.at(-1), 'tool: <denied>');
  assert.deepEqual((await following.endsIn('interrupt')).interrupts, [interrupts[1]]);

  const resumed = client.resume(approve(interrupts[1]));
  await tools.answer('cancel', 'ok', 'b');
  await answers('b', 'Cancelled.');
  await resumed.endsIn('success');
  assert.equal(client.outline.at(-1), 'assistant: From a:\nKept.\n\nFrom b:\nCancelled.');
});

test("a member's approval that times out wakes the root", async (t) => {
  const team = await startTeam(t, nested({ cancel: { approvalTimeout: '1s' } }));
  await team.gateway.accept(THREAD, { type: 'message', content: 'Cancel.' });
  await team.calls('desk', cancel('c1'));
  const { conversation } = await team.answers('desk', 'No one answered.');
  await team.gateway.untilStatus(THREAD, 'idle');

  assert.equal(conversation.at(-1), 'tool: <denied>');
  const asks = (await team.redis.journal(THREAD)).flatMap(({ payload }) => payload.asks ?? []);
  const late = { type: 'resume', ...approve(asks[0].interrupt) };
  assertError(await team.gateway.sendSignal(THREAD, late), 409, 'interrupt_expired');
});

test('the loser of a race loses its approval', async (t) => {
  const agents = { default: { race: ['desk', 'fast'] }, desk: {}, fast: {} };
  const { client, calls, answers, gateway } = await startTeam(t, agents);
  const run = client.say('Go.');
  await calls('desk', cancel('c1'));
  const interrupt = await eventually('the approval', async () => {
    return (await gateway.thread(THREAD)).interrupts[0];
  });
  await answers('fast', 'First.');
  await run.endsIn('success');
  const late = await gateway.sendSignal(THREAD, { type: 'resume', ...approve(interrupt) });
  assertError(late, 409, 'interrupt_cancelled');
});

test('an agent that is a tool can need approval, and ask for more', async (t) => {
  const tools = { ask: { agent: 'desk', needsApproval: true } };
  const team = await startTeam(t, { default: { tools }, desk: {} });
  let run = team.client.say('Help.');
  await team.calls('default', { id: 'c1', name: 'ask', input: { message: 'Cancel O-7.' } });
  await run.endsIn('interrupt');
  assert.deepEqual(castOf(run), []);

  run = team.client.resume(approve(run.interrupts[0]));
  await team.calls('desk', cancel('c1'));
  await run.endsIn('interrupt');
  run = team.client.resume(approve(run.interrupts[0]));
  await team.tools.answer('cancel', 'ok');
  await team.answers('desk', 'Cancelled.');
  await team.answers('default', 'All done.');
  await run.endsIn('success');
  assert.deepEqual(team.client.outline.slice(-2), ['tool: Cancelled.', 'assistant: All done.']);
});

test("an upstream member's interrupt is answered under its ids, with what is new", async (t) => {
  const agent = await new AgentMock().start(t);
  const { client } = await startTeam(t, nested({ upstream: { url: agent.url } }));
  let run = client.say('Pay.');
  (await agent.begin(call('c1', 'pay'))).interrupt({ id: 'i1', reason: 'pin', toolCallId: 'c1' });
  const answer = async (forwardedProps, state = {}) => {
    const [{ id, toolCallId }] = (await run.endsIn('interrupt')).interrupts;
    client.agent.setState(state);
    const resume = [{ interruptId: id, status: 'resolved', payload: 1234 }];
    return client.addResult(toolCallId, '1234').run({ resume, forwardedProps });
  };
  run = await answer({ token: 'old' });
  await agent.refuse(401);
  await run.ended();
  assert.match(run.notices[0].code, /^upstream_/);

  run = await answer({ token: 'new' }, { tip: 2 });
  const { body } = await agent.play(text('m2', 'Paid.'));
  await run.endsIn('success');
  assert.deepEqual([body.forwardedProps, body.state], [{ token: 'new' }, { tip: 2 }]);
  assert.deepEqual(body.resume, [{ interruptId: 'i1', status: 'resolved', payload: 1234 }]);
  assert.deepEqual([body.messages.at(-1).toolCallId, body.messages.at(-1).content], ['c1', '1234']);
});

test('an upstream member that leaves a call to the client fails', async (t) => {
  const agent = await new AgentMock().start(t);
  const { client } = await startTeam(t, nested({ upstream: { url: agent.url } }));
  for (const pendingToolCallIds of [['c1'], undefined]) {
    const run = client.say('Pick.');
    const outcome = { type: 'success', pendingToolCallIds };
    (await agent.begin(call('c1', 'pick'))).finish({ outcome });
    await run.failsWith('client_tool');
  }
});
