// What an agent repeats is taken back whole, stored once, and shown whole.
import assert from 'node:assert/strict';

import {
  activity, activityDelta, assistant, messagesSnapshot, replace, stateDelta, stateSnapshot, text,
} from '../support/agui-events.js';
import { Client, user } from '../support/client.js';
import { startDesk, THREAD } from '../support/desk.js';
import { threadPath } from '../support/gateway.js';
import { assertThreadHolds } from '../support/reference.js';
import { followStream, readStream } from '../support/streams.js';
import { startTeam } from '../support/team.js';
import { test } from '../support/test.js';
import { AgentMock, startOnJournals, startUpstream } from '../support/upstream.js';
import { eventually } from '../support/wait.js';

const MB = 1_000_000;
const NOTES = 'n'.repeat(100_000);

const sizeOf = (value) => JSON.stringify(value).length;
const codesOf = (run) => run.notices.map(({ code }) => code);

function photo(seed, bytes) {
  const source = { type: 'data', mimeType: 'image/png', value: String(seed % 10).repeat(bytes) };
  return [{ type: 'text', text: 'What is this?' }, { type: 'image', source }];
}

/** The records of the thread and its members, however they are sealed and compressed. */
const readJournals = (gateway) => readStream(gateway, '/threads', { includeChildren: true });
const journalBytes = async (gateway) => sizeOf(await readJournals(gateway));

async function eventBytes(redis) {
  const streams = Object.values(await redis.dump('agui:{*}:events:*'));
  return streams.flatMap(Object.values).reduce((sum, [, [, entry]]) => sum + entry.length, 0);
}

/** Follows the journal, since asking for the status would read the run's events each time. */
async function followRests(t, gateway) {
  const { frames } = await followStream(t, gateway, `/threads/${THREAD}`);
  const hasRested = ({ event }) => event.type === 'gateway.rested';
  return (count) => eventually('a rest', () => frames.filter(hasRested).length >= count);
}

/** Answers as LangGraph does, with all messages in the state before and after, and on their own. */
async function answerRepeating(agent, id, content) {
  const attempt = await agent.next();
  const messages = [...attempt.body.messages, assistant(id, content)];
  attempt.start(
    stateSnapshot({ messages: attempt.body.messages }), text(id, content),
    stateSnapshot({ messages }), messagesSnapshot(...messages),
  ).finish();
  return messages;
}

test('a conversation that the agent repeats in every turn is stored in linear space', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway, redis } = upstream;
  const totals = [];
  let run;
  for (let turn = 1; turn <= 60; turn += 1) {
    run = client.say('q'.repeat(500));
    await answerRepeating(agent, `a${turn}`, 'a'.repeat(500));
    await run.endsWithoutComparing('success');
    if (turn % 20 > 0) continue;
    totals.push([await journalBytes(gateway), await eventBytes(redis)]);
  }

  for (const kind of [0, 1]) {
    const [second, third] = [1, 2].map((part) => totals[part][kind] - totals[part - 1][kind]);
    assert.ok(third < 1.02 * second && third < 20 * 4000, `${second} and then ${third} bytes`);
  }
  const { messages } = client;
  assert.equal(messages.length, 120);
  assert.deepEqual(run.ofType('STATE_SNAPSHOT').at(-1), stateSnapshot({ messages }));
  assert.deepEqual(run.ofType('MESSAGES_SNAPSHOT').at(-1), messagesSnapshot(...messages));
  const restarted = await startOnJournals(upstream);
  await assertThreadHolds(restarted, THREAD, { messages, state: { messages } });
});

test('a snapshot reaches a client on another node as the agent wrote it', async (t) => {
  const { agent, client, startNode } = await startUpstream(t);
  const first = { ...stateSnapshot({ a: 1, notes: NOTES, z: [1, 2] }), timestamp: 7 };
  const second = { ...stateSnapshot({ z: [2], b: 2, notes: NOTES }), rawEvent: { node: 'x' } };
  const run = client.say('Hi');
  const attempt = await agent.begin(first);
  await run.until('the state', () => client.agent.state.a);
  const joined = new Client(await startNode(), THREAD).connect();
  await joined.started();

  attempt.send(second, second).finish();

  await Promise.all([run.endsIn('success'), joined.endsIn('success')]);
  const printed = (events) => events.map((event) => JSON.stringify(event));
  assert.deepEqual(printed(run.ofType('STATE_SNAPSHOT')), printed([first, second, second]));
  assert.deepEqual(printed(joined.ofType('STATE_SNAPSHOT').slice(1)), printed([second, second]));
});

