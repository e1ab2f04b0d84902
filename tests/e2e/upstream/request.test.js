// What an upstream agent is sent, and when.
import assert from 'node:assert/strict';

import {
  activity, assistant, call, endText, moreText, reasoning, result, stateDelta, stateSnapshot,
  replace, text,
} from '../support/agui-events.js';
import { Client, user } from '../support/client.js';
import { Tab, withTab } from '../support/copilotkit.js';
import { PICK, THREAD } from '../support/desk.js';
import { startGateway } from '../support/gateway.js';
import { test } from '../support/test.js';
import { AgentMock, converse, startUpstream, startUpstreamAnswer } from '../support/upstream.js';

test("the agent gets the client's request untouched, with the configured headers", async (t) => {
  const upstream = await startUpstream(t, { headers: { authorization: 'Bearer agent-key' } });
  const state = { basket: ['teapot'], coupon: null };
  const parameters = {
    runId: 'r1',
    tools: [PICK],
    context: [{ description: 'Current page', value: '/orders' }],
    forwardedProps: { nested: [null, { '': 1.5 }], text: 'a\u0000🙂', command: null },
  };
  upstream.client.agent.setState(state);

  const attempt = await converse(upstream, 'Hi', 'Hello', { id: 'u1', ...parameters });

  assert.deepEqual([attempt.method, attempt.url], ['POST', '/agui']);
  assert.equal(attempt.headers.authorization, 'Bearer agent-key');
  assert.equal(attempt.headers.accept, 'text/event-stream');
  assert.match(attempt.headers['content-type'], /^application\/json/);
  const rest = { threadId: THREAD, protocolVersion: '1.0', state, messages: [user('u1', 'Hi')] };
  assert.deepEqual(attempt.body, { ...parameters, ...rest });
});

test('the agent gets the stored history and state, and no activity', async (t) => {
  const { agent, client, gateway } = await startUpstream(t);
  const sealed = { type: 'REASONING_ENCRYPTED_VALUE', encryptedValue: 'sealed' };
  const first = client.say('Where is O-7?');
  await agent.play(
    reasoning('r1', 'Look it up.'),
    { ...sealed, subtype: 'message', entityId: 'r1' },
    call('c1', 'lookup', '{"orderId":"O-7"}', 'a1'),
    { ...sealed, subtype: 'tool-call', entityId: 'c1' },
    result('c1', 'shipped'),
    activity('progress', { found: 1 }),
    stateSnapshot({ orderId: 'O-7' }),
    text('a2', 'It has shipped.'),
  );
  await first.endsIn('success');
  const history = client.messages.filter(({ role }) => role !== 'activity');

  const forgetful = { agent, client: new Client(gateway, THREAD) };
  const { body } = await converse(forgetful, 'Thanks', 'Welcome', { id: 'u2' });

  assert.deepEqual(body.messages, [...history, user('u2', 'Thanks')]);
  assert.equal(body.messages[1].encryptedValue, 'sealed');
  assert.equal(body.messages[2].toolCalls[0].encryptedValue, 'sealed');
  assert.deepEqual(body.state, { orderId: 'O-7' });
});

test("a conversation can move in, and the agent's patches start from its state", async (t) => {
  const { agent, gateway } = await startUpstream(t);
  const system = { id: 's1', role: 'system', content: 'Be brief.' };
  const messages = [system, user('u1', 'One'), assistant('a1', 'First'), user('u2', 'Two')];
  const client = new Client(gateway, THREAD, { messages, state: { turns: 1, note: 'kept' } });

  const run = client.run();
  const { body } = await agent.play(stateDelta(replace('/turns', 2)));
  await run.endsIn('success');

  assert.deepEqual(body.messages, messages);
  assert.deepEqual(client.agent.state, { turns: 2, note: 'kept' });
});

test('the whole answer is read and stored while no one is watching', async (t) => {
  const upstream = await startUpstream(t);
  const { client, gateway } = upstream;
  const { run, attempt } = await startUpstreamAnswer(upstream);

  await run.disconnect();
  const words = Array.from({ length: 2000 }, (_, index) => ` ${index}`);
  attempt.send(words.map((word) => moreText('m1', word)), endText('m1')).finish();
  await gateway.untilStatus(THREAD, 'idle');
  await client.connect().endsIn('success');

  assert.deepEqual(client.outline, ['user: Hi', `assistant: Hel${words.join('')}`]);
});

