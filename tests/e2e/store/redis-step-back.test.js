// Redis restarts from an older copy of its data, as after a failover, so a thread's log steps back.
import assert from 'node:assert/strict';

import { callersOf } from '../support/callers.js';
import { Client } from '../support/client.js';
import { chat, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { questionsOf, startLongDesk } from '../support/long.js';
import { startScriptProxy } from '../support/script-proxy.js';
import { test } from '../support/test.js';

const FIRST_TURN = ['user: One', 'assistant: First'];

// The reference client would post its lost messages to any other route, as new ones.
const CONNECT = { path: '/agent/default/connect' };

/** Makes the copy that stepBack() returns to. */
function save({ redis }) {
  return redis.command('SAVE');
}

async function stepBack({ gateway, redis }) {
  await redis.kill();
  await gateway.untilReadiness(503);
  await redis.start();
  await gateway.untilReadiness(200);
}

/** A reader that has followed two turns, of which only the first is in the copy. */
async function followPastCopy(t, desk, node) {
  await chat(desk, 'One', 'First');
  await save(desk);
  const follower = await follow(t, node, THREAD);
  await follower.untilRunsEnded(1);
  const keptCount = follower.frames.length;
  await chat(desk, 'Two', 'Lost');
  await follower.untilRunsEnded(2);
  return { follower, lostIds: follower.frames.slice(keptCount).map(({ id }) => id) };
}

/** The first of these turns has the shape of the lost one, so it takes the same positions. */
async function growPastLoss(desk) {
  const client = new Client(desk.gateway, THREAD);
  await client.run().endsIn('success');
  await chat({ ...desk, client }, 'Six', 'Kept');
  await chat({ ...desk, client }, 'Ten', 'More');
  return [...FIRST_TURN, 'user: Six', 'assistant: Kept', 'user: Ten', 'assistant: More'];
}

/** What EventSource does next gets a snapshot, which corrects a client that held `messages`. */
async function assertSnapshotCorrects(t, node, { lastEventId, messages }, expected) {
  const rejoined = await follow(t, node, THREAD, lastEventId);
  await rejoined.untilRunsEnded(1);
  rejoined.close();
  assert.equal(rejoined.events[1].type, 'MESSAGES_SNAPSHOT', `${lastEventId} was continued.`);
  const client = new Client(node, THREAD, { messages });
  await client.replay(rejoined.runs[0]);
  await client.assertConverged();
  assert.deepEqual(client.outline, expected);
}

test('a follower whose log steps back is broken off, and rejoins with a snapshot', async (t) => {
  const desk = await startDesk(t);
  const { follower, lostIds } = await followPastCopy(t, desk, desk.gateway);

  await stepBack(desk);
  await follower.broken();

  const held = { lastEventId: lostIds.at(-1), messages: desk.client.messages };
  await assertSnapshotCorrects(t, desk.gateway, held, FIRST_TURN);
});

test('the id of a lost event gets a snapshot after the log has grown past it', async (t) => {
  const desk = await startDesk(t);
  const { follower, lostIds } = await followPastCopy(t, desk, desk.gateway);
  follower.close();

  await stepBack(desk);
  const expected = await growPastLoss(desk);

  for (const lastEventId of lostIds) {
    const held = { lastEventId, messages: desk.client.messages };
    await assertSnapshotCorrects(t, desk.gateway, held, expected);
  }
});

test('a node that sleeps through a step back and the growth after it notices', async (t) => {
  const desk = await startDesk(t);
  const sleeper = await desk.startNode();
  const { follower, lostIds } = await followPastCopy(t, desk, sleeper);
  const frameCount = follower.frames.length;

  sleeper.signal('SIGSTOP');
  await stepBack(desk);
  const expected = await growPastLoss(desk);
  sleeper.signal('SIGCONT');
  await follower.broken();

  assert.deepEqual(follower.frames.slice(frameCount), []);
  const held = { lastEventId: lostIds.at(-1), messages: desk.client.messages };
  await assertSnapshotCorrects(t, sleeper, held, expected);
});

test('a turn whose text is lost in mid-answer starts that answer again', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);
  const viewer = new Client(other, THREAD).run();
  await save(desk);
  completion.text('lo, lost');
  await Promise.all([run, viewer].map((reader) => reader.shows('assistant: Hello, lost')));

  await stepBack(desk);
  await Promise.all([run.broken(), viewer.broken(), completion.closed()]);
  await other.untilReadiness(200);
  const rejoined = [run.client.run(), viewer.client.run()];
  await desk.model.answer('Good morning');

  for (const reader of rejoined) {
    await reader.endsIn('success');
    assert.deepEqual(reader.client.outline, ['user: Hi', 'assistant: Good morning']);
  }
});

test('a turn that the copy does not have is dropped, and a retry runs it anew', async (t) => {
  const desk = await startDesk(t);
  await chat(desk, 'One', 'First');
  await save(desk);
  const { run, completion } = await startAnswer(desk);

  await stepBack(desk);
  await Promise.all([run.broken(), completion.closed()]);
  const watcher = new Client(desk.gateway, THREAD, { ...CONNECT, messages: desk.client.messages });
  await watcher.connect().endsIn('success');
  assert.deepEqual(watcher.outline, FIRST_TURN);

  const retried = desk.client.run();
  await desk.model.answer('Hello');
  await retried.endsIn('success');
  assert.deepEqual(desk.client.outline, [...FIRST_TURN, 'user: Hi', 'assistant: Hello']);
});

// A cluster's redirection, or a proxy, takes the next script to the new primary with no error.
for (const lostKind of ['objects', 'ids']) {
  test(`records stay in the tail if a failover loses their sealed ${lostKind}`, async (t) => {
    const KEPT = Buffer.from('*6\r\n$4\r\nkept\r\n*0\r\n*0\r\n:1\r\n:0\r\n*0\r\n');
    const desk = await startLongDesk(t, { config: { limits: { segmentSize: '1KiB' } } });
    let lostCount = 0;
    const proxy = await startScriptProxy(t, desk.redis, async (words, run) => {
      return words.includes(lostKind) && ++lostCount ? KEPT : run();
    });
    const node = callersOf(await desk.startNode(undefined, proxy.url)).alice;
    const answer = await desk.say(THREAD, 'Pay.', { id: 'once', node });
    await desk.untilReleased();
    assert.ok(lostCount > 0);

    const questions = await desk.talk(THREAD, 2);
    await desk.untilReleased();

    const { alice } = callersOf(await desk.startNode());
    assert.equal(await desk.say(THREAD, 'Pay.', { id: 'once', node: alice }), answer);
    assert.deepEqual(questionsOf(await alice.messages(THREAD)), ['Pay.', ...questions]);
  });
}
