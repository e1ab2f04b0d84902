// Three primaries whose slots move and which fail.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as pause } from 'node:timers/promises';

import { readIndexes } from '../e2e/formats/indexes.js';
import { CLUSTER_RULES, RULES } from '../e2e/support/acl.js';
import { untilCounted } from '../e2e/support/activity.js';
import { AUTH, callersOf } from '../e2e/support/callers.js';
import { Client } from '../e2e/support/client.js';
import { cancel, chat, reachApproval, startAnswer, THREAD } from '../e2e/support/desk.js';
import { assertError, threadPath } from '../e2e/support/gateway.js';
import { neighbours } from '../e2e/support/partition.js';
import { ask } from '../e2e/support/scripted.js';
import { USAGE } from '../e2e/support/team.js';
import { membersOf, TENANT_AUTH } from '../e2e/support/tenant-desk.js';
import { test } from '../e2e/support/test.js';
import { eventually } from '../e2e/support/wait.js';
import { check } from './support/checker.js';
import { startCluster } from './support/cluster.js';
import { assertWaitsForReplica, startDeskOn } from './support/desk.js';
import { chooseSeed } from './support/random.js';
import {
  countOf, losePrimary, PASSWORD, readFields, untilReplicating,
} from './support/replication.js';
import { LEASE_MS } from './support/takeover.js';
import { startWorkload } from './support/workload.js';

const USER_COUNT = 24;
const SLOT_REST_MS = 40; // in which the commands that were turned away are sent again

async function listAll(gateway, limit) {
  const ids = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = await gateway.read(`/threads?${new URLSearchParams({ limit, cursor })}`);
    ids.push(...page.threads.map(({ id }) => id));
    cursor = page.nextCursor;
  }
  return ids;
}

/** PUBLISH would go over the bus to every node. */
async function assertNotificationsStayInTheirShard({ nodes }) {
  assert.ok((await countOf(nodes, 'cmdstat_spublish')) > 0);
  assert.ok((await countOf(nodes, 'cmdstat_ssubscribe')) > 0);
  const buses = await Promise.all(nodes.map((node) => readFields(node, 'CLUSTER', 'INFO')));
  const counters = buses.flatMap(Object.keys);
  assert.ok(counters.includes('cluster_stats_messages_publishshard_sent'));
  assert.deepEqual(counters.filter((name) => name.includes('_publish_')), []);
}

test('a reshard and a lost primary under load lose nothing that was acknowledged', async (t) => {
  const cluster = await startCluster(t, { hasReplicas: true });
  const settings = { seed: chooseSeed(), userCount: USER_COUNT, paceMs: 150 };
  const workload = await startWorkload(t, cluster, settings);
  await workload.untilMoreTurns(USER_COUNT);

  for (let count = 0; count < USER_COUNT / 2; count++) {
    const { threadId } = workload.conversations.findLast(({ isInTurn }) => isInTurn);
    const migration = await cluster.beginMigration(threadId);
    await migration.move(/:(journal|due)/);
    await migration.finish();
  }
  await cluster.untilAgreed();
  assert.ok((await countOf(cluster.nodes, 'errorstat_MOVED')) > 0, 'No node met a moved slot.');

  const [primary] = await cluster.primaries();
  const [replica] = await cluster.replicasOf(primary);
  await losePrimary(workload, primary, [replica], () => {
    return eventually('a failover', async () => (await cluster.primaries()).includes(replica));
  });
  await workload.untilMoreTurns(USER_COUNT);
  await primary.start();
  await untilReplicating(primary);

  await workload.untilMoreTurns(USER_COUNT);
  await check(workload);
  const threadIds = workload.conversations.map(({ threadId }) => threadId);
  assert.deepEqual((await listAll(workload.fleet.living[0], 20)).sort(), threadIds.sort());
  await assertNotificationsStayInTheirShard(cluster);
});