test('a repeated request reaches the agent once', async (t) => {
  const upstream = await startUpstream(t);
  const ids = { id: 'u1', runId: 'r1' };
  const { run, attempt } = await startUpstreamAnswer(upstream, ids);

  const during = new Client(upstream.gateway, THREAD).say('Hi', ids);
  await during.shows('assistant: Hel');
  attempt.send(endText('m1')).finish();
  await Promise.all([run.endsIn('success'), during.endsIn('success')]);
  await new Client(upstream.gateway, THREAD).say('Hi', ids).endsIn('success');

  assert.equal(upstream.agent.requests.length, 1);
});

test('a message that arrives in mid-answer goes out afterwards, as its own request', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, gateway } = upstream;
  const { run, attempt } = await startUpstreamAnswer(upstream, { forwardedProps: { tab: 1 } });
  const parameters = { runId: 'r2', tools: [PICK], forwardedProps: { tab: 2 } };

  const queued = new Client(gateway, THREAD).say('And you?', parameters);
  await gateway.untilQueued(THREAD, 1);
  attempt.send(endText('m1'), text('m2', 'How are you?'));
  await queued.shows('assistant: How are you?');
  assert.equal(agent.requests.length, 1);
  attempt.finish();
  const next = await agent.answer('Fine.');
  await Promise.all([run.endsIn('success'), queued.endsIn('success')]);

  const asked = ['user: Hi', 'assistant: Hel', 'assistant: How are you?', 'user: And you?'];
  const { runId, tools, forwardedProps } = next.body;
  assert.deepEqual(next.conversation, asked);
  assert.deepEqual({ runId, tools, forwardedProps }, parameters);
  assert.deepEqual(queued.client.outline, [...asked, 'assistant: Fine.']);
});

test('regenerating and editing send the agent the rewound conversation', async (t) => {
  const upstream = withTab(await startUpstream(t));
  const { agent, client } = upstream;
  await converse(upstream, 'Hi', 'First', { id: 'u1' });

  const regenerated = client.runFrom('u1');
  const second = await agent.answer('Second');
  await regenerated.endsIn('success');
  assert.deepEqual([second.conversation, second.body.runId], [['user: Hi'], regenerated.runId]);
  assert.deepEqual(client.outline, ['user: Hi', 'assistant: Second']);

  const edited = client.runFrom('u1', { content: 'Hola' });
  const third = await agent.answer('Third');
  await edited.endsIn('success');
  assert.deepEqual(third.conversation, ['user: Hola']);
  assert.deepEqual(client.outline, ['user: Hola', 'assistant: Third']);
  await client.assertSurvivesReload();
});

test('/ask and signals reach the agent as complete inputs, each with its own runId', async (t) => {
  const { agent, gateway } = await startUpstream(t);

  const asking = gateway.post('/agent/default/ask', { threadId: THREAD, message: 'One' });
  const first = await agent.answer('First');
  assert.deepEqual((await asking).body, { threadId: THREAD, status: 'completed', output: 'First' });
  await gateway.accept(THREAD, { type: 'message', content: 'Two' });
  const second = await agent.answer('Second');
  await gateway.untilStatus(THREAD, 'idle');

  // Agents built on releases before 1.0 refuse an input that lacks any of these.
  for (const { body } of [first, second]) {
    assert.match(body.runId, /./);
    assert.deepEqual([body.tools, body.context, body.state, body.forwardedProps], [[], [], {}, {}]);
  }
  assert.notEqual(first.body.runId, second.body.runId);
});

test('--upstream URL makes an agent durable with no configuration', async (t) => {
  const agent = await new AgentMock().start(t);
  const args = ['--upstream', `${agent.url}/agui?team=7`, '--data', t.directory()];
  const gateway = await startGateway(t, args);
  const client = new Tab(gateway, THREAD);
  assert.deepEqual(Object.keys((await gateway.read('/info')).agents), ['default']);
  await converse({ agent, client }, 'One', 'First');

  await gateway.stop();
  const restarted = new Client(await startGateway(t, args), THREAD);
  const attempt = await converse({ agent, client: restarted }, 'Two', 'Second');

  assert.equal(attempt.url, '/agui?team=7');
  assert.deepEqual(attempt.conversation, ['user: One', 'assistant: First', 'user: Two']);
});
