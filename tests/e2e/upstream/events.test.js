// Whatever dialect an agent speaks, clients get clean AG-UI 1.0 and the thread stores its meaning.
import assert from 'node:assert/strict';

import {
  activity, activityDelta, assistant, by, call, endText, messagesSnapshot, moreText, openText,
  replace, result, stateDelta, stateSnapshot, text,
} from '../support/agui-events.js';
import { Client, user } from '../support/client.js';
import { THREAD } from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { assertThreadHolds, readRunDirectly } from '../support/reference.js';
import { QUESTION, RICH_RUN } from '../support/rich-run.js';
import { test } from '../support/test.js';
import {
  converse, startOnJournals, startUpstream, startUpstreamAnswer,
} from '../support/upstream.js';

const typesOf = (events) => [...new Set(events.map(({ type }) => type))].sort();

test('every event type comes through, and means what it does without a gateway', async (t) => {
  assert.equal(typesOf(RICH_RUN).length, 31 - ['STARTED', 'FINISHED', 'ERROR'].length);
  const direct = await readRunDirectly(RICH_RUN, [QUESTION]);
  const upstream = await startUpstream(t);

  const run = new Client(upstream.gateway, THREAD, { messages: [QUESTION] }).run();
  const attempt = await upstream.agent.begin();
  await run.started();
  attempt.send(RICH_RUN).finish();
  await run.endsIn('success');

  const expanded = typesOf(RICH_RUN).filter((type) => !type.endsWith('_CHUNK'));
  assert.deepEqual(typesOf(run.events.slice(1, -1)), expanded);
  const isRelayed = ({ type }) => /^(STEP_|SUBAGENT_|RAW|CUSTOM|STATE_DELTA|ACTIVITY_)/.test(type);
  assert.deepEqual(run.events.filter(isRelayed), RICH_RUN.filter(isRelayed));
  await assertThreadHolds(upstream.gateway, THREAD, direct);
  await assertThreadHolds(await startOnJournals(upstream), THREAD, direct);
});

test("a run keeps the client's ids, and ends with the agent's result and usage", async (t) => {
  const { agent, client } = await startUpstream(t);
  const ids = { threadId: 'its-own-thread', runId: 'its-own-run' };
  const usage = [{ provider: 'p', model: 'm', inputTokens: 7, outputTokens: 3, totalTokens: 10 }];
  const outcome = { score: 0.5, note: null };

  const run = client.say('Hi');
  const attempt = (await agent.next()).send({ type: 'RUN_STARTED', ...ids }, text('m1', 'Hello'));
  attempt.finish({ ...ids, result: outcome, usage });
  await run.endsIn('success');

  assert.equal(run.events[0].protocolVersion, '1.0');
  assert.deepEqual([run.last.threadId, run.last.runId], [THREAD, run.runId]);
  assert.deepEqual([run.last.result, run.last.usage], [outcome, usage]);
});

test('an agent that cancels its own run ends the turn as cancelled', async (t) => {
  const upstream = await startUpstream(t);
  const { run, attempt } = await startUpstreamAnswer(upstream);

  attempt.send(endText('m1')).finish({ outcome: { type: 'cancelled' } });

  await run.endsIn('cancelled');
  await converse(upstream, 'Again', 'Hello');
});

test('retired THINKING events become reasoning, with new ids in each turn', async (t) => {
  const { agent, client } = await startUpstream(t);

  for (const delta of ['First thought.', 'Second thought.']) {
    const run = client.say('Think.');
    await agent.play(
      { type: 'THINKING_START', title: 'Planning' },
      { type: 'THINKING_TEXT_MESSAGE_START' },
      { type: 'THINKING_TEXT_MESSAGE_CONTENT', delta },
      { type: 'THINKING_TEXT_MESSAGE_END' },
      { type: 'THINKING_END' },
    );
    await run.endsIn('success');
    assert.doesNotMatch(typesOf(run.events).join(), /THINKING/);
  }

  const turn = (thought) => ['user: Think.', `reasoning: ${thought}`];
  assert.deepEqual(client.outline, [...turn('First thought.'), ...turn('Second thought.')]);
});

