// A thread belongs to the user who started it.
import assert from 'node:assert/strict';

import { callersOf, startGuardedDesk, tokenOf } from '../support/callers.js';
import { Client } from '../support/client.js';
import { chat, startAnswer, THREAD } from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { assertError, threadPath } from '../support/gateway.js';
import { ask, complete, park, SCRIPTED } from '../support/scripted.js';
import { test } from '../support/test.js';
import { outline } from '../support/transcript.js';

async function owners(caller, query = '') {
  const { threads } = await caller.read(`/threads${query}`);
  return threads.map(({ id, owner }) => [id, owner]);
}

async function assertForbidden(caller, threadId) {
  assertError(await caller.get(threadPath(threadId, '/messages')), 403, 'forbidden');
  assertError(await ask(caller, threadId), 403, 'forbidden');
}

test('users list only their own threads, and an operator lists all', async (t) => {
  const { alice, bob, operator } = await startGuardedDesk(t, SCRIPTED);
  await complete(alice, 'a1');
  await park(bob, 'b1');
  await complete(operator, 'o1');
  await park(alice, 'a2');

  assert.deepEqual(await owners(alice), [['a2', 'alice'], ['a1', 'alice']]);
  assert.deepEqual(await owners(bob, '?includeArchived=true'), [['b1', 'bob']]);
  assert.deepEqual(await owners(alice, '?status=waiting'), [['a2', 'alice']]);
  assert.deepEqual(await owners(operator, '?status=waiting'), [['a2', 'alice'], ['b1', 'bob']]);
  assert.deepEqual(
    await owners(operator),
    [['a2', 'alice'], ['o1', undefined], ['b1', 'bob'], ['a1', 'alice']],
  );
});

test('a user pages through their own threads, whoever made the cursor', async (t) => {
  const { alice, bob, operator } = await startGuardedDesk(t, SCRIPTED);
  for (const number of [1, 2, 3]) {
    await complete(alice, `a${number}`);
    await complete(bob, `b${number}`);
  }
  const after = ({ nextCursor }) => `?cursor=${encodeURIComponent(nextCursor)}`;

  const first = await alice.read('/threads?limit=2');
  const newest = await operator.read('/threads?limit=1');

  assert.deepEqual(first.threads.map(({ id }) => id), ['a3', 'a2']);
  assert.deepEqual(await owners(alice, after(first)), [['a1', 'alice']]);
  assert.deepEqual(await owners(bob, after(newest)), [['b2', 'bob'], ['b1', 'bob']]);
});

test('users whose ids look alike or hold odd characters stay apart', async (t) => {
  const { gateway } = await startGuardedDesk(t, SCRIPTED);
  const ids = ['alice', 'Alice', 'alice ', 'alice%20', 'alice:x', '*', '{1}', 'a"\r\nb', 'é🙂'];
  const callers = ids.map((id) => gateway.as(tokenOf(id)));

  for (const [index, caller] of callers.entries()) await complete(caller, `t${index}`);

  for (const [index, caller] of callers.entries()) {
    assert.deepEqual(await owners(caller), [[`t${index}`, ids[index]]]);
    await assertForbidden(caller, `t${(index + 1) % ids.length}`);
  }
});

test('a thread that an operator starts is for operators only', async (t) => {
  const { alice, operator } = await startGuardedDesk(t, SCRIPTED);

  await complete(operator, THREAD);

  await assertForbidden(alice, THREAD);
});

test('a thread keeps its owner through an operator\'s turn and a restart', async (t) => {
  const { alice, gateway, operator, startNode } = await startGuardedDesk(t, SCRIPTED);
  await complete(alice, THREAD);
  await complete(operator, THREAD);

  await gateway.stop();
  const later = callersOf(await startNode());

  await assertForbidden(later.bob, THREAD);
  assert.equal((await later.alice.messages(THREAD)).length, 4);
  assert.deepEqual(await owners(later.alice), [[THREAD, 'alice']]);
});