test('a turn waits out a slot that is half migrated for longer than a lease', async (t) => {
  const cluster = await startCluster(t);
  const user = ['ACL', 'SETUSER', 'gateway', `>${PASSWORD}`, ...RULES, ...CLUSTER_RULES];
  for (const node of cluster.nodes) await node.command(...user);
  const desk = await startDeskOn(t, cluster.url.replace('//:', '//gateway:'));
  await desk.gateway.untilReadiness(200);
  const { run, completion } = await startAnswer(desk);
  const viewer = new Client(desk.other, THREAD).run();
  await viewer.shows('assistant: Hel');
  const journal = await desk.other.read(threadPath(THREAD, '/journal'));

  const migration = await cluster.beginMigration(THREAD);
  await migration.move(/:(journal|list)/);
  // Tokens go on until the lease is next renewed.
  await eventually('TRYAGAIN', () => countOf(cluster.nodes, 'errorstat_TRYAGAIN'));
  await pause(LEASE_MS / 2);
  completion.text('lo');
  assert.deepEqual(await listAll(desk.other, 20), [THREAD]);
  assert.ok((await countOf([migration.source], 'errorstat_ASK')) > 0);
  assert.ok((await countOf([migration.target], 'cmdstat_asking')) > 0);
  await chat({ ...desk, client: new Client(desk.gateway, 'elsewhere') }, 'Hi', 'Hello');
  await pause(LEASE_MS);
  assert.equal(desk.client.outline.at(-1), 'assistant: Hel');

  await migration.finish();
  await Promise.all([run, viewer].map((each) => each.shows('assistant: Hello')));
  assert.deepEqual(await desk.other.read(threadPath(THREAD, '/journal')), journal);
  completion.text(' again').finish();
  await Promise.all([run, viewer].map((each) => each.endsIn('success')));
  assert.deepEqual(viewer.client.outline, ['user: Hi', 'assistant: Hello again']);
  assert.equal((await cluster.locate(THREAD)).primary, migration.target);
  for (const node of cluster.nodes) assert.deepEqual(await node.command('ACL', 'LOG'), []);
});

test('a slot that begins to move tears no write, and costs no holder its lease', async (t) => {
  const cluster = await startCluster(t);
  const desk = await startDeskOn(t, cluster.url, { auth: AUTH });
  const { alice, bob } = callersOf(desk.gateway);
  const [waiting, ...running] = neighbours(7);
  // With a thread that waits, every key that the scripts write exists.
  await reachApproval({ ...desk, client: new Client(bob, waiting) });
  const start = async (caller, threadId) => {
    await caller.accept(threadId, { type: 'message', content: 'Hi' });
    return (await desk.model.next()).text('Hel');
  };
  for (const threadId of running) await start(bob, threadId);
  const completion = await start(alice, THREAD);
  await pause(LEASE_MS); // after which the other node may take leases over

  const migration = await cluster.beginMigration(THREAD);
  completion.call(cancel('c1')).finish();
  await pause(1.5 * LEASE_MS);
  await migration.finish();

  await alice.untilStatus(THREAD, 'waiting');
  assert.deepEqual((await alice.read('/threads')).threads.map(({ id }) => id), [THREAD]);
  await pause(LEASE_MS / 3);
  assert.equal(desk.model.requests.length, running.length + 2);
});

test('the thread list spans the shards, and is refused while one is missing', async (t) => {
  const cluster = await startCluster(t);
  const desk = await startDeskOn(t, cluster.url);
  const ids = Array.from({ length: 12 }, (_, index) => `listed-${index}`);
  for (const id of ids) await chat({ ...desk, client: new Client(desk.gateway, id) }, 'Hi', 'Yes?');
  const homes = await Promise.all(ids.map(async (id) => (await cluster.locate(id)).primary));
  assert.equal(new Set(homes).size, 3);

  assert.deepEqual(await listAll(desk.other, 5), [...ids].reverse());
  const deletion = await desk.other.request('DELETE', threadPath(ids.pop()), {});
  assert.equal(deletion.status, 200, deletion.text);
  assert.deepEqual(await listAll(desk.gateway, 5), [...ids].reverse());

  await desk.other.untilReadiness(200);
  for (const home of new Set(homes)) {
    await home.command('CONFIG', 'SET', 'maxmemory', '1');
    assertError(await desk.other.get('/readyz'), 503, 'store_unavailable', /OOM/);
    await home.command('CONFIG', 'SET', 'maxmemory', '0');
  }

  await homes[0].kill();
  await desk.other.untilReadiness(503);
  assertError(await desk.other.get('/threads'), 503);
  assertError(await desk.other.get(threadPath(ids[0], '/messages')), 503);
  const client = new Client(desk.other, ids[homes.findIndex((home) => home !== homes[0])]);
  const request = await chat({ ...desk, client }, 'Still there?', 'Yes.');
  assert.deepEqual(request.conversation, ['user: Hi', 'assistant: Yes?', 'user: Still there?']);
});

