// Work costs what it changes or returns, and not what the thread holds.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';

import { text } from '../support/agui-events.js';
import { callersOf } from '../support/callers.js';
import { approve, Client, user } from '../support/client.js';
import { THREAD } from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { assertError, threadPath } from '../support/gateway.js';
import {
  assertBelow, countReadBytes, photo, questionsOf, readJournal, startLongDesk, storedBytes,
} from '../support/long.js';
import { append, readStream } from '../support/streams.js';
import { test } from '../support/test.js';
import { startUpstream } from '../support/upstream.js';
import { eventually } from '../support/wait.js';

const KIB = 1024;
const MIB = 1024 * KIB;
const SMALL_SEGMENTS = { limits: { segmentSize: '1KiB' } };
const SUMMARISING = { compaction: { after: '4KiB', keepTurns: 1 } };

const newNode = async (desk) => callersOf(await desk.startNode());

test('a turn on a new node reads as much of a long thread as of a short one', async (t) => {
  const desk = await startLongDesk(t, { agent: SUMMARISING });
  await desk.talk('short', 30);
  await desk.talk('long', 300);
  const cost = async (threadId) => {
    const { alice: node } = await newNode(desk);
    await desk.untilReleased();
    return countReadBytes(desk.redis, () => desk.say(threadId, 'And now?', { id: 'new', node }));
  };

  const [shortBytes, longBytes] = [await cost('short'), await cost('long')];

  assertBelow(400 * KIB, JSON.stringify(await readJournal(desk.operator, 'long')).length);
  assertBelow(longBytes, shortBytes + 100 * KIB);
  assert.match(desk.prompts.at(-1)[1].content, /^A summary of the conversation/);
});

test('a turn on a new node does not read an import that a summary stands for', async (t) => {
  const desk = await startLongDesk(t, { agent: SUMMARISING });
  const plain = { model: { api: 'script', rules: [{ text: 'Noted.' }] } };
  const { alice: importer } = callersOf(await desk.startNode({ agents: { default: plain } }));
  const messages = Array.from({ length: 2001 }, (_, index) => {
    const content = randomBytes(150).toString('base64');
    return { id: `m${index}`, role: index % 2 ? 'assistant' : 'user', content };
  });
  await importer.post('/', { threadId: THREAD, runId: 'import', messages });
  await desk.untilReleased();
  await desk.say(THREAD, 'Question q0');
  const send = async (id) => {
    const { alice: node } = await newNode(desk);
    await desk.untilReleased();
    return countReadBytes(desk.redis, async () => {
      await node.accept(THREAD, { type: 'message', id, content: `Question ${id}` });
      await node.untilStatus(THREAD, 'idle');
    });
  };

  assertBelow(await send('q1'), 48 * KIB);
  assertBelow(await send('q2'), 48 * KIB);

  const [summary, ...questions] = questionsOf(desk.prompts.at(-1));
  assert.match(summary, /^A summary of the conversation/);
  assert.ok(summary.endsWith('from here.\n\nQuestion q0'));
  assert.deepEqual(questions, ['Question q1', 'Question q2']);
  assert.equal(desk.prompts.at(-1).filter(({ role }) => role === 'assistant').length, 2);
});

test('nodes that take turns give the model each question once, summarised or whole', async (t) => {
  const desk = await startLongDesk(t, { agent: SUMMARISING, config: SMALL_SEGMENTS });
  const config = { limits: { segmentSize: '1KiB', cacheSize: '1KiB' } };
  const nodes = [desk.alice, callersOf(await desk.startNode(config)).alice];
  const questions = Array.from({ length: 40 }, () => randomBytes(300).toString('base64'));
  for (const [index, question] of questions.entries()) {
    const first = desk.prompts.length;
    await desk.untilReleased();
    await desk.say(THREAD, question, { node: nodes[index % 2] });

    const isSummarising = (prompt) => prompt[0].content.startsWith('Summarise');
    const summarised = JSON.stringify(desk.prompts.filter(isSummarising));
    const given = summarised + JSON.stringify(desk.prompts.slice(first).at(-1));
    for (const asked of questions.slice(0, index + 1)) assert.equal(given.split(asked).length, 2);
  }
});