test('every delta keeps its timestamp, alone or in a burst, on any node', async (t) => {
  const { agent, client, gateway, startNode } = await startUpstream(t);
  const nodes = [gateway, await startNode()];
  const followers = await Promise.all(nodes.map((node) => follow(t, node, THREAD)));
  const run = client.say('Hi');
  const attempt = await agent.begin({ type: 'TEXT_MESSAGE_START', messageId: 'm1' });
  const sent = [];
  const bursts = [[1], [2], [3], [4, 5, 6], [7], [8], [undefined], [9], [0], [10], [-1], [11], [12],
    [2 ** 53 - 1], [13], [14], [undefined, 15, undefined], [16]];
  for (const burst of bursts) {
    const deltas = burst.map((timestamp, index) => {
      return { timestamp, ...moreText('m1', ` ${sent.length + index}`) };
    });
    attempt.send(...deltas);
    sent.push(...JSON.parse(JSON.stringify(deltas)));
    await followers[0].untilDelta(sent.at(-1).delta);
  }
  attempt.send(endText('m1')).finish();
  await run.endsIn('success');

  for (const follower of followers) {
    await follower.untilDelta(sent.at(-1).delta);
    assert.deepEqual(follower.events.filter(({ delta }) => delta), sent);
  }
});

test('null for an optional field, unknown fields and unknown events are dropped', async (t) => {
  const { agent, client } = await startUpstream(t);
  const noise = { timestamp: null, rawEvent: null, metadata: null, inventedField: 1 };
  const events = [
    messagesSnapshot(
      { ...user('u1', 'Hi'), name: null },
      { ...assistant('a0', 'Earlier'), toolCalls: null, name: null, inventedField: 1 },
    ),
    { type: 'TEXT_MESSAGE_START', messageId: 'a1', role: null, name: null, subagentRunId: null },
    { type: 'INVENTED_EVENT' },
    moreText('a1', 'Hello'),
    endText('a1'),
    ...call('c1', 'lookup', '{}', null),
    { ...result('c1', 'shipped'), role: null },
    { type: 'TEXT_MESSAGE_CHUNK', messageId: 'a2', role: null, delta: null },
    { type: 'TEXT_MESSAGE_CHUNK', messageId: null, delta: 'Done' },
  ];

  const run = client.say('Hi', { id: 'u1' });
  const attempt = await agent.begin(events.map((event) => ({ ...event, ...noise })));
  attempt.finish({ outcome: null, result: null, usage: null, ...noise });
  await run.endsIn('success');

  assert.doesNotMatch(JSON.stringify(run.events), /null|invented/i);
  const said = ['assistant: Earlier', 'assistant: Hello', 'call: lookup {}', 'tool: shipped'];
  assert.deepEqual(client.outline, ['user: Hi', ...said, 'assistant: Done']);
});

test('CRLF, comments, other fields and multi-line data are read, a byte at a time', async (t) => {
  const { agent, client } = await startUpstream(t);
  const run = client.say('Hi');
  const attempt = await agent.next();
  const ids = { threadId: THREAD, runId: run.runId };
  const frame = (event) => {
    const lines = JSON.stringify(event, null, 1).split('\n').map((line) => `data:${line}`);
    return [': keep-alive', '', 'id: 7', 'event: message', 'retry: 5', ...lines, '', ''];
  };
  const events = [
    { type: 'RUN_STARTED', ...ids },
    ...text('m1', 'Grüße 🙂\r\n\u0000data: x'),
    { type: 'RUN_FINISHED', ...ids },
  ];

  const bytes = Buffer.from(`\ufeff${events.map((event) => frame(event).join('\r\n')).join('')}`);
  for (const byte of bytes) attempt.write(Buffer.of(byte));
  attempt.end();
  await run.endsIn('success');

  assert.deepEqual(client.outline, ['user: Hi', 'assistant: Grüße 🙂\r\n\u0000data: x']);
});

test('a character that is split between two deltas is stored whole', async (t) => {
  const upstream = await startUpstream(t);
  const { run, attempt } = await startUpstreamAnswer(upstream);

  attempt.send(moreText('m1', 'lo \ud83d'));
  await run.until('more text', () => upstream.client.outline[1].startsWith('assistant: Hello'));
  attempt.send(moreText('m1', '\ude42'), endText('m1')).finish();
  await run.endsIn('success');

  assert.deepEqual(upstream.client.outline, ['user: Hi', 'assistant: Hello 🙂']);
});

test('a run ends although the agent keeps its response open', async (t) => {
  const upstream = await startUpstream(t);
  const { run, attempt } = await startUpstreamAnswer(upstream);

  attempt.send(endText('m1'), { type: 'RUN_FINISHED', threadId: THREAD, runId: run.runId });

  await run.endsIn('success');
  await attempt.closed();
});

