// Whose threads the list has, their metadata, and the filters.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

import { untilArchived } from '../support/archiving.js';
import { startGuardedDesk } from '../support/callers.js';
import { Client } from '../support/client.js';
import { chat, NO_RETRY, reachApproval, startAnswer, startDesk } from '../support/desk.js';
import { assertError, threadPath } from '../support/gateway.js';
import { complete, park } from '../support/scripted.js';
import { listIds, startTenants, tenantCallersOf } from '../support/tenants.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const patch = (caller, id, body) => caller.request('PATCH', threadPath(id), body);

async function describe(caller, id, body) {
  const response = await patch(caller, id, body);
  assert.equal(response.status, 200, response.text);
  return response.body;
}

test('each caller lists only what is open to them, and may not ask for more', async (t) => {
  const { alice, bob, admin, namesake, otherAdmin, early, operator } = await startTenants(t);
  await park(early, 'early');
  await complete(alice, 'alice');
  await park(bob, 'bob');
  await park(namesake, 'namesake');
  await park(operator, 'nobody');

  for (const [caller, query, ids] of [
    [alice, {}, ['alice', 'early']],
    [alice, { owner: 'alice', tenant: 'acme' }, ['alice']],
    [alice, { status: 'waiting' }, ['early']],
    [namesake, {}, ['namesake', 'early']],
    [early, {}, ['early']],
    [admin, {}, ['bob', 'alice']],
    [admin, { owner: 'alice' }, ['alice']],
    [admin, { status: 'waiting' }, ['bob']],
    [otherAdmin, { tenant: 'globex', status: 'waiting' }, ['namesake']],
    [operator, { owner: 'alice' }, ['namesake', 'alice', 'early']],
    [operator, { tenant: 'acme' }, ['bob', 'alice']],
    [operator, { status: 'waiting' }, ['nobody', 'namesake', 'bob', 'early']],
  ]) {
    assert.deepEqual(await listIds(caller, { ...query, limit: 1 }), ids, JSON.stringify(query));
  }
  for (const [caller, query] of [
    [alice, 'owner=bob'], [alice, 'tenant=globex'], [early, 'tenant=acme'],
    [admin, 'tenant=globex'],
  ]) {
    assertError(await caller.get(`/threads?${query}`), 403, 'forbidden', /^(owner|tenant): /);
  }
  assertError(await operator.get('/threads?tenant='), 400, 'invalid_request', /^tenant: /);
});

test('metadata changes member by member, within its bounds', async (t) => {
  const { alice, redis } = await startTenants(t);
  await complete(alice, 't1');
  const first = { plan: 'gold', seats: 3, updatedAt: 'never', address: { city: 'Köln' } };
  assert.deepEqual((await describe(alice, 't1', { metadata: first })).metadata, first);

  const row = await describe(alice, 't1', { metadata: { plan: null, address: { zip: 1 } } });

  const metadata = { seats: 3, updatedAt: 'never', address: { zip: 1 } };
  assert.deepEqual([row.metadata, (await alice.thread('t1')).metadata], [metadata, metadata]);
  assert.deepEqual((await alice.read('/threads')).threads, [row]);

  const recordCount = (await redis.journal('t1')).length;
  await describe(alice, 't1', { metadata: { seats: 3, absent: null } });
  const wide = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`k${index}`, 1]));
  for (const [bad, cause] of [[wide, /32 members/], [{ a: 'x'.repeat(4090) }, /4096 bytes/],
    [['a'], /object/], ['{}', /object/]]) {
    const response = await patch(alice, 't1', { metadata: bad });
    assertError(response, 400, 'invalid_request', new RegExp(`^metadata: .*${cause.source}`));
  }
  assert.equal((await redis.journal('t1')).length, recordCount);

  const none = { seats: null, updatedAt: null, address: null };
  assert.ok(!('metadata' in (await describe(alice, 't1', { metadata: none }))));
});

test('a thread in the archive keeps its tenant and its metadata', async (t) => {
  const config = { archive: { url: t.directory(), after: '1ms' } };
  const { alice, redis, startNode } = await startTenants(t, { config });
  await complete(alice, 't1');
  await describe(alice, 't1', { metadata: { plan: 'gold' } });
  await untilArchived(redis);

  const { admin, namesake } = tenantCallersOf(await startNode());

  assert.deepEqual((await admin.thread('t1')).metadata, { plan: 'gold' });
  assertError(await namesake.get(threadPath('t1')), 403, 'forbidden');
});

