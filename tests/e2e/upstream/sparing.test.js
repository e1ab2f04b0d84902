// A run does not send its client again the large snapshots that it holds.
import assert from 'node:assert/strict';

import {
  assistant, messagesSnapshot, replace, stateDelta, stateSnapshot, text,
} from '../support/agui-events.js';
import { Client } from '../support/client.js';
import { THREAD } from '../support/desk.js';
import { photo } from '../support/long.js';
import { assertThreadHolds } from '../support/reference.js';
import { test } from '../support/test.js';
import { startUpstream } from '../support/upstream.js';

const KB = 1000;
const NOTES = 'n'.repeat(300 * KB);

const sizeOf = (value) => JSON.stringify(value).length;
const stateEventsOf = (run) => run.events.filter(({ type }) => type.startsWith('STATE_'));

/** Has all messages in its state at each of several steps, as LangGraph does. */
async function answerInSteps(agent, id) {
  const attempt = await agent.next();
  const before = attempt.body.messages;
  const messages = [...before, assistant(id, 'A cat.')];
  attempt.start(
    stateSnapshot({ messages: before }), stateSnapshot({ messages: before }), text(id, 'A cat.'),
    stateSnapshot({ messages }), stateSnapshot({ messages }), messagesSnapshot(...messages),
  ).finish();
  return messages;
}

test('photos that five snapshots repeat are sent to the client once', async (t) => {
  const { agent, client, gateway } = await startUpstream(t);
  const first = client.say([photo(200 * KB), photo(200 * KB), photo(200 * KB)]);
  await answerInSteps(agent, 'a1');
  await first.endsIn('success');

  const run = client.say('hi');
  const messages = await answerInSteps(agent, 'a2');
  await run.endsIn('success');

  assert.ok(sizeOf(messages) > 600 * KB);
  assert.ok(sizeOf(run.events) < sizeOf(messages) + 2 * KB, `${sizeOf(run.events)} bytes`);
  assert.deepEqual([client.messages, client.agent.state], [messages, { messages }]);
  await assertThreadHolds(gateway, THREAD, { messages, state: { messages } });
});

test('a client that joins on another node gets patches of its state', async (t) => {
  const { agent, client, startNode } = await startUpstream(t);
  const run = client.say('Hi');
  const attempt = await agent.begin(stateSnapshot({ notes: NOTES, a: 1, z: [1, 2] }));
  await run.until('the state', () => client.agent.state.a);
  const other = new Client(await startNode(), THREAD);
  const joined = other.connect();
  await joined.started();

  const state = { z: [2], b: 2, notes: NOTES };
  const extras = { timestamp: 7, rawEvent: { node: 'x' } };
  attempt.send(stateDelta(replace('/a', 2)), { ...stateSnapshot(state), ...extras }).finish();

  await Promise.all([run.endsIn('success'), joined.endsIn('success')]);
  for (const each of [run, joined]) {
    const { delta, ...rest } = stateEventsOf(each).at(-1);
    assert.deepEqual(rest, { type: 'STATE_DELTA', ...extras });
    assert.ok(sizeOf(delta) < KB);
    assert.ok(sizeOf(each.events) < NOTES.length + 2 * KB);
  }
  for (const each of [client, other]) {
    assert.equal(JSON.stringify(each.agent.state), JSON.stringify(state));
  }
});

test('a state goes whole if the client might not be able to apply its patch', async (t) => {
  const { agent, client } = await startUpstream(t, {}, { limits: { snapshotSize: '512KiB' } });
  const withPrototype = (value) => ({ notes: NOTES, constructor: { prototype: value } });
  const run = client.say('Hi');
  await agent.play(
    stateSnapshot(withPrototype(1)), stateSnapshot(withPrototype(2)),
    stateSnapshot({ notes: NOTES, more: NOTES, step: 1 }), stateSnapshot({ notes: NOTES, step: 2 }),
  );
  await run.endsIn('success');

  assert.deepEqual(run.notices.map(({ code }) => code), ['state_cut']);
  assert.deepEqual(stateEventsOf(run).map(({ type }) => type), Array(3).fill('STATE_SNAPSHOT'));
  assert.deepEqual(client.agent.state, { notes: NOTES, step: 2 });
});

test('a large state that another client replaces during a run goes whole', async (t) => {
  const { agent, client, gateway } = await startUpstream(t);
  const run = client.say('Hi');
  const attempt = await agent.begin(stateSnapshot({ notes: NOTES, user: 1, agent: 1 }));
  await run.until('the state', () => client.agent.state.user);

  const other = new Client(gateway, THREAD, { messages: client.messages });
  other.agent.setState({ notes: NOTES, user: 2, agent: 1 });
  const queued = other.say('And this.');
  await run.until('the other state', () => client.agent.state.user === 2);
  attempt.send(stateSnapshot({ notes: NOTES, user: 1, agent: 2 })).finish();
  await agent.play(text('a1', 'Done.'));

  await Promise.all([run.endsIn('success'), queued.endsIn('success')]);
  assert.deepEqual(client.agent.state, { notes: NOTES, user: 2, agent: 2 });
});

test('a large snapshot is sent if it changes or only removes a message', async (t) => {
  const { agent, client } = await startUpstream(t);
  const run = client.say(NOTES);
  const attempt = await agent.next();
  const [question] = attempt.body.messages;
  attempt.start(
    text('a1', 'Draft.'), messagesSnapshot(question, assistant('a1', 'Final.')),
    text('a2', 'Aside.'), messagesSnapshot(question, assistant('a1', 'Final.')),
  ).finish();
  await run.endsIn('success');

  assert.equal(run.ofType('MESSAGES_SNAPSHOT').length, 2);
  assert.deepEqual(client.messages, [question, assistant('a1', 'Final.')]);
});