test('a request written off the loop is sent whole, or dropped with its thread', async (t) => {
  const desk = await startLongDesk(t);
  const messages = Array.from({ length: 9999 }, (_, index) => {
    return { id: `m${index}`, role: index % 2 ? 'assistant' : 'user', content: `Text ${index}` };
  });
  await desk.alice.post('/', { threadId: THREAD, runId: 'import', messages });
  assert.deepEqual(questionsOf(desk.prompts.at(-1)), questionsOf(messages));

  await desk.alice.accept(THREAD, { type: 'message', content: 'Never mind.' });
  assert.equal((await desk.alice.request('DELETE', threadPath(THREAD))).status, 200);

  assert.match(await desk.say(THREAD, 'And now?'), /^Answer/);
});

test('without a summary the model gets everything, which a node reads only once', async (t) => {
  const desk = await startLongDesk(t, { config: SMALL_SEGMENTS });
  const questions = await desk.talk(THREAD, 100);
  const { alice: node } = await newNode(desk);
  const turn = async () => {
    await desk.untilReleased();
    return countReadBytes(desk.redis, () => desk.say(THREAD, 'And now?', { node }));
  };

  const firstBytes = await turn();
  assert.deepEqual(questionsOf(desk.prompts.at(-1)), [...questions, 'And now?']);
  assertBelow(await turn(), firstBytes / 4);
  assert.deepEqual(questionsOf(desk.prompts.at(-1)), [...questions, 'And now?', 'And now?']);
});

test('status and access cost nothing for a thread of photos, each stored once', async (t) => {
  const desk = await startLongDesk(t);
  const photos = [photo(MIB), photo(MIB), photo(MIB)];
  for (const part of [...photos, photos[0]]) await desk.say(THREAD, [part]);
  await desk.untilReleased();
  const { alice, bob } = await newNode(desk);

  const readBytes = await countReadBytes(desk.redis, async () => {
    assert.deepEqual((await alice.thread(THREAD)).lastTurn, { status: 'completed' });
    for (const rest of ['', '/messages', '/state', '/events']) {
      assertError(await bob.get(threadPath(THREAD, rest)), 403, 'forbidden');
    }
  });

  assertBelow(readBytes, 24 * KIB);
  assertBelow(await storedBytes(desk.redis), 3.2 * MIB);
  assert.deepEqual(questionsOf(await alice.messages(THREAD)).flat(), [...photos, photos[0]]);
});

test('ids count once for the life of a thread, however far back they were used', async (t) => {
  const desk = await startLongDesk(t, { agent: SUMMARISING, config: SMALL_SEGMENTS });
  const note = { type: 'note', idempotencyKey: 'k1', payload: { n: 1 } };
  const first = { threadId: THREAD, runId: 'r1', messages: [user('m1', 'Cancel O-7.')] };
  await desk.alice.post('/', first);
  const [interrupt] = (await desk.alice.thread(THREAD)).interrupts;
  await desk.alice.accept(THREAD, { type: 'resume', ...approve(interrupt) });
  await desk.alice.untilStatus(THREAD, 'idle');
  const stored = await append(desk.operator, `/threads/${THREAD}`, note);
  const answer = await desk.say(THREAD, 'Remember this.', { id: 'q1' });
  await desk.talk(THREAD, 25);
  await desk.untilReleased();
  const journal = await readJournal(desk.operator, THREAD);
  const refusalOf = async (signal) => {
    return (await (await newNode(desk)).alice.sendSignal(THREAD, signal)).body.error.code;
  };

  const { alice: node } = await newNode(desk);
  assert.equal(await desk.say(THREAD, '?', { id: 'q1', node }), answer);
  assert.deepEqual(await append((await newNode(desk)).operator, stored.streamPath, note), stored);
  assert.equal((await (await newNode(desk)).alice.post('/', first)).status, 200);
  assert.equal(await refusalOf({ type: 'stop', runId: 'r1' }), 'run_ended');
  const denial = { type: 'resume', interruptId: interrupt.id, status: 'cancelled' };
  assert.equal(await refusalOf(denial), 'already_answered');
  assert.deepEqual(await readJournal(desk.operator, THREAD), journal);

  await desk.say(THREAD, 'Cancel O-8.', { node: (await newNode(desk)).alice });
  const calls = (await desk.alice.messages(THREAD)).flatMap(({ toolCalls }) => toolCalls ?? []);
  assert.equal(new Set(calls.map(({ id }) => id)).size, 2);
});