test('a thread moves from status to status, and leaves no index entry behind', async (t) => {
  const { gateway, model, redis } = await startDesk(t, { model: { retry: NO_RETRY } });
  const on = (threadId) => ({ client: new Client(gateway, threadId), model });
  const byStatus = () => Promise.all(['waiting', 'running', 'idle', 'failed'].map((status) => {
    return listIds(gateway, { status });
  }));
  await reachApproval(on('asks'));
  const failing = on('fails');
  const run = failing.client.say('Hi');
  (await model.next()).fail(400);
  await run.endsIn('error');
  const { completion } = await startAnswer(on('works'));
  assert.deepEqual(await byStatus(), [['asks'], ['works'], ['fails'], ['fails']]);

  completion.finish();
  await gateway.untilStatus('works', 'idle');
  await chat(failing, 'Again', 'Yes');
  await gateway.accept('asks', { type: 'stop' });
  await gateway.post(threadPath('works', '/archive'), {});

  assert.deepEqual(await byStatus(), [[], [], ['asks', 'fails'], []]);
  assert.deepEqual(await listIds(gateway, { status: 'idle', includeArchived: true }),
    ['asks', 'fails', 'works']);
  for (const id of ['asks', 'fails', 'works']) await gateway.request('DELETE', threadPath(id));
  await redis.assertEmpty();
});

test('a search finds the starts of words, in any case, order and script', async (t) => {
  const { alice } = await startTenants(t);
  const names = {
    refund: 'Refund for order O-7, "urgently"',
    german: 'ÄRGER mit der Rückerstattung',
    greek: 'Ο λογαριασμός İstanbul',
    chinese: '我想退款。订单7',
    odd: 'nul\0byte \ud83d 🙂 back\\slash @inbox',
  };
  for (const [id, name] of Object.entries(names)) {
    await complete(alice, id);
    await describe(alice, id, { name });
  }

  for (const [q, ids] of [
    ['ORDER refund', ['refund']], ['  urg ', ['refund']], ['o-7', ['refund']], ['fund', []],
    ['refund ärger', []], ['ärger', ['german']], ['RÜCKERSTATTUNG', ['german']],
    ['rückerstattet', []], ['ΛΟΓΑΡΙΑΣΜΌΣ istanbul', ['greek']], ['退款', ['chinese']],
    ['7', ['chinese', 'refund']], ['🙂 byte slash inbox', ['odd']], ['hi', []],
    ['ru\u0308ck', ['german']], ['ＯＲＤＥＲ', ['refund']],
    [' ', Object.keys(names).reverse()],
  ]) {
    assert.deepEqual(await listIds(alice, { q, limit: 1 }), ids, q);
  }
  for (const bytes of ['%FF', '%ED%A0%80', '%F7%BF%BF%BF']) {
    assert.equal((await alice.get(`/threads?q=nothing${bytes}`)).body.threads?.length ?? 0, 0);
  }
  assertError(await alice.get('/threads?q=*'), 400, 'invalid_request', /^q: /);
  assertError(await alice.get('/threads?metadata=a'), 400, 'invalid_request', /metadata\.\*/);
});

/** Adds threads that are newer than all others, named "Hi", of another user in the same tenant. */
function addCrowd(redis, count) {
  return redis.command('EVAL', `
    for number = 1, ARGV[1] do
      local epoch, time = string.format('%020d', number), '2999-01-01T00:00:00.000Z'
      redis.call('HSET', 'agui:rows', epoch, '["@tenant:acme whi","' .. time .. '","c' .. number ..
        '","default","Hi","eve","' .. time .. '",{"tenant":"acme"}]')
      for _, list in ipairs({'list', 'list:eve', 'tenant:acme'}) do
        redis.call('ZADD', 'agui:' .. list, 0, time .. '_' .. epoch)
      end
      redis.call('ZADD', 'agui:terms', 0, 'whi ' .. epoch)
    end`, '0', String(count));
}

async function countSentBytes(redis, work) {
  const read = async () => Number(/total_net_output_bytes:(\d+)/.exec(
    (await redis.command('INFO', 'stats')).join('\n'))[1]);
  const before = await read();
  await work();
  return (await read()) - before;
}

