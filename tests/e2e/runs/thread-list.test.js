// The thread list, as CopilotKit's useThreads reads and changes it.
import assert from 'node:assert/strict';

import { checkEach } from '../support/cases.js';
import { approve, Client } from '../support/client.js';
import { Tab } from '../support/copilotkit.js';
import {
  chat, deskAgent, lookup, reachApproval, startAnswer, startDesk, THREAD,
} from '../support/desk.js';
import { assertError, threadPath } from '../support/gateway.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const BODY = { agentId: 'default' };

function list(gateway, query = {}) {
  return gateway.read(`/threads?${new URLSearchParams(query)}`);
}

async function listedIds(gateway, query) {
  return (await list(gateway, query)).threads.map(({ id }) => id);
}

/** One turn. The list is derived from the threads, so this waits until it has the thread on top. */
async function talk({ gateway, model }, threadId, { question = 'Hi', agentId } = {}) {
  await chat({ client: new Tab(gateway, threadId, { agentId }), model }, question, 'Hello');
  return eventually(`${threadId} to lead the list`, async () => {
    const [first] = (await list(gateway, { includeArchived: true })).threads;
    return first?.id === threadId && first;
  });
}

async function change(gateway, method, path, body) {
  const response = await gateway.request(method, path, { ...BODY, ...body });
  assert.equal(response.status, 200, response.text);
  return response.body;
}

const patch = (gateway, id, body) => change(gateway, 'PATCH', threadPath(id), body);
const archive = (gateway, id) => change(gateway, 'POST', threadPath(id, '/archive'));
const remove = (gateway, id) => change(gateway, 'DELETE', threadPath(id));

test('a thread is listed with its agent and times, under its first message', async (t) => {
  const desk = await startDesk(t);
  assert.deepEqual(await list(desk.gateway), { threads: [], nextCursor: null });
  const before = Date.now();

  const first = await talk(desk, THREAD, { question: 'Where is O-7?' });
  await talk(desk, 'other');
  const last = await talk(desk, THREAD, { question: 'And O-8?' });
  const { createdAt, updatedAt, status, lastTurn, ...row } = last;

  assert.deepEqual(row, { id: THREAD, agentId: 'default', name: 'Where is O-7?', archived: false });
  assert.deepEqual([status, lastTurn], ['idle', { status: 'completed' }]);
  assert.equal(createdAt, first.createdAt);
  for (const time of [createdAt, updatedAt]) assert.equal(new Date(time).toISOString(), time);
  assert.ok(before <= Date.parse(createdAt) && Date.parse(updatedAt) <= Date.now());
  assert.ok(updatedAt > first.updatedAt);
});

test('a default name is the start of the text, cut between characters', async (t) => {
  const desk = await startDesk(t);
  const long = `a${'🙂é'.repeat(2000)}`;
  const image = { type: 'image', source: { type: 'data', value: 'AAAA', mimeType: 'image/png' } };

  const { name } = await talk(desk, 'long', { question: long });
  const parts = await talk(desk, 'parts', { question: [image, { type: 'text', text: 'Look' }] });

  assert.match(name, /^a(🙂é)+(🙂)?…?$/u);
  assert.ok(name.length < 500, `The name has ${name.length} characters.`);
  assert.equal(parts.name, 'Look');
});

test('pages give every thread once, most recently active first, on any node', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  for (const threadId of ['c', 'a', 'e', 'b', 'd', 'a']) await talk(desk, threadId);
  await new Tab(other, 'c').connect().endsIn('success');

  const first = await list(desk.gateway, { ...BODY, limit: 2 });
  await talk(desk, 'newcomer');
  const second = await list(other, { ...BODY, limit: 2, cursor: first.nextCursor });
  const third = await list(desk.gateway, { ...BODY, limit: 2, cursor: second.nextCursor });

  const pages = [first, second, third].map(({ threads }) => threads.map(({ id }) => id));
  assert.deepEqual(pages, [['a', 'd'], ['b', 'e'], ['c']]);
  assert.equal(third.nextCursor, null);
});