test('an edit far back rewinds past summaries, for the model and for a follower', async (t) => {
  const config = { limits: { segmentSize: '1KiB', snapshotSize: '2KiB' } };
  const desk = await startLongDesk(t, { agent: SUMMARISING, config });
  const questions = await desk.talk(THREAD, 40);
  const journal = await readJournal(desk.operator, THREAD);
  const [second] = journal.filter(({ type }) => /messages_queued/.test(type))[1].payload.messages;
  const follower = await follow(t, (await newNode(desk)).alice, THREAD);
  await follower.untilRunsEnded(1);

  const edit = { threadId: THREAD, runId: 'edit', messages: [user(second.id, 'Rather this.')] };
  await (await newNode(desk)).alice.post('/', edit);
  await follower.untilRunsEnded(2);

  const snapshot = follower.events.findLast(({ type }) => type === 'MESSAGES_SNAPSHOT');
  assert.deepEqual(questionsOf(desk.prompts.at(-1)), [questions[0], 'Rather this.']);
  assert.deepEqual(questionsOf(snapshot.messages), [questions[0], 'Rather this.']);
});

test("a client's instructions reach the model from before any checkpoint", async (t) => {
  const desk = await startLongDesk(t, { agent: SUMMARISING, config: SMALL_SEGMENTS });
  const messages = [{ id: 's', role: 'system', content: 'Speak French.' }, user('m1', 'Hi')];
  await desk.alice.post('/', { threadId: THREAD, runId: 'r1', messages });
  await desk.talk(THREAD, 25);

  await desk.say(THREAD, 'And now?', { node: (await newNode(desk)).alice });

  assert.equal(desk.prompts.at(-1)[0].content.match(/Speak French\./g).length, 1);
});

test('sealed records are read as they were written, by pages and as a stream', async (t) => {
  const desk = await startLongDesk(t, { config: SMALL_SEGMENTS });
  const part = photo(100 * KIB);
  await desk.say(THREAD, [part]);
  await desk.talk(THREAD, 20);
  await desk.untilReleased();

  const journal = await readJournal(desk.operator, THREAD);
  const stream = await readStream(desk.operator, `/threads/${THREAD}`, { afterOffset: 1 });

  assertBelow(await desk.redis.length('journal'), 10);
  assert.deepEqual(journal.map(({ offset }) => offset), journal.map((_, index) => index + 1));
  assert.deepEqual(journal[1].payload.messages[0].content, [part]);
  assert.deepEqual(stream.map(({ payload }) => payload), journal.slice(1).map((r) => r.payload));
});

test('followers that resume at many places get exactly what they missed', async (t) => {
  const desk = await startLongDesk(t, { config: SMALL_SEGMENTS });
  const witness = await follow(t, desk.alice, THREAD);
  await witness.untilRunsEnded(1);
  const first = witness.frames.length;
  await desk.talk(THREAD, 8);
  await witness.untilRunsEnded(9);
  const { alice } = await newNode(desk);

  const resuming = witness.frames.slice(first).map(({ id }) => follow(t, alice, THREAD, id));
  const followers = await Promise.all(resuming);
  await desk.say(THREAD, 'One more.');
  await witness.untilRunsEnded(10);

  for (const [index, follower] of followers.entries()) {
    const missed = witness.frames.slice(first + index + 1);
    await follower.until('all of it', () => follower.frames.length >= missed.length);
    assert.deepEqual(follower.frames, missed);
  }
});