test('small changes to a large state are stored as such, whoever makes them', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway, redis } = upstream;
  const turn = async (tab, state, ...events) => {
    tab.agent.setState(state);
    const run = tab.say('Go on.');
    await agent.play(events.flat(), text(run.runId, 'Done.'));
    return run.endsIn('success');
  };
  await turn(client, { notes: NOTES, user: 0, agent: 0 });
  const stale = new Client(gateway, THREAD);
  await stale.connect().endsIn('success');

  await turn(client, { ...client.agent.state, user: 1 }, stateDelta(replace('/agent', 1)));
  await turn(client, client.agent.state, stateSnapshot(client.agent.state));
  const merged = await turn(stale, { ...stale.agent.state, own: 1 });

  assert.deepEqual(codesOf(merged), ['stale_state']);
  const keys = (await readJournals(gateway)).flatMap(({ payload }) => {
    const members = { ...payload, ...payload.fromClient };
    return Object.keys(members).filter((key) => /^state|^post/.test(key));
  });
  assert.deepEqual(keys, ['state', 'statePatch', 'statePatch', 'statePatch', 'postedPatch']);
  assert.ok(await eventBytes(redis) < 5000);
  const state = { notes: NOTES, user: 1, agent: 1, own: 1 };
  const restarted = await startOnJournals(upstream);
  await assertThreadHolds(restarted, THREAD, { messages: stale.messages, state });
});

test("a model's patch of a large state is stored as a patch, and applied once", async (t) => {
  const { client, model, gateway } = await startDesk(t, { agent: { state: { type: 'object' } } });
  client.agent.setState({ notes: NOTES, todos: [] });
  const run = client.say('Add a.');
  const patch = [{ op: 'add', path: '/todos/-', value: 'a' }];
  await model.callTools({ id: 'c1', name: 'update_state', input: { patch } });
  await model.answer('Added.');
  await run.endsIn('success');

  assert.deepEqual(await gateway.state(THREAD), { notes: NOTES, todos: ['a'] });
  assert.ok(await journalBytes(gateway) < 1.1 * NOTES.length);
});

test("a member's large state is stored once in each thread", async (t) => {
  const agent = await new AgentMock().start(t);
  const agents = { default: { sequence: ['remote'] }, remote: { upstream: { url: agent.url } } };
  const { client, gateway } = await startTeam(t, agents);
  client.agent.setState({ notes: NOTES, found: 0 });
  const run = client.say('Search.');
  await agent.play(stateSnapshot({ notes: NOTES, found: 1 }), text('m1', 'Found.'));
  await run.endsIn('success');

  assert.deepEqual(await gateway.state(THREAD), { notes: NOTES, found: 1 });
  assert.deepEqual(run.events.filter((event) => event.patch || event.keeps), []);
  assert.ok(await journalBytes(gateway) < 2.2 * NOTES.length);
});

test('a patch that fails halfway leaves the state and the activity as they were', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client } = upstream;
  const broken = [{ op: 'remove', path: '/a' }, replace('/missing', 1)];
  const first = client.say('Start.');
  await agent.play(stateSnapshot({ a: 1, b: 1 }), activity('x', { a: 1, b: 1 }));
  await first.endsIn('success');

  const run = client.say('Go on.');
  await agent.play(
    stateDelta(...broken), stateDelta(replace('/b', 2)), stateDelta(...broken),
    activityDelta('x', ...broken), activityDelta('x', replace('/b', 2)),
    activityDelta('x', replace('', [])),
  );
  await run.endsIn('success');

  assert.deepEqual(codesOf(run), Array(4).fill('invalid_patch'));
  assert.deepEqual(client.messages[1].content, { a: 1, b: 2 });
  const expected = { messages: client.messages, state: { a: 1, b: 2 } };
  await assertThreadHolds(await startOnJournals(upstream), THREAD, expected);
});

