// Erasing a user or a tenant leaves nothing of them, and all of everyone else.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

import { startCluster } from '../../chaos/support/cluster.js';
import { RULES } from '../support/acl.js';
import { untilArchived } from '../support/archiving.js';
import { startGuardedDesk, tokenOf } from '../support/callers.js';
import { Client } from '../support/client.js';
import { assertError, withoutTime } from '../support/gateway.js';
import { startScriptProxy } from '../support/script-proxy.js';
import { complete, park } from '../support/scripted.js';
import { range } from '../support/streams.js';
import { listIds, startTenants } from '../support/tenants.js';
import { test } from '../support/test.js';
import {
  fill, orderErasure, readEverything, readExport, startOffice, untilErased,
} from '../support/user-data.js';
import { eventually } from '../support/wait.js';

const ALL = { includeArchived: true };

async function archiveAll({ redis, startNode }) {
  const { gateway } = await startNode({ archiveAfter: '1ms' });
  await untilArchived(redis);
  await gateway.stop();
}

/** A tenant keeps what an erased user has used, in a row that names no user. */
const withoutTenantUsage = (text) => text.replace(/^acme\uFFFD\uFFFD.*$/gm, '');

async function assertOnlyTalliesLeft(redis) {
  const keys = await redis.keys();
  assert.deepEqual(keys.filter((key) => !/:turns:/.test(key)), []);
}

test('nothing of an erased user is left in Redis or in the archive', async (t) => {
  const office = await startOffice(t);
  const { agent, alice, folder, gateway, hook, operator, redis } = office;
  const zelda = gateway.as(tokenOf('zelda', { org: 'acme' }));
  await fill(alice, 'kept');
  const cold = await fill(zelda, 'frozen');
  await archiveAll(office);
  const warm = await fill(zelda, 'thawed');
  const running = new Client(zelda, 'thawed-remote', { path: '/agent/remote' }).say('thawed');
  const call = await agent.next();
  const [coldPhoto, warmPhoto] = [cold, warm].map(({ source }) => source.value.slice(100, 140));
  const before = await readEverything([redis], folder);
  for (const text of ['zelda', 'Look, frozen', coldPhoto]) assert.ok(before.archive.includes(text));
  for (const text of ['zelda', 'Look, thawed', warmPhoto]) assert.ok(before.redis.includes(text));
  const kept = (await readExport(alice, '/users/alice/export')).slice(1);

  const status = await orderErasure(zelda, '/users/zelda');

  await call.closed();
  await running.endsWithoutComparing('cancelled');
  (await hook.next()).respond(500, '');
  const retry = await hook.next();
  await eventually('the threads to go', async () => !(await listIds(zelda, ALL)).length);
  assert.equal((await operator.read(status)).status, 'erasing');
  assert.equal((await operator.read('/users/zelda/erasure?tenant=globex')).status, 'done');
  assert.equal(retry.body.threadId, call.body.threadId);
  retry.respond(204, '');
  await untilErased(zelda, status);

  const after = Object.values(await readEverything([redis], folder)).join();
  for (const text of ['zelda', 'frozen', 'thawed', coldPhoto, warmPhoto, 'remnants', 'erasures']) {
    assert.ok(!after.includes(text), `${text} is left.`);
  }
  assert.deepEqual((await readExport(alice, '/users/alice/export')).slice(1), kept);
  await gateway.logged({ event: 'erased', user: 'zelda', tenant: 'acme' });
  await complete(zelda, 'thawed-photo');
});

test("an erasure does not wait for the hook of another tenant's namesake", async (t) => {
  const { agent, alice, hook, namesake, operator } = await startOffice(t);
  await complete(alice, 'own');
  const run = new Client(namesake, 'theirs', { path: '/agent/remote' }).say('Hi');
  (await agent.begin()).finish();
  await run.endsIn('success');
  await namesake.request('DELETE', '/threads/theirs');
  const call = await hook.next();

  const theirs = await orderErasure(operator, '/users/alice?tenant=globex');
  await untilErased(alice, await orderErasure(alice, '/users/alice'));

  assert.equal((await operator.read(theirs)).status, 'erasing');
  call.respond(204, '');
  await untilErased(operator, theirs);
});