test('another user can neither join nor stop a running turn, on either node', async (t) => {
  const desk = await startGuardedDesk(t);
  const other = callersOf(await desk.startNode());
  const { run, completion } = await startAnswer(desk);

  for (const bob of [desk.bob, other.bob]) {
    await assertForbidden(bob, THREAD);
    assertError(await bob.sendSignal(THREAD, { type: 'stop' }), 403, 'forbidden');
    assertError(await bob.request('DELETE', threadPath(THREAD)), 403, 'forbidden');
  }
  completion.text('lo').finish();

  await run.endsIn('success');
  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hello']);
});

test('those who follow a thread before it exists are checked when it is created', async (t) => {
  const desk = await startGuardedDesk(t);
  const other = callersOf(await desk.startNode());
  const followAs = (...callers) => Promise.all(callers.map((caller) => follow(t, caller, THREAD)));
  const strangers = await followAs(desk.bob, other.bob);
  const entitled = await followAs(desk.alice, other.alice, other.operator);
  for (const follower of [...strangers, ...entitled]) await follower.untilRunsEnded(1);
  const seen = strangers.map(({ events }) => events);

  await chat(desk, 'Hi', 'Hello');

  for (const follower of entitled) await follower.untilDelta('Hello');
  for (const follower of strangers) await follower.broken();
  assert.deepEqual(strangers.map(({ events }) => events), seen);
});

test('an event id from someone else\'s thread replays none of it', async (t) => {
  const { alice, bob } = await startGuardedDesk(t, SCRIPTED);
  const follower = await follow(t, alice, THREAD);
  await complete(alice, THREAD, 'My name is Liddell.');
  await follower.untilRunsEnded(2);
  await complete(bob, 'his-own');

  for (const { id } of follower.frames) {
    const resuming = bob.sending({ 'last-event-id': id });
    assertError(await resuming.get(threadPath(THREAD, '/events')), 403, 'forbidden');
  }
  const own = await follow(t, bob, 'his-own', follower.frames.at(-2).id);
  await own.untilRunsEnded(1);

  assert.doesNotMatch(JSON.stringify(own.events), /Liddell/);
});

test('of two users who race for a thread, one owns it and the other leaves no trace', async (t) => {
  const desk = await startGuardedDesk(t, SCRIPTED);
  const other = callersOf(await desk.startNode());
  const race = async (_, index) => {
    const threadId = `race-${index}`;
    const racers = { alice: desk.alice, bob: index % 2 ? desk.bob : other.bob };
    const names = index % 4 < 2 ? ['alice', 'bob'] : ['bob', 'alice'];

    const responses = await Promise.all(names.map((name) => ask(racers[name], threadId, name)));

    assert.deepEqual(responses.map(({ status }) => status).sort(), [200, 403]);
    const winner = names[responses.findIndex(({ status }) => status === 200)];
    const loser = names.find((name) => name !== winner);
    const messages = await racers[winner].messages(threadId);
    assert.deepEqual(outline(messages), [`user: ${winner}`, 'assistant: Noted.']);
    assert.ok(!JSON.stringify(await desk.redis.journal(threadId)).includes(loser));
    await assertForbidden(racers[loser], threadId);
  };

  await Promise.all(Array.from({ length: 16 }, race));
});

test('an ask with an id and no thread gets a thread for each user', async (t) => {
  const { alice, bob } = await startGuardedDesk(t, SCRIPTED);
  const threadOf = async (caller) => {
    const response = await caller.post('/agent/default/ask', { id: 'hook-1', message: 'Hi' });
    assert.equal(response.status, 200, response.text);
    return response.body.threadId;
  };

  const hers = await threadOf(alice);

  assert.notEqual(await threadOf(bob), hers);
  assert.equal(await threadOf(alice), hers);
  assert.equal((await alice.messages(hers)).length, 2);
});

test('the id of a deleted thread is free, and its former owner has no claim on it', async (t) => {
  const { alice, bob } = await startGuardedDesk(t, SCRIPTED);
  await complete(alice, THREAD, 'Hers');
  const follower = await follow(t, alice, THREAD);

  assert.equal((await alice.request('DELETE', threadPath(THREAD))).status, 200);
  const client = new Client(bob, THREAD);
  await client.say('His').endsIn('success');

  await follower.broken();
  assert.doesNotMatch(JSON.stringify(follower.events), /His/);
  assert.deepEqual(client.outline, ['user: His', 'assistant: Noted.']);
  await assertForbidden(alice, THREAD);
  assert.deepEqual(await owners(alice), []);
});