test('threads that start at the same moment are each on exactly one page', async (t) => {
  const { gateway, model } = await startDesk(t);
  const ids = Array.from({ length: 30 }, (_, index) => `burst-${index}`);
  const runs = ids.map((id) => new Client(gateway, id).say('Hi'));
  const completions = await Promise.all(ids.map(() => model.next()));
  for (const completion of completions) completion.text('Hello').finish();
  await Promise.all(runs.map((run) => run.endsIn('success')));
  await eventually('all to be listed', async () => {
    return (await listedIds(gateway, { limit: ids.length })).length === ids.length;
  });

  const paged = [];
  let page = { nextCursor: '' };
  while (page.nextCursor !== null && paged.length <= ids.length) {
    page = await list(gateway, { limit: 1, cursor: page.nextCursor });
    paged.push(...page.threads.map(({ id }) => id));
  }

  assert.deepEqual(paged.sort(), ids.sort());
});

test("agentId keeps one agent's threads, and pages skip the others", async (t) => {
  const desk = await startDesk(t, ({ model, tools }) => {
    const agent = deskAgent(model.url, tools.url);
    return { config: { agents: { default: agent, billing: agent } } };
  });
  const { gateway } = desk;
  const agents = { b1: 'billing', d1: 'default', d2: 'default', b2: 'billing', d3: 'default' };
  for (const [threadId, agentId] of Object.entries(agents)) await talk(desk, threadId, { agentId });

  const first = await list(gateway, { agentId: 'billing', limit: 1 });
  const rest = await listedIds(gateway, { agentId: 'billing', limit: 1, cursor: first.nextCursor });

  assert.deepEqual(first.threads.map(({ id, agentId }) => [id, agentId]), [['b2', 'billing']]);
  assert.deepEqual(rest, ['b1']);
  assert.deepEqual(await listedIds(gateway, BODY), ['d3', 'd2', 'd1']);
  assert.deepEqual(await listedIds(gateway), ['d3', 'b2', 'd2', 'd1', 'b1']);
});

test('a name that was given comes back exactly, and outlasts later turns', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const name = 'Order "7" \\ ünïcödé 🙂\n';
  await talk(desk, THREAD);

  const row = await patch(other, THREAD, { name });

  assert.deepEqual([row.id, row.name, row.archived], [THREAD, name, false]);
  assert.deepEqual((await list(desk.gateway)).threads, [row]);
  assert.equal((await talk(desk, THREAD)).name, name);
});

test('an archived thread is listed only on request, stays readable and can return', async (t) => {
  const desk = await startDesk(t);
  const { gateway } = desk;
  await talk(desk, THREAD);
  await talk(desk, 'other');

  const row = await archive(gateway, THREAD);

  assert.deepEqual([row.id, row.name, row.archived], [THREAD, 'Hi', true]);
  assert.deepEqual(await listedIds(gateway), ['other']);
  const { threads } = await list(gateway, { includeArchived: true });
  assert.deepEqual(threads.find(({ id }) => id === THREAD), row);
  assert.equal((await gateway.messages(THREAD)).length, 2);

  assert.equal((await patch(gateway, THREAD, { name: 'Old' })).archived, true);
  const restored = await patch(gateway, THREAD, { archived: false });
  assert.deepEqual([restored.name, restored.archived], ['Old', false]);
  assert.deepEqual((await listedIds(gateway)).sort(), ['other', THREAD]);
});

test('a running thread is listed, and renaming or archiving it spares the turn', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);
  await eventually('it to be listed', async () => (await listedIds(other)).includes(THREAD));

  await patch(other, THREAD, { name: 'Busy' });
  await archive(other, THREAD);
  completion.text('lo').finish();
  await run.endsIn('success');

  const { threads } = await list(other, { includeArchived: true });
  assert.deepEqual(threads.map(({ name, archived }) => [name, archived]), [['Busy', true]]);
  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hello']);
});

test('an unknown thread cannot be renamed or archived, and deleting it succeeds', async (t) => {
  const { gateway, redis } = await startDesk(t);

  const renamed = await gateway.request('PATCH', threadPath(THREAD), { name: 'New' });
  const archived = await gateway.post(threadPath(THREAD, '/archive'), BODY);

  assertError(renamed, 404, 'unknown_thread');
  assertError(archived, 404, 'unknown_thread');
  assert.deepEqual(await remove(gateway, THREAD), {});
  await redis.assertEmpty();
});