test('an erasure takes what its caller could list, and no one may ask for more', async (t) => {
  const callers = await startTenants(t);
  const { alice, bob, admin, otherAdmin, early, operator } = callers;
  const everyone = ['admin', 'alice', 'bob', 'early', 'namesake'];
  const populate = () => Promise.all(everyone.map((name) => complete(callers[name], name)));
  await populate();

  for (const [caller, path] of [
    [alice, '/users/bob'], [alice, '/users/alice?tenant=globex'], [alice, '/tenants/acme'],
    [early, '/users/alice?tenant=acme'], [otherAdmin, '/tenants/acme'],
    [otherAdmin, '/users/bob?tenant=acme'],
  ]) {
    assertError(await caller.request('DELETE', path), 403, 'forbidden');
    for (const rest of ['/export', '/erasure']) {
      assertError(await caller.get(path.replace(/\?|$/, `${rest}$&`)), 403, 'forbidden');
    }
  }
  for (const query of ['tenant=', 'tenat=acme']) {
    assertError(await operator.request('DELETE', `/users/alice?${query}`), 400, 'invalid_request');
  }
  const inBody = await operator.request('DELETE', '/users/alice', { tenant: 'acme' },
    { 'content-length': 17 });
  assertError(inBody, 400, 'invalid_request', /^tenant/);

  for (const [caller, path, gone] of [
    [alice, '/users/alice', ['alice', 'early']],
    [early, '/users/alice', ['early']],
    [bob, '/users/bob?tenant=acme', ['bob']],
    [admin, '/users/alice', ['alice']],
    [otherAdmin, '/users/bob', []],
    [operator, '/tenants/acme', ['admin', 'alice', 'bob']],
    [operator, '/users/alice?tenant=globex', ['namesake']],
    [operator, '/users/alice', ['alice', 'early', 'namesake']],
    [operator, '/users/acme', []],
    [operator, '/tenants/globex', ['namesake']],
  ]) {
    const lines = await readExport(caller, path.replace(/\?|$/, '/export$&'));
    assert.deepEqual(lines.flatMap(({ thread }) => thread?.id ?? []).sort(), gone, path);
    await untilErased(caller, await orderErasure(caller, path));
    const left = everyone.filter((id) => !gone.includes(id));
    assert.deepEqual((await listIds(operator)).sort(), left, path);
    await populate();
  }
});

test('the ids of users and tenants are only text', async (t) => {
  const { gateway, operator, redis } = await startTenants(t);
  const [user, org] = ['auth0|é/{1} %FC', 'a:b "c" *'];
  await complete(gateway.as(tokenOf(user, { org })), 'odd');
  await complete(gateway.as(tokenOf('other', { org })), 'other');
  const [users, tenants] = [`/users/${encodeURIComponent(user)}`, encodeURIComponent(org)];

  await untilErased(operator, await orderErasure(operator, `${users}?tenant=${tenants}`));
  assert.deepEqual(await listIds(operator, { tenant: org }), ['other']);
  await untilErased(operator, await orderErasure(operator, `/tenants/${tenants}`));

  await assertOnlyTalliesLeft(redis);
});

test('another node finishes the erasure of one that is killed in the middle', async (t) => {
  const { alice, folder, gateway, redis, startNode } = await startOffice(t);
  await Promise.all(range(0, 40).map((number) => complete(alice, `secret-${number}`, 'secret')));
  await fill(alice, 'secret');
  await archiveAll({ redis, startNode });
  await gateway.stop();
  let deletedCount = 0;
  const proxy = await startScriptProxy(t, redis, async (_, run) => {
    const reply = await run();
    deletedCount += reply.includes('deleted');
    return deletedCount < 10 ? reply : proxy.cut();
  });
  const victim = await startNode({ url: proxy.url });

  const status = await orderErasure(victim.operator, '/tenants/acme');
  await eventually('the cut', () => proxy.isCut);
  await victim.gateway.kill();
  assert.ok(Number(await redis.command('ZCARD', 'agui:list')) >= 34);
  await untilErased((await startNode()).admin, status);

  assert.doesNotMatch(Object.values(await readEverything([redis], folder)).join(), /secret|acme/);
});