test('an agent that repeats everything is stored about once, and RAW not at all', async (t) => {
  const { agent, gateway, redis } = await startUpstream(t);
  const words = () => randomBytes(375).toString('base64');
  const turn = async (message, url) => {
    const asking = gateway.post('/agent/default/ask', { threadId: THREAD, message });
    const attempt = await agent.next();
    const answer = { id: `a${attempt.body.messages.length}`, role: 'assistant', content: words() };
    const messages = [...attempt.body.messages, answer];
    attempt.start(
      { type: 'RAW', event: { messages } },
      text(answer.id, answer.content),
      { type: 'STATE_SNAPSHOT', snapshot: { messages, url }, rawEvent: { messages } },
      { type: 'MESSAGES_SNAPSHOT', messages },
    ).finish();
    assert.equal((await asking).body.output, answer.content);
    return messages;
  };
  const settledBytes = async () => {
    await eventually('the events to go', async () => !(await redis.threadKeys('events')).length);
    return storedBytes(redis);
  };

  for (let count = 1; count < 100; count++) await turn(words());
  const conversationBytes = JSON.stringify(await turn(words())).length;
  assertBelow(await settledBytes(), 5 * conversationBytes);

  const part = photo(MIB);
  await turn([part], `data:image/png;base64,${part.source.value}`);
  assertBelow(await settledBytes(), 5 * conversationBytes + 1.1 * MIB);
  const client = new Client(gateway, THREAD);
  await client.connect().endsIn('success');
  assert.deepEqual(client.messages.at(-2).content, [part]);
});

test('a full Redis takes a stop and a deletion, and no new work', async (t) => {
  const desk = await startLongDesk(t, { config: SMALL_SEGMENTS });
  const { alice, operator, redis } = desk;
  await desk.talk(THREAD, 3);
  await desk.say(THREAD, 'Cancel O-7.');
  await desk.say('other', 'Cancel O-8.');
  await redis.command('CONFIG', 'SET', 'maxmemory', '1');

  await alice.accept(THREAD, { type: 'stop' });
  assert.equal((await alice.thread(THREAD)).lastTurn.code, 'stopped');
  const refusal = await operator.sendSignal(THREAD, { type: 'message', content: 'Hi' });
  assertError(refusal, 503, 'store_unavailable');
  for (const id of [THREAD, 'other']) {
    assert.equal((await alice.request('DELETE', threadPath(id))).status, 200);
  }

  assert.deepEqual((await redis.keys()).filter((key) => !/:turns:/.test(key)), []);
});

test('a thread at its size limit takes nothing new, but can be answered and deleted', async (t) => {
  const limits = { segmentSize: '1KiB', threadSize: '40KiB' };
  const desk = await startLongDesk(t, { config: { limits } });
  await desk.talk(THREAD, 10);
  const content = `Cancel O-7. ${'x'.repeat(30 * KIB)}`;
  await desk.alice.post('/', { threadId: THREAD, runId: 'r1', messages: [user('m1', content)] });
  const [interrupt] = (await desk.alice.thread(THREAD)).interrupts;
  const message = { type: 'message', content: 'One more.' };

  assertError(await desk.alice.sendSignal(THREAD, message), 409, 'thread_too_large', /threadSize/);
  await desk.alice.accept(THREAD, { type: 'resume', ...approve(interrupt) });
  await desk.alice.untilStatus(THREAD, 'idle');
  await desk.untilReleased();

  const { alice, operator } = await newNode(desk);
  const journal = await readJournal(operator, THREAD);
  const run = { threadId: THREAD, runId: 'r2', messages: [user('m2', 'One more.')] };
  assertError(await alice.post('/', run), 409, 'thread_too_large');
  const note = await operator.post(`/api/streams/threads/${THREAD}`, { type: 'note' });
  assertError(note, 409, 'thread_too_large');
  assert.deepEqual(await readJournal(operator, THREAD), journal);
  assert.equal((await alice.thread(THREAD)).lastTurn.status, 'completed');
  assert.equal((await alice.request('DELETE', threadPath(THREAD))).status, 200);
  assert.match(await desk.say(THREAD, 'Hi'), /^Answer/);
});