test('a photo that comes back in 38 RAW events is answered', async (t) => {
  const { agent, gateway } = await startUpstream(t);
  const untilRests = await followRests(t, gateway);
  await gateway.accept(THREAD, { type: 'message', content: photo(1, 2 * MB) });
  const attempt = await agent.begin();
  for (let count = 0; count < 38; count += 1) attempt.send({ type: 'RAW', event: attempt.body });
  attempt.send(text('a1', 'A cat.')).finish();

  await untilRests(1);
  assert.deepEqual((await gateway.messages(THREAD)).at(-1), assistant('a1', 'A cat.'));
});

test('a client that is behind loses raw data, and not its run', async (t) => {
  const { agent, gateway } = await startUpstream(t);
  const untilRests = await followRests(t, gateway);
  const input = { threadId: THREAD, runId: 'r1', messages: [user('m1', photo(1, 2 * MB))] };
  const response = await fetch(gateway.url, { method: 'POST', body: JSON.stringify(input) });
  const attempt = await agent.begin();
  for (let count = 0; count < 12; count += 1) {
    const rawEvent = attempt.body;
    attempt.send({ type: 'RAW', event: rawEvent }, { ...stateSnapshot({ count }), rawEvent });
    await eventually('that state', async () => {
      return (await gateway.read(threadPath(THREAD, '/state'))).state.count === count;
    });
  }
  const step = { type: 'STEP_STARTED', stepName: 'look' };
  attempt.send({ ...step, rawEvent: attempt.body }, { ...step, type: 'STEP_FINISHED' });
  attempt.send(text('a1', 'A cat.')).finish();
  await untilRests(1);

  const lines = (await response.text()).split('\n').filter((line) => line.startsWith('data: '));
  const events = lines.map((line) => JSON.parse(line.slice('data: '.length)));
  const ofType = (wanted) => events.filter(({ type }) => type === wanted);
  assert.equal(events.at(-1).type, 'RUN_FINISHED');
  assert.equal(ofType('STATE_SNAPSHOT').length, 12);
  assert.deepEqual(ofType('STATE_SNAPSHOT').at(-1), stateSnapshot({ count: 11 }));
  assert.deepEqual(ofType('STEP_STARTED'), [step]);
  assert.deepEqual(ofType('RAW')[0].event, attempt.body);
  assert.deepEqual(ofType('CUSTOM').map(({ value }) => value.code), ['event_cut']);
});

test('photos that outgrow one event are answered, and not stored again', async (t) => {
  const limits = { modelEventSize: '256KiB' };
  const { agent, gateway, redis } = await startUpstream(t, {}, { limits });
  const untilRests = await followRests(t, gateway);
  let messages;
  for (let turn = 1; turn <= 20; turn += 1) {
    await gateway.accept(THREAD, { type: 'message', content: photo(turn, MB / 10) });
    messages = await answerRepeating(agent, `a${turn}`, 'A cat.');
    await untilRests(turn);
  }

  assert.equal(messages.length, 40);
  assert.deepEqual(await gateway.messages(THREAD), messages);
  assert.ok(await journalBytes(gateway) < 2.2 * sizeOf(messages));
  assert.ok(await eventBytes(redis) < 1.1 * sizeOf(messages));
});

test('what no client could read is left out, with one notice', async (t) => {
  const { agent, client } = await startUpstream(t, {}, { limits: { snapshotSize: '64KiB' } });
  const small = { type: 'RAW', event: 'small' };
  const step = { type: 'STEP_STARTED', stepName: 'look' };
  const run = client.say('Hi');
  await agent.play(
    { type: 'RAW', event: NOTES }, small, { type: 'CUSTOM', name: 'state', value: NOTES },
    { ...step, rawEvent: NOTES }, { ...stateSnapshot({ a: 1 }), rawEvent: NOTES },
    { ...step, type: 'STEP_FINISHED' },
  );
  await run.endsIn('success');

  assert.deepEqual(codesOf(run), ['event_cut']);
  assert.deepEqual(run.events.slice(2, 5), [small, step, stateSnapshot({ a: 1 })]);
});

test('raw data gives way before it fails a run', async (t) => {
  const { agent, gateway } = await startUpstream(t);
  const untilRests = await followRests(t, gateway);
  await gateway.accept(THREAD, { type: 'message', content: 'Hi' });
  const attempt = await agent.begin(Array(70).fill({ type: 'RAW', event: 'x'.repeat(MB) }));
  attempt.send(text('a1', 'Hello')).finish();

  await untilRests(1);
  assert.deepEqual((await gateway.messages(THREAD)).at(-1), assistant('a1', 'Hello'));
});
