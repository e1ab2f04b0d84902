// An upstream agent's run ends early. The cause is named, the text stays and the thread works on.
import assert from 'node:assert/strict';

import {
  by, call, endText, moreText, openCall, openText, result, stateSnapshot,
} from '../support/agui-events.js';
import { checkEach } from '../support/cases.js';
import { Client } from '../support/client.js';
import { withTab } from '../support/copilotkit.js';
import { THREAD } from '../support/desk.js';
import { assertThreadHolds } from '../support/reference.js';
import { test } from '../support/test.js';
import {
  converse, startOnJournals, startUpstream, startUpstreamAnswer,
} from '../support/upstream.js';

const LEFT_OVER = [
  'user: Hi',
  'call: lookup {}',
  'tool: shipped',
  'call: refund {}',
  'tool: <tool_outcome_unknown>',
  'reasoning: Hmm',
  'assistant: Hel',
  'assistant: Searching',
];

/** Leaves a turn with an answered call, a whole one, half of one, and all kinds of things open. */
async function startTangle({ agent, client }) {
  const run = client.say('Hi');
  const attempt = await agent.begin(
    { type: 'STEP_STARTED', stepName: 'work' },
    stateSnapshot({ progress: 1 }),
    call('c1', 'lookup'),
    result('c1', 'shipped'),
    call('c2', 'refund'),
    { type: 'REASONING_START', messageId: 'span' },
    { type: 'REASONING_MESSAGE_START', messageId: 'r1', role: 'reasoning' },
    { type: 'REASONING_MESSAGE_CONTENT', messageId: 'r1', delta: 'Hmm' },
    openText('m1', 'Hel'),
    { type: 'SUBAGENT_STARTED', subagentRunId: 'scout', name: 'Scout' },
    by('scout', { type: 'STEP_STARTED', stepName: 'search' }, openText('m2', 'Searching')),
    openCall('c3', 'notify', '{"to', 'm1'),
    openCall('c4', 'notify', '{"cc'),
  );
  await run.shows('call: notify {"cc');
  return { run, attempt };
}

async function assertTangleSettled(upstream) {
  const { agent, client } = upstream;
  assert.deepEqual(client.outline, LEFT_OVER);
  assert.deepEqual(client.agent.state, { progress: 1 });
  assert.equal(agent.requests.length, 1);
  await assertThreadHolds(await startOnJournals(upstream), THREAD, client.agent);

  const next = await converse(upstream, 'Again', 'Hello');
  assert.deepEqual(next.conversation, [...LEFT_OVER, 'user: Again']);
  const isEmpty = ({ content, toolCalls }) => !content && !toolCalls?.length;
  assert.deepEqual(next.body.messages.filter(isEmpty), []);
}

test('a cut stream keeps the text, drops half calls and closes whole ones', async (t) => {
  const upstream = await startUpstream(t);
  const { run, attempt } = await startTangle(upstream);

  attempt.hangUp();

  await run.failsWith('upstream_truncated');
  await assertTangleSettled(upstream);
});

test("a stop on another node closes the agent's connection and all that is open", async (t) => {
  const upstream = withTab(await startUpstream(t));
  const other = await upstream.startNode();
  const { run, attempt } = await startTangle(upstream);

  assert.equal(await upstream.client.moveTo(other).stop(run.runId), true);

  await attempt.closed();
  await run.endsIn('cancelled');
  await assertTangleSettled(upstream);
});

test('after kill -9 of the holder the run fails and the agent is not called again', async (t) => {
  const upstream = await startUpstream(t);
  const other = await upstream.startNode();
  const { run } = await startTangle(upstream);
  const viewer = new Client(other, THREAD).connect();
  await viewer.shows('call: notify {"cc');

  await upstream.gateway.kill();

  await run.broken();
  await viewer.failsWith('node_lost');
  await upstream.client.moveTo(other).connect().endsIn('success');
  await assertTangleSettled(upstream);
});