test('filters combine, and read their own few threads and not the 20,000 others', async (t) => {
  const { alice, bob, admin, namesake, operator, redis } = await startTenants(t);
  for (const [caller, id, name, metadata] of [
    [alice, 'a1', 'Hi, a refund', { plan: 'gold', seats: 3, 'a b&c': 'x=y' }],
    [alice, 'a2', 'Invoice', { plan: 'gold', trial: true, note: '' }],
    [bob, 'b1', 'Refund', { plan: 'Gold', seats: '3' }],
    [namesake, 'n1', 'Refunds', { plan: 'gold' }],
  ]) {
    await complete(caller, id);
    await describe(caller, id, { name, metadata });
  }
  await park(bob, 'b1');
  await addCrowd(redis, 20_000);

  for (const [caller, query, ids] of [
    [operator, { q: 'refund' }, ['b1', 'n1', 'a1']],
    [operator, { q: 'hi refund' }, ['a1']],
    [operator, { q: 'hi', owner: 'alice' }, ['a1']],
    [operator, { tenant: 'globex' }, ['n1']],
    [operator, { tenant: 'acme', owner: 'alice', status: 'idle' }, ['a2', 'a1']],
    [operator, { 'metadata.plan': 'gold' }, ['n1', 'a2', 'a1']],
    [operator, { 'metadata.seats': 3 }, ['b1', 'a1']],
    [operator, { 'metadata.trial': true, 'metadata.note': '' }, ['a2']],
    [operator, { 'metadata.a b&c': 'x=y' }, ['a1']],
    [operator, { 'metadata.plan': 'silver' }, []],
    [operator, { status: 'failed' }, []],
    [operator, { status: 'running' }, []],
    [admin, { status: 'waiting' }, ['b1']],
    [admin, { q: 'refund', 'metadata.plan': 'gold', status: 'idle' }, ['a1']],
    [bob, { 'metadata.plan': 'gold' }, []],
  ]) {
    const label = JSON.stringify(query);
    const sentBytes = await countSentBytes(redis, async () => {
      const page = await caller.read(`/threads?${new URLSearchParams(query)}`);
      assert.deepEqual([page.threads.map(({ id }) => id), page.nextCursor], [ids, null], label);
    });
    assert.ok(sentBytes < 10_000, `Redis sent ${sentBytes} bytes for ${label}.`);
    assert.deepEqual(await listIds(caller, { ...query, limit: 1 }), ids, label);
  }
  const common = await countSentBytes(redis, async () => {
    assert.equal((await admin.read('/threads?q=hi')).threads.length, 100);
  });
  assert.ok(common < 40_000, `Redis sent ${common} bytes for 100 rows.`);
});

test("a turn rewrites no entry of a thread's name or metadata", async (t) => {
  const { alice, redis } = await startTenants(t);
  await complete(alice, 't1');
  const metadata = { plan: 'gold', seats: 3 };
  await describe(alice, 't1', { name: 'Where is my order?', metadata });
  const readTerms = async () => {
    const blocks = await redis.command('ZRANGE', 'agui:terms', '0', '-1');
    return blocks.flatMap((block) => block.split('\n'));
  };
  assert.equal((await readTerms()).length, 6);
  await redis.command('DEL', 'agui:terms');

  await complete(alice, 't1');
  assert.deepEqual(await redis.command('KEYS', 'agui:terms'), []);

  await describe(alice, 't1', { name: 'Where is my parcel?' });
  assert.match((await readTerms()).join(), /^wparcel \w+$/);
});

test('threads of format 1 are found by the filters, and lose no entry of the list', async (t) => {
  const file = new URL('../formats/indexes/format-1.json', import.meta.url);
  const dump = JSON.parse(readFileSync(file));
  const [, journal] = Object.entries(dump.keys).find(([key]) => key.endsWith(':journal:t3'));
  const records = journal.contents.map(([, { record }]) => record);
  const ending = records.find(({ type }) => type === 'gateway.turn_ended');
  ending.payload = { outcome: 'failed', code: 'model_error', message: 'No.' };
  const { alice, operator, redis } = await startGuardedDesk(t, { redis: { keys: dump.keys } });
  const check = async () => {
    assert.deepEqual(await listIds(operator, { q: 'cancel', owner: 'bob' }), ['parked']);
    assert.deepEqual(await listIds(operator, { q: 'o-7', status: 'waiting' }), dump.reads.waiting);
    assert.deepEqual(await listIds(alice), dump.reads.alice);
  };
  await addCrowd(redis, 100);

  await check();
  await eventually('all to be converted', async () => {
    return !(await redis.command('ZRANGEBYLEX', 'agui:terms', '[?', '(@')).length;
  });
  await check();
  assert.deepEqual(await listIds(operator, { status: 'failed' }), ['t3']);
  await describe(operator, 't1', { metadata: { old: true } });
  assert.deepEqual(await listIds(operator, { 'metadata.old': true }), ['t1']);
});

test('messages have the times of their records, which no model or client is sent', async (t) => {
  const desk = await startDesk(t);
  const { client, gateway, model, redis } = desk;
  const read = async (node) => (await node.read(threadPath(client.threadId, '/messages'))).messages;
  await chat(desk, 'Hi', 'Hello');
  const dated = await read(gateway);
  const records = await redis.journal(client.threadId);
  const timeOf = (name) => records.find(({ type }) => type === `gateway.${name}`).createdAt;
  assert.deepEqual(dated.map(({ createdAt }) => createdAt),
    [timeOf('messages_queued'), timeOf('model_finished')]);

  // A client may post them back as it got them.
  const messages = [...dated, { id: 'next', role: 'user', content: 'More' }];
  const response = gateway.post('/', { threadId: client.threadId, runId: 'again', messages });
  const request = await model.answer('Yes');

  assert.deepEqual(request.conversation, ['user: Hi', 'assistant: Hello', 'user: More']);
  assert.doesNotMatch(request.rawBody + (await response).text, /createdAt/);
  assert.deepEqual((await read(await desk.startNode())).slice(0, 2), dated);
});
