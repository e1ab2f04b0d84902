// Calls that an upstream agent leaves unanswered are the client's, and the thread waits for them.
import assert from 'node:assert/strict';

import { call, result } from '../support/agui-events.js';
import { Client } from '../support/client.js';
import { PICK, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';
import { converse, startOnJournals, startUpstream } from '../support/upstream.js';

const pendingOf = (run) => run.last.outcome?.pendingToolCallIds;

async function startWaitingFor(t, ...callIds) {
  const upstream = await startUpstream(t);
  const run = upstream.client.say('Pick.', { tools: [PICK] });
  await upstream.agent.play(...callIds.map((id) => call(id, 'pick', '{}', 'a1')));
  assert.deepEqual(pendingOf(await run.endsIn('success')), callIds);
  return upstream;
}

test('only the calls that the agent did not answer are pending', async (t) => {
  const { agent, client, gateway } = await startUpstream(t);

  const run = client.say('Pick.', { tools: [PICK] });
  await agent.play(call('c1', 'pick'), call('c2', 'pick'), call('c3', 'other'), result('c2', 'x'));
  await run.endsIn('success');

  assert.deepEqual(pendingOf(run), ['c1', 'c3']);
  const { status, pendingToolCallIds } = await gateway.thread(THREAD);
  assert.deepEqual([status, pendingToolCallIds], ['waiting', ['c1', 'c3']]);
});

test('a pending call survives kill -9, and its result continues the turn', async (t) => {
  const upstream = await startWaitingFor(t, 'c1');

  await upstream.gateway.kill();
  const client = new Client(await startOnJournals(upstream), THREAD);
  assert.deepEqual(pendingOf(await client.connect().endsIn('success')), ['c1']);
  const run = client.addResult('c1', 'teal', 't1').run({ tools: [PICK] });
  const { body } = await upstream.agent.answer('Teal it is.');
  await run.endsIn('success');

  assert.deepEqual(body.messages, client.messages.slice(0, -1));
  assert.deepEqual(body.messages[2], { id: 't1', role: 'tool', toolCallId: 'c1', content: 'teal' });
  assert.deepEqual([body.runId, body.tools, body.resume], [run.runId, [PICK], undefined]);
  assert.equal(pendingOf(run), undefined);
});

test('the agent is called when all results are in, with the first for each call', async (t) => {
  const { agent, client, gateway } = await startWaitingFor(t, 'c1', 'c2');
  const other = new Client(gateway, THREAD, { messages: client.messages });

  const partial = await client.addResult('c1', 'teal').run().endsIn('success');
  assert.deepEqual(pendingOf(partial), ['c2']);
  const run = other.addResult('c1', 'red').addResult('c2', 'gold').run();
  const attempt = await agent.answer('Teal and gold.');
  await run.endsIn('success');
  await client.addResult('c2', 'grey').run().endsIn('success');

  assert.deepEqual(attempt.conversation.slice(3), ['tool: teal', 'tool: gold']);
  assert.equal(agent.requests.length, 2);
});

test('state that a frontend tool changed goes to the agent with its result', async (t) => {
  const { agent, client } = await startWaitingFor(t, 'c1');
  client.agent.setState({ colour: 'teal' });

  const run = client.addResult('c1', 'done').run();
  const { body } = await agent.answer('Teal it is.');
  await run.endsIn('success');

  assert.deepEqual(body.state, { colour: 'teal' });
});

test('a new message closes the pending calls, so the agent gets a result for each', async (t) => {
  const upstream = await startWaitingFor(t, 'c1');

  const attempt = await converse(upstream, 'Never mind.', 'All right.');

  const closed = ['call: pick {}', 'tool: <cancelled>'];
  assert.deepEqual(attempt.conversation, ['user: Pick.', ...closed, 'user: Never mind.']);
});