test('deleting threads leaves no key, and spares the others meanwhile', async (t) => {
  const desk = await startDesk(t);
  const { gateway, redis } = desk;
  await talk(desk, THREAD);
  await patch(gateway, THREAD, { name: 'Private' });
  await archive(gateway, THREAD);
  await talk(desk, 'other');

  assert.deepEqual(await remove(gateway, THREAD), {});

  assert.deepEqual(await listedIds(gateway, { includeArchived: true }), ['other']);
  assert.deepEqual(await gateway.messages(THREAD), []);
  assert.equal((await gateway.messages('other')).length, 2);
  assert.equal((await gateway.request('DELETE', threadPath('other'))).status, 200);
  await redis.assertEmpty();
});

test('deleting a running thread from another node stops its turn for good', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);
  await other.accept(THREAD, { type: 'message', content: 'Queued' });

  await remove(other, THREAD);

  await completion.closed();
  await run.ended();
  assert.deepEqual(await desk.gateway.messages(THREAD), []);
  await desk.gateway.stop();
  await desk.redis.assertEmpty();
});

test('an approval dies with its thread', async (t) => {
  const desk = await startDesk(t);
  const interrupt = await reachApproval(desk);

  await remove(desk.gateway, THREAD);
  const late = await desk.gateway.sendSignal(THREAD, { type: 'resume', ...approve(interrupt) });

  assertError(late, 409, 'unknown_interrupt');
  assert.equal(desk.tools.requests.length, 0);
  await desk.redis.assertEmpty();
});

test('a thread that is made again remembers nothing and reuses no idempotency key', async (t) => {
  const { gateway, model, tools } = await startDesk(t);
  const lookUp = async () => {
    const run = new Client(gateway, THREAD).say('Where is O-7?', { id: 'u1', runId: 'r1' });
    const { conversation } = await model.callTools(lookup('c1'));
    const { headers } = await tools.answer('lookup', 'shipped');
    await model.answer('It has shipped.');
    await run.endsIn('success');
    return { conversation, key: headers['idempotency-key'] };
  };
  const first = await lookUp();
  await patch(gateway, THREAD, { name: 'Old', archived: true });

  await remove(gateway, THREAD);
  const second = await lookUp();

  assert.deepEqual(second.conversation, ['user: Where is O-7?']);
  assert.notEqual(second.key, first.key);
  const row = await eventually('it to be listed', async () => (await list(gateway)).threads[0]);
  assert.equal(row.name, 'Where is O-7?');
});

test('odd ids can be listed, paged past, renamed, archived and deleted', async (t) => {
  const desk = await startDesk(t);
  const { gateway } = desk;
  const ids = ['a/b', 'a b+c&d=e#f', '100%', '{x}:*', '"\\\n', 'ü🙂', 'archive', 'é'.repeat(512)];
  await talk(desk, 'oldest');

  await checkEach(ids, async (id) => {
    await talk(desk, id);
    const { nextCursor } = await list(gateway, { limit: 1 });
    assert.deepEqual(await listedIds(gateway, { cursor: nextCursor }), ['oldest']);
    assert.equal((await patch(gateway, id, { name: 'Odd' })).id, id);
    assert.equal((await archive(gateway, id)).id, id);
    await remove(gateway, id);
  });

  await remove(gateway, 'oldest');
  await desk.redis.assertEmpty();
});

test('a bad query or change is refused by name, and changes nothing', async (t) => {
  const desk = await startDesk(t);
  const { gateway } = desk;
  await talk(desk, THREAD);

  for (const query of ['limit=many', 'limit=-1', 'cursor=nonsense']) {
    const field = new RegExp(query.split('=')[0]);
    assertError(await gateway.get(`/threads?${query}`), 400, 'invalid_request', field);
  }
  for (const [body, field] of [[{ name: 7 }, /name/], [{ name: 'New', archived: 1 }, /archived/]]) {
    const response = await gateway.request('PATCH', threadPath(THREAD), body);
    assertError(response, 400, 'invalid_request', field);
  }

  const [{ name, archived }] = (await list(gateway)).threads;
  assert.deepEqual([name, archived], ['Hi', false]);
});