test('each way of breaking off in mid-answer has its code', async (t) => {
  const { agent, gateway } = await startUpstream(t);
  const sending = (...events) => (attempt) => attempt.send(...events);
  const error = { type: 'RUN_ERROR', message: 'The graph failed.' };
  const endings = {
    'a clean end': [(attempt) => attempt.end(), 'upstream_truncated'],
    'a cut in an event': [(each) => each.write('data: {"type":"TE').hangUp(), 'upstream_truncated'],
    'no JSON': [(attempt) => attempt.write('data: {oops}\n\n'), 'upstream_malformed', /JSON/],
    'no type': [sending({ delta: 'lo' }), 'upstream_malformed', /type/],
    'a wrong type': [sending(moreText('m1', 42)), 'upstream_malformed', /delta/],
    'no start': [sending(moreText('m9', 'lo')), 'upstream_malformed', /m9/],
    'an early finish': [(attempt) => attempt.finish(), 'upstream_malformed', /m1/],
    'its own code': [(each) => each.send({ ...error, code: 'E7' }).end(), 'E7', /graph failed/],
    'no code': [(attempt) => attempt.send(error).end(), 'upstream_error', /graph failed/],
  };

  await checkEach(endings, async ([breakOff, code, message = /./], threadId) => {
    const upstream = { agent, client: new Client(gateway, threadId) };
    const { run, attempt } = await startUpstreamAnswer(upstream);
    breakOff(attempt);
    await run.failsWith(code);
    await attempt.closed();
    assert.match(run.last.message, message);
    const next = await converse(upstream, 'Again', 'Hello');
    assert.deepEqual(next.conversation, ['user: Hi', 'assistant: Hel', 'user: Again']);
  });
});

test('an answer that is no event stream fails the run, and is not asked for again', async (t) => {
  const { agent, gateway } = await startUpstream(t, { headers: { 'x-key': 'agent-secret' } });
  const answers = {
    200: ['upstream_malformed', /./],
    302: ['upstream_error', /302/],
    401: ['upstream_error', /401/],
    422: ['upstream_error', /422/],
    429: ['upstream_unavailable', /429/],
    503: ['upstream_unavailable', /503/],
  };

  await checkEach(answers, async ([code, message], status) => {
    const run = new Client(gateway, status).say('Hi');
    await agent.refuse(Number(status), { location: `${agent.url}/elsewhere` });
    await run.failsWith(code);
    assert.match(run.last.message, message);
    assert.doesNotMatch(run.last.message, /agent-secret/);
  });

  assert.equal(agent.requests.length, Object.keys(answers).length);
});

test('an agent that stays silent beyond idleTimeout is given up', async (t) => {
  const { agent, client } = await startUpstream(t, { idleTimeout: '300ms' });

  const run = client.say('Hi');
  const attempt = await agent.next();

  await run.failsWith('upstream_unavailable');
  await attempt.closed();
});

test('a failed turn goes on when its message is sent again under a new runId', async (t) => {
  const { agent, client } = await startUpstream(t);
  const failed = client.say('Hi');
  await agent.refuse(503);
  await failed.failsWith('upstream_unavailable');

  const run = client.run();
  const attempt = await agent.answer('Hello');
  await run.endsIn('success');

  assert.deepEqual([attempt.body.runId, attempt.conversation], [run.runId, ['user: Hi']]);
});

test('a queued message starts after a failure, and waits after a stop', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, gateway } = upstream;
  const { run, attempt } = await startUpstreamAnswer(upstream);
  await gateway.accept(THREAD, { type: 'message', content: 'Two' });

  attempt.send(endText('m1')).end();
  await agent.begin(openText('m2', 'Sec'));
  await run.shows('assistant: Sec');
  await gateway.accept(THREAD, { type: 'message', content: 'Three' });
  await gateway.accept(THREAD, { type: 'stop' });
  await run.endsIn('cancelled');
  const next = await converse(upstream, 'Four', 'Done');

  assert.deepEqual(run.notices.map(({ code }) => code), ['upstream_truncated']);
  const asked = ['user: Two', 'assistant: Sec', 'user: Three', 'user: Four'];
  assert.deepEqual(next.conversation, ['user: Hi', 'assistant: Hel', ...asked]);
});