test('usage, budgets and activity span the shards', async (t) => {
  const cluster = await startCluster(t);
  const budgets = { tenant: { month: { tokens: 10 } } };
  const config = { auth: TENANT_AUTH, budgets };
  const { gateway, model, other } = await startDeskOn(t, cluster.url, config);
  const tenants = [undefined, ...Array.from({ length: 8 }, (_, index) => `tenant-${index}`)];

  for (const tenant of tenants) {
    const asked = ask(membersOf(gateway).member('alice', tenant), `of-${tenant}`);
    await model.answer('Hello', USAGE);
    await asked;
  }

  const { member, operator } = membersOf(other);
  const { usage } = await operator.read('/usage?from=2020-01-01');
  assert.deepEqual(new Set(usage.map((row) => row.tenant)), new Set(tenants));
  for (const tenant of tenants) {
    const caller = member('alice', tenant);
    assert.equal((await caller.read('/usage?from=2020-01-01')).total.totalTokens, 11);
    if (tenant) assertError(await ask(caller, `of-${tenant}`), 429, 'budget_exceeded');
  }
  assert.equal((await untilCounted(operator, tenants.length)).completed, tenants.length);
});

test('the lists of format 1 are converted in every partition', async (t) => {
  const dump = new URL('../e2e/formats/indexes/format-1.json', import.meta.url);
  const { keys, reads } = JSON.parse(readFileSync(dump));
  const cluster = await startCluster(t);
  await cluster.restore(keys);

  const { gateway } = await startDeskOn(t, cluster.url, { auth: AUTH });

  assert.deepEqual(await readIndexes(gateway), reads);
  for (const node of cluster.nodes) {
    const left = await node.command('KEYS', '*');
    assert.deepEqual(left.filter((key) => /^agui:\{\d+\}:(threads|waiting|pruned)/.test(key)), []);
  }
});

test("signals and tools wait for the replica of their thread's shard", async (t) => {
  const cluster = await startCluster(t, { hasReplicas: true });
  const desk = await startDeskOn(t, cluster.url);
  await chat(desk, 'Hi', 'Hello');
  const { primary } = await cluster.locate(THREAD);
  const [replica] = await cluster.replicasOf(primary);

  await assertWaitsForReplica(desk, { primary, replica });
});

test('a slot that begins to move between a write and its wait fails no request', async (t) => {
  const cluster = await startCluster(t, { hasReplicas: true });
  const desk = await startDeskOn(t, cluster.url, { waitReplicas: 1 });
  await chat(desk, 'Hi', 'Hello');
  await desk.gateway.request('DELETE', threadPath(neighbours(1)[0])); // so only marks need EVAL
  const migration = await cluster.beginMigration(THREAD);
  const { slot, source, target } = migration;
  const statuses = new Set();
  let isOver = false;
  const deleters = neighbours(4).map(async (id) => {
    while (!isOver) statuses.add((await desk.gateway.request('DELETE', threadPath(id))).status);
  });

  await eventually('a mark to be redirected', async () => {
    await migration.begin();
    for (const node of [source, target]) await node.command('CLUSTER', 'SETSLOT', slot, 'STABLE');
    await pause(SLOT_REST_MS);
    return /rejected_calls=[1-9]/.test((await readFields(source, 'INFO', 'ALL')).cmdstat_eval);
  }).finally(() => (isOver = true));
  await Promise.all(deleters);

  assert.deepEqual([...statuses], [200]);
});