test('a patch that does not apply is dropped whole, with a notice', async (t) => {
  const { agent, client } = await startUpstream(t);
  const halfGood = [replace('/count', 9), replace('/absent/deeper', 1)];

  const run = client.say('Hi');
  const attempt = await agent.begin();
  await run.started();
  attempt.send(stateSnapshot({ count: 0, done: false }), activity('progress', { count: 0 }));
  attempt.send(stateDelta(...halfGood), activityDelta('progress', ...halfGood));
  attempt.send(stateDelta(replace('/done', true))).finish();
  await run.endsIn('success');

  assert.deepEqual(run.notices.map(({ code }) => code), ['invalid_patch', 'invalid_patch']);
  assert.deepEqual(client.agent.state, { count: 0, done: true });
  assert.deepEqual(client.messages.at(-1).content, { count: 0 });
});

test('an agent can empty the state, also for a client that was away', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway } = upstream;
  client.agent.setState({ basket: ['teapot'] });
  await converse(upstream, 'Hi', 'Hello');
  const away = new Client(gateway, THREAD, { state: client.agent.state });

  const run = client.say('Empty my basket.');
  await agent.play(stateSnapshot({}));
  await run.endsIn('success');
  await away.connect().endsIn('success');

  assert.deepEqual(away.agent.state, {});
});

test("an agent's snapshot can rewrite history, and clients cannot undo that", async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway } = upstream;
  await converse(upstream, 'One', 'First', { id: 'u1' });
  const stale = new Client(gateway, THREAD, { messages: client.messages });

  const run = client.say('Two', { id: 'u2' });
  await agent.play(messagesSnapshot(user('u2', 'Two'), assistant('a2', 'A summary.')));
  await run.endsIn('success');
  const next = await converse({ agent, client: stale }, 'Three', 'Third');

  assert.deepEqual(next.conversation, ['user: Two', 'assistant: A summary.', 'user: Three']);
  await assertThreadHolds(await startOnJournals(upstream), THREAD, stale.agent);
});

test("an agent's snapshot leaves a queued message, which it cannot know, in place", async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway } = upstream;
  const { run, attempt } = await startUpstreamAnswer(upstream, { id: 'u1' });
  await gateway.accept(THREAD, { type: 'message', content: 'Queued' });

  attempt.send(endText('m1'), messagesSnapshot(user('u1', 'Hi'), assistant('m1', 'Hello')));
  await run.shows('assistant: Hello');
  const expected = ['user: Hi', 'assistant: Hello', 'user: Queued'];
  assert.deepEqual(client.outline, expected);
  attempt.finish();
  const next = await agent.answer('Done');
  await run.endsIn('success');

  assert.deepEqual(next.conversation, expected);
});

test('a snapshot in the middle of a message and a call does not double them', async (t) => {
  const [callStart, ...callRest] = call('c1', 'lookup', '{"a":1}', 'm1');
  const toolCalls = [{ id: 'c1', type: 'function', function: { name: 'lookup', arguments: '' } }];
  const events = [
    ...openText('m1', 'Hel'),
    callStart,
    messagesSnapshot(QUESTION, { ...assistant('m1', 'Hel'), toolCalls }),
    moreText('m1', 'lo'),
    ...callRest,
    endText('m1'),
    result('c1', 'shipped'),
  ];
  const direct = await readRunDirectly(events, [QUESTION]);
  const upstream = await startUpstream(t);

  const run = new Client(upstream.gateway, THREAD, { messages: [QUESTION] }).run();
  await upstream.agent.play(events);
  await run.endsIn('success');

  await assertThreadHolds(await startOnJournals(upstream), THREAD, direct);
});

test('a later turn can reopen a message and patch an activity of an earlier one', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client } = upstream;
  const first = client.say('One');
  await agent.play(text('m1', 'Hel'), activity('progress', { found: 0 }));
  await first.endsIn('success');

  const second = client.say('Two');
  await agent.play(text('m1', 'lo'), activityDelta('progress', replace('/found', 2)));
  await second.endsIn('success');

  const expected = ['user: One', 'assistant: Hello', 'activity: {"found":2}', 'user: Two'];
  assert.deepEqual(client.outline, expected);
  await assertThreadHolds(await startOnJournals(upstream), THREAD, client.agent);
});

test('two turns in one response may use the same subagent id', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway } = upstream;
  const delegate = (id) => {
    const started = { type: 'SUBAGENT_STARTED', name: 'Scout' };
    return by('scout', started, text(id, 'Found'), { type: 'SUBAGENT_FINISHED' });
  };
  const { run, attempt } = await startUpstreamAnswer(upstream);
  await gateway.accept(THREAD, { type: 'message', content: 'Again' });

  attempt.send(endText('m1'), delegate('s1')).finish();
  await agent.play(delegate('s2'));
  await run.endsIn('success');

  const said = ['assistant: Found', 'user: Again', 'assistant: Found'];
  assert.deepEqual(client.outline.slice(2), said);
});
