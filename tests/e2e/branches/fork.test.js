// A fork starts with another thread's messages, copies none of them, and outlives that thread.
import assert from 'node:assert/strict';

import { startCluster } from '../../chaos/support/cluster.js';
import { stateDelta, text } from '../support/agui-events.js';
import { untilArchived } from '../support/archiving.js';
import { checkout, drawTree } from '../support/branches.js';
import { callersOf } from '../support/callers.js';
import { approve, Client, user } from '../support/client.js';
import { Tab } from '../support/copilotkit.js';
import { chat, reachApproval, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { assertError, threadPath } from '../support/gateway.js';
import {
  assertBelow, countReadBytes, questionsOf, readJournal, startLongDesk, storedBytes,
} from '../support/long.js';
import { append, range } from '../support/streams.js';
import { test } from '../support/test.js';
import { startUpstream } from '../support/upstream.js';
import { eventually } from '../support/wait.js';

const KIB = 1024;
const SMALL_SEGMENTS = { limits: { segmentSize: '1KiB' } };
const SUMMARISING = { compaction: { after: '4KiB', keepTurns: 1 } };

const newNode = async (desk) => callersOf(await desk.startNode()).alice;
const tryFork = (node, id, body) => node.post(threadPath(id, '/fork'), body);
const dated = async (node, id) => (await node.read(threadPath(id, '/messages'))).messages;

async function fork(node, id, body = { threadId: 'fork' }) {
  const response = await tryFork(node, id, body);
  assert.equal(response.status, 201, response.text);
  return response.body;
}

async function remove(node, id) {
  const response = await node.request('DELETE', threadPath(id));
  assert.equal(response.status, 200, response.text);
}

async function hasCopy(operator, id) {
  return (await readJournal(operator, id)).some(({ type }) => type === 'gateway.origin_copied');
}

test('a fork and its origin go on apart from a common start', async (t) => {
  const desk = await startDesk(t);
  const { client, gateway } = desk;
  await chat(desk, 'One', 'First');
  await chat(desk, 'Two', 'Second');
  await gateway.request('PATCH', threadPath(THREAD), { metadata: { plan: 'gold' } });

  const row = await fork(gateway, THREAD, { messageId: client.messages[1].id });
  await chat(desk, 'Three', 'Third');
  const other = new Client(await desk.startNode(), row.id);
  await other.run().endsIn('success');
  const request = await chat({ ...desk, client: other }, 'Zwei', 'Zweite');

  assert.deepEqual(request.conversation, ['user: One', 'assistant: First', 'user: Zwei']);
  const { name, agentId, metadata, status } = row;
  assert.deepEqual([name, agentId, metadata, status], ['One', 'default', { plan: 'gold' }, 'idle']);
  assert.deepEqual(await drawTree(gateway, row.id), ['One', ' First', '  Zwei', '   Zweite *']);
  assert.equal((await gateway.messages(THREAD)).length, 6);
  assert.equal(await hasCopy(gateway, row.id), false);
});

test('forking reads and stores as much for a long thread as for a short one', async (t) => {
  const desk = await startLongDesk(t, { agent: SUMMARISING, config: SMALL_SEGMENTS });
  await desk.talk('short', 10);
  await desk.talk('long', 100);
  const cost = async (id) => {
    const node = await newNode(desk);
    await desk.untilReleased();
    const before = await storedBytes(desk.redis);
    const read = await countReadBytes(desk.redis, () => fork(node, id, { threadId: `${id}2` }));
    await desk.untilReleased();
    return [read, (await storedBytes(desk.redis)) - before];
  };

  const [short, long] = [await cost('short'), await cost('long')];

  assertBelow(long[0], short[0] + 8 * KIB);
  assertBelow(long[1], short[1] + 4 * KIB);
  await desk.say('long2', 'And now?', { node: await newNode(desk) });
  assert.match(desk.prompts.at(-1)[1].content, /^A summary of the conversation/);
  assert.equal(await hasCopy(desk.operator, 'long2'), false);
});

test("it survives its origin's deletion, which removes all that it lacks", async (t) => {
  const desk = await startLongDesk(t);
  const { alice, redis } = desk;
  await alice.post('/', { threadId: THREAD, runId: 'r1', messages: [user('m1', 'Secret draft')] });
  await alice.post('/', { threadId: THREAD, runId: 'r2', messages: [user('m1', 'Shared')] });
  const shared = await dated(alice, THREAD);
  await desk.say(THREAD, 'Secret ending');
  await fork(alice, THREAD, { threadId: 'fork', messageId: shared[1].id });
  const { updatedAt } = await fork(alice, THREAD, { threadId: 'twin', messageId: shared[1].id });
  await desk.say('fork', 'Own');
  const follower = await follow(t, await newNode(desk), 'fork');
  await follower.untilRunsEnded(1);

  await remove(alice, THREAD);

  assert.doesNotMatch(JSON.stringify(await redis.dump()), /Secret draft"}|Secret ending/);
  await desk.say(THREAD, 'Another thread with that id');
  await desk.say('fork', 'More', { node: await newNode(desk) });
  assert.deepEqual(questionsOf(desk.prompts.at(-1)), ['Shared', 'Own', 'More']);
  await follower.untilRunsEnded(2);
  assert.deepEqual(await dated(await newNode(desk), 'twin'), shared);
  const { threads } = await alice.read('/threads');
  assert.equal(threads.find(({ id }) => id === 'twin').updatedAt, updatedAt);
});

test('in a cluster, forks outlive their origin and sidebars do not', async (t) => {
  const desk = await startDesk(t, { store: await startCluster(t) });
  const forkIds = range(0, 8).map((number) => `fork-${number}`);
  await chat(desk, 'One', 'First');
  for (const threadId of forkIds) {
    await fork(desk.gateway, THREAD, { threadId });
    await fork(desk.gateway, THREAD, { threadId: `${threadId}-side`, sidebar: true });
  }
  const node = await desk.startNode();
  assert.deepEqual(await drawTree(node, 'fork-3-side'), ['One', ' First *']);

  await remove(node, THREAD);

  for (const threadId of forkIds) {
    assert.deepEqual(await drawTree(node, threadId), ['One', ' First *']);
    assert.deepEqual(await node.messages(`${threadId}-side`), []);
  }
  const request = await chat({ ...desk, client: new Client(node, 'fork-0') }, 'Two', 'Second');
  assert.deepEqual(request.conversation, ['user: One', 'assistant: First', 'user: Two']);
});

test('long forks of an archived thread survive it, as do forks of forks', async (t) => {
  const archive = { url: t.directory(), after: '200ms' };
  const desk = await startLongDesk(t, { config: { ...SMALL_SEGMENTS, archive } });
  const questions = await desk.talk(THREAD, 8);
  await untilArchived(desk.redis);
  for (const threadId of ['fork', 'twin']) await fork(desk.alice, THREAD, { threadId });
  questions.push(...(await desk.talk('fork', 8)));
  await untilArchived(desk.redis);
  assert.deepEqual(questionsOf(await (await newNode(desk)).messages('fork')), questions);

  await fork(await newNode(desk), 'fork', { threadId: 'further' });
  // A thread that is deleted during its upload leaves a second removal due, minutes later.
  for (const id of [THREAD, 'fork']) {
    await remove(await newNode(desk), id);
    await untilArchived(desk.redis);
  }

  const node = await newNode(desk);
  assert.deepEqual(questionsOf(await node.messages('further')), questions);
  assert.deepEqual(questionsOf(await node.messages('twin')), questions.slice(0, 8));
  for (const id of ['twin', 'further']) await remove(node, id);
  await eventually('all keys to go', async () => {
    return (await desk.redis.keys()).every((key) => /:(archive$|turns:)/.test(key));
  });
});

test("it survives its origin's expiry, and then expires itself", async (t) => {
  const desk = await startLongDesk(t, { config: { retention: { threads: '1500ms' } } });
  await desk.say(THREAD, 'One');
  await fork(desk.alice, THREAD);
  await desk.say('fork', 'Cancel O-7.'); // a thread that waits does not expire

  await eventually('the origin to go', async () => !(await desk.alice.messages(THREAD)).length);

  const messages = await (await newNode(desk)).messages('fork');
  assert.deepEqual(questionsOf(messages), ['One', 'Cancel O-7.']);
  await desk.alice.accept('fork', { type: 'stop' });
  await eventually('the fork to go', async () => !(await desk.redis.threadKeys('meta')).length);
});

test('a fork that races with the deletion is whole or absent', async (t) => {
  const desk = await startLongDesk(t);
  const other = await newNode(desk);
  for (let round = 0; round < 25; round++) {
    await desk.say(`t${round}`, 'One');
    const forking = tryFork(other, `t${round}`, { threadId: `f${round}` });
    await new Promise((resolve) => setTimeout(resolve, round / 2));
    await remove(desk.alice, `t${round}`);

    const { status } = await forking;

    assert.ok([201, 404, 503].includes(status), `${status}`);
    const questions = questionsOf(await other.messages(`f${round}`));
    assert.deepEqual(questions, status === 201 ? ['One'] : []);
  }
});

test('what it began with can be edited, checked out, rated and posted again', async (t) => {
  const desk = await startDesk(t);
  await chat(desk, 'One', 'First');
  await chat(desk, 'Two', 'Second', { id: 'm2' });
  const { messages } = desk.client;
  for (const threadId of ['edited', 'moved', 'rated']) {
    await fork(desk.gateway, THREAD, { threadId });
  }
  const node = await desk.startNode();

  const edit = new Tab(node, 'edited', { messages }).runFrom('m2', { content: 'Zwei' });
  await desk.model.answer('Zweite');
  await edit.endsIn('success');
  await checkout(node, 'moved', messages[1].id);
  const rating = { messageId: messages[1].id, rating: 'positive' };
  assert.equal((await node.post(threadPath('rated', '/feedback'), rating)).status, 200);
  await chat({ ...desk, client: new Client(node, 'rated', { messages }) }, 'Three', 'Third');
  await remove(desk.gateway, THREAD);

  const fresh = await desk.startNode();
  const start = ['One', ' First', '  Two', '   Second'];
  assert.deepEqual(await drawTree(fresh, 'edited'), [...start, '  Zwei', '   Zweite *']);
  assert.deepEqual(await drawTree(fresh, 'moved'), ['One', ' First *', ...start.slice(2)]);
  assert.deepEqual(await drawTree(fresh, 'rated'), [...start, '    Three', '     Third *']);
});

test('it gets no approval and nothing that is being written', async (t) => {
  const desk = await startDesk(t);
  const { gateway } = desk;
  const interrupt = await reachApproval(desk);
  const { completion, run } = await startAnswer({ ...desk, client: new Client(gateway, 'busy') });

  await fork(gateway, THREAD);
  await fork(gateway, 'busy', { threadId: 'calm' });

  const { body } = await gateway.sendSignal('fork', { type: 'resume', ...approve(interrupt) });
  assert.equal(body.error.code, 'unknown_interrupt');
  assert.equal((await gateway.thread('fork')).status, 'idle');
  await chat({ ...desk, client: new Client(gateway, 'fork') }, 'Never mind.', 'All right.');
  assert.equal(desk.tools.requests.length, 0);
  completion.finish();
  await run.endsIn('success');
  assert.deepEqual(await drawTree(gateway, 'calm'), ['Hi *']);
});

async function fillBasket({ agent, gateway }, threadId, baskets) {
  const client = new Client(gateway, threadId);
  await client.run().endsIn('success');
  for (const basket of baskets) {
    const run = client.say(`Add ${basket}`);
    const patch = { op: 'add', path: '/basket', value: basket };
    await agent.play(stateDelta(patch), text(basket, basket));
    await run.endsIn('success');
  }
}

test('an upstream agent gets the messages and the state of that point', async (t) => {
  const setUp = await startUpstream(t);
  const { agent, gateway } = setUp;
  await fillBasket(setUp, THREAD, ['tea', 'milk']);

  await fork(gateway, THREAD, { threadId: 'fork', messageId: 'tea' });
  const run = new Client(gateway, 'fork').say('And?');
  const { body, conversation } = await agent.answer('No more.');
  await run.endsIn('success');

  assert.deepEqual(conversation, ['user: Add tea', 'assistant: tea', 'user: And?']);
  assert.deepEqual([body.threadId, body.state], ['fork', { basket: 'tea' }]);
});

test('each message that it began with keeps its state, also in a fork of it', async (t) => {
  const setUp = await startUpstream(t);
  const { gateway } = setUp;
  await fillBasket(setUp, THREAD, ['tea', 'milk', 'jam']);
  await fork(gateway, THREAD);
  await fillBasket(setUp, 'fork', ['rice', 'salt']);
  await fork(gateway, 'fork', { threadId: 'early', messageId: 'tea' });
  await fork(gateway, 'fork', { threadId: 'further' });
  for (const id of [THREAD, 'fork']) await remove(gateway, id);

  const node = await setUp.startNode();
  assert.deepEqual(await node.state('early'), { basket: 'tea' });
  for (const basket of ['rice', 'milk', 'tea', 'jam', 'salt']) {
    await checkout(node, 'further', basket);
    assert.deepEqual(await node.state('further'), { basket });
  }
  await checkout(node, 'further', (await node.messages('further'))[0].id);
  assert.deepEqual(await node.state('further'), {});
});

test('its origin can be deleted from a full Redis', async (t) => {
  const desk = await startLongDesk(t);
  await desk.say(THREAD, 'One');
  await fork(desk.alice, THREAD);
  await desk.untilReleased();
  await desk.redis.command('CONFIG', 'SET', 'maxmemory', '1');

  await remove(desk.alice, THREAD);

  assert.deepEqual(questionsOf(await desk.alice.messages('fork')), ['One']);
});

test('it keeps the owner, the instructions and the limits of its origin', async (t) => {
  const desk = await startDesk(t);
  const messages = [{ id: 's', role: 'system', content: 'Speak French.' }];
  await desk.gateway.post('/threads', { id: THREAD, owner: 'alice', messages });
  const configure = { type: 'configure', payload: { tools: ['lookup'] } };
  await append(desk.gateway, `/threads/${THREAD}`, configure);

  assert.equal((await fork(desk.gateway, THREAD)).owner, 'alice');
  const request = await chat({ ...desk, client: new Client(desk.gateway, 'fork') }, 'Hi', 'Salut');

  assert.equal(request.system.match(/Speak French\./g).length, 1);
  assert.deepEqual(request.body.tools.map((tool) => tool.function.name), ['lookup']);
});

test('a repeat gets the same fork, and what cannot be done says why', async (t) => {
  const desk = await startLongDesk(t);
  const { alice, bob } = desk;
  await desk.say(THREAD, 'One');
  await desk.say('bobs', 'Hi', { node: bob });
  const row = await fork(alice, THREAD);
  await desk.say(THREAD, 'Two');

  assert.deepEqual(await fork(alice, THREAD), row);
  assert.deepEqual(questionsOf(await alice.messages('fork')), ['One']);
  assertError(await tryFork(alice, THREAD, { threadId: THREAD }), 409, 'thread_exists');
  assertError(await tryFork(alice, THREAD, { threadId: 'bobs' }), 403, 'forbidden');
  assertError(await tryFork(alice, THREAD, { threadId: 'subagent:x' }), 403, 'forbidden');
  assertError(await tryFork(alice, THREAD, { messageId: 'x' }), 404, 'unknown_message');
  assertError(await tryFork(alice, THREAD, { id: 'x' }), 400, 'invalid_request', /id/);
  assertError(await tryFork(alice, 'none', {}), 404, 'unknown_thread');
  assertError(await tryFork(bob, THREAD, {}), 403, 'forbidden');
  await remove(alice, THREAD);
  assert.equal((await bob.messages('bobs')).length, 2);
});

test('an export has all of a fork, and an erasure leaves neither thread', async (t) => {
  const desk = await startLongDesk(t, { config: SMALL_SEGMENTS });
  const questions = await desk.talk(THREAD, 4);
  await fork(desk.alice, THREAD);
  questions.push(...(await desk.talk('fork', 6)));

  const exported = await (await newNode(desk)).get('/users/alice/export');
  const lines = exported.text.trim().split('\n').map((line) => JSON.parse(line));
  const own = lines.filter(({ threadId, message }) => threadId === 'fork' && message);
  assert.deepEqual(questionsOf(own.map(({ message }) => message)), questions);

  await desk.alice.request('DELETE', '/users/alice');
  await eventually('all keys to go', async () => {
    return (await desk.redis.keys()).every((key) => /:turns:/.test(key));
  });
});

test("a file that it began with keeps its URL after the origin's deletion", async (t) => {
  const desk = await startLongDesk(t);
  const headers = { 'content-type': 'text/plain' };
  const { url } = (await desk.alice.request('POST', '/files', 'Broken.', headers)).body;
  await desk.say(THREAD, [{ type: 'document', source: { type: 'url', value: url } }]);
  await fork(desk.alice, THREAD);

  await remove(desk.alice, THREAD);
  assert.equal((await desk.alice.get(url)).text, 'Broken.');
  await remove(desk.alice, 'fork');
  assertError(await desk.alice.get(url), 404, 'unknown_file');
});

test('a fork that is refused takes no place among the forks', async (t) => {
  const desk = await startLongDesk(t, { config: { limits: { turnsPerMinute: 2 } } });
  await desk.say(THREAD, 'One');
  await fork(desk.alice, THREAD);
  const [{ id: messageId }] = await desk.alice.messages(THREAD);

  assertError(await tryFork(desk.alice, THREAD, {}), 429, 'rate_limited');
  const taken = await tryFork(desk.alice, THREAD, { threadId: 'fork', messageId });
  assertError(taken, 409, 'thread_exists');

  const [key] = await desk.redis.threadKeys('forks');
  assert.deepEqual(await desk.redis.command('ZRANGE', key, '0', '-1'), ['fork']);
});