test("a full Redis, a damaged thread and a lost one do not stop the manual's user", async (t) => {
  const office = await startOffice(t);
  const { alice, folder, gateway, redis, startNode } = office;
  await complete(alice, 'damaged');
  await archiveAll(office);
  await complete(alice, 'lost');
  await complete(alice, 'whole');
  await gateway.stop();
  const segment = readdirSync(folder, { recursive: true }).find((path) => /segment/.test(path));
  rmSync(join(folder, segment));
  await redis.command('DEL', ...(await redis.command('KEYS', 'agui:{*}:*:lost')));
  await redis.command('ACL', 'SETUSER', 'gateway', '>secret', ...RULES);
  const { operator } = await startNode({ url: `redis://gateway:secret@127.0.0.1:${redis.port}` });
  assert.deepEqual(await listIds(operator, { q: 'hi' }), ['whole', 'lost', 'damaged']);
  const [lost, damaged, end] = (await readExport(operator, '/users/alice/export')).slice(-3);
  assert.deepEqual([lost.threadId, lost.code], ['lost', 'unknown_thread']);
  assert.deepEqual([damaged.threadId, damaged.code], ['damaged', 'thread_unreadable']);
  assert.deepEqual(end, { type: 'end', threadCount: 1, errorCount: 2 });
  await redis.command('CONFIG', 'SET', 'maxmemory', '1');

  await untilErased(operator, await orderErasure(operator, '/users/alice'));

  assert.deepEqual(await redis.command('ACL', 'LOG'), []);
  await redis.command('CONFIG', 'SET', 'maxmemory', '0');
  const left = Object.values(await readEverything([redis], folder)).join();
  assert.doesNotMatch(withoutTenantUsage(left), /alice|acme|damaged|lost|whole|manifest/);
});

test('what format 1 stored is exported and erased before it has been converted', async (t) => {
  const dump = JSON.parse(readFileSync(new URL('../formats/format-1.json', import.meta.url)));
  const { alice, redis } = await startGuardedDesk(t, { redis: { keys: dump.keys } });

  const lines = await readExport(alice, '/users/alice/export');
  await untilErased(alice, await orderErasure(alice, '/users/alice'));

  for (const [id, { messages }] of Object.entries(dump.threads)) {
    const exported = lines.filter(({ type, threadId }) => type === 'message' && threadId === id);
    assert.deepEqual(exported.map(({ message }) => withoutTime(message)), messages);
  }
  await assertOnlyTalliesLeft(redis);
});

test('two nodes may work on one erasure, and either may stop in the middle', async (t) => {
  const { alice, folder, gateway, redis, startNode } = await startOffice(t);
  const [second, third] = [await startNode(), await startNode()];
  await Promise.all(range(0, 50).map((number) => park(alice, `secret-${number}`)));

  const statuses = await Promise.all([
    orderErasure(alice, '/users/alice'), orderErasure(second.operator, '/tenants/acme'),
  ]);
  await gateway.stop();

  for (const status of statuses) await untilErased(third.operator, status);
  assert.doesNotMatch((await readEverything([redis], folder)).redis, /secret|alice|acme/);
});

test("a tenant's name leaves a row of usage that a user's erasure moves meanwhile", async (t) => {
  const { alice, folder, operator, redis, startNode } = await startOffice(t);
  await complete(alice, 'secret');
  let userErasure;
  const proxy = await startScriptProxy(t, redis, async ([, key], run) => {
    if (/:usage:/.test(key)) {
      userErasure ??= untilErased(operator, await orderErasure(alice, '/users/alice'));
      await userErasure;
    }
    return run();
  });
  const slow = await startNode({ url: proxy.url });

  await untilErased(operator, await orderErasure(slow.operator, '/tenants/acme'));

  assert.ok(userErasure);
  assert.doesNotMatch((await readEverything([redis], folder)).redis, /alice|acme/);
});

test('a cluster searches, exports and erases across its shards', async (t) => {
  const cluster = await startCluster(t);
  const { alice, namesake, operator, folder } = await startOffice(t, { redis: cluster });
  await Promise.all(range(0, 30).map((number) => complete(alice, `secret-${number}`, 'secret')));
  await fill(alice, 'secret');
  await fill(namesake, 'kept');
  const found = await listIds(operator, { q: 'SECRET', tenant: 'acme', limit: 7 });
  assert.deepEqual([found.length, found], [33, await listIds(alice)]);
  assert.equal((await readExport(operator, '/tenants/acme/export')).at(-1).threadCount, 36);

  await untilErased(operator, await orderErasure(operator, '/users/alice?tenant=acme'));

  const { redis } = await readEverything(cluster.nodes, folder);
  assert.doesNotMatch(withoutTenantUsage(redis), /secret|acme/);
  assert.equal((await listIds(namesake, ALL)).length, 4);
});
