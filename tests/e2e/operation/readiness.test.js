// /readyz says whether a run could be stored, and if not, why.
import assert from 'node:assert/strict';

import { RULES } from '../support/acl.js';
import { AUTH, callersOf } from '../support/callers.js';
import { checkEach } from '../support/cases.js';
import { approve, Client } from '../support/client.js';
import { chat, deskAgent, reachApproval, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { assertError, startGateway, threadPath, writeConfig } from '../support/gateway.js';
import { startModel } from '../support/model-mock.js';
import { childrenOf, freePort } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { complete, SCRIPTED } from '../support/scripted.js';
import { append, followStream, readStream, SECRET, untilProcessor } from '../support/streams.js';
import { test } from '../support/test.js';
import { startTools } from '../support/tool-mock.js';
import { eventually } from '../support/wait.js';

async function untilCause(gateway, cause) {
  const response = await eventually(`/readyz to name ${cause}`, async () => {
    const answer = await gateway.get('/readyz');
    return cause.test(answer.body.error?.message) && answer;
  });
  assertError(response, 503, 'store_unavailable');
  await gateway.logged({ level: 'warning', message: `not ready: ${response.body.error.message}` });
}

test('a Redis that refuses runs makes a node unready, by name and while it lasts', async (t) => {
  const { gateway, redis } = await startDesk(t, SCRIPTED);
  const set = (...words) => ['CONFIG', 'SET', ...words];
  const rule = (...words) => ['ACL', 'SETUSER', 'default', ...words];
  const nobody = ['127.0.0.1', String(await freePort())];
  const faults = {
    full: [/OOM/, [set('maxmemory', '1')], [set('maxmemory', '0')]],
    'a replica': [/READONLY/, [['REPLICAOF', ...nobody]], [['REPLICAOF', 'NO', 'ONE']]],
    'too few replicas': [
      /NOREPLICAS/, [set('min-replicas-to-write', '1')], [set('min-replicas-to-write', '0')],
    ],
    'a failed snapshot': [
      /MISCONF/,
      [set('save', '3600 1'), set('rdb-key-save-delay', '60000000'), ['BGSAVE']],
      [set('save', '')],
      () => process.kill(childrenOf(redis.process.child.pid)[0].pid, 'SIGKILL'),
    ],
    evicting: [
      /maxmemory-policy/,
      [set('maxmemory', '1gb'), set('maxmemory-policy', 'allkeys-lru')],
      [set('maxmemory', '0')],
    ],
    'no keys': [/NOPERM.*key/, [rule('resetkeys', '~other:*')], [rule('allkeys')]],
    'no writes': [/NOPERM.*key/, [rule('resetkeys', '%R~*')], [rule('resetkeys', 'allkeys')]],
    'no channels': [/SUBSCRIBE agui:node:/, [rule('resetchannels')], [rule('allchannels')]],
    "no threads' channels": [
      /SUBSCRIBE agui:thread:/, [rule('resetchannels', '&agui:node:*')], [rule('allchannels')],
    ],
    'no scripts': [/NOPERM.*eval/, [rule('-@scripting')], [rule('+@all')]],
  };
  await complete(gateway, THREAD);

  await checkEach(faults, async ([cause, begin, end, then]) => {
    for (const command of begin) await redis.command(...command);
    then?.();
    await untilCause(gateway, cause);
    for (const command of end) await redis.command(...command);
    await gateway.untilReadiness(200);
    await complete(gateway, THREAD);
  });
});

test('asking writes nothing, and those who ask at once share a script', async (t) => {
  const { gateway, redis } = await startDesk(t);

  redis.process.signal('SIGSTOP');
  const asking = Array.from({ length: 50 }, () => gateway.get('/readyz'));
  await gateway.read('/healthz');
  redis.process.signal('SIGCONT');

  for (const { status } of await Promise.all(asking)) assert.equal(status, 200);
  const info = (await redis.command('INFO', 'ALL')).join();
  assert.ok(info.match(/cmdstat_evalsha:calls=(\d+)/)[1] < asking.length / 2);
  assert.match(info, /rdb_changes_since_last_save:0\b/);
});

test('a node starts on a full Redis, and threads can be read and deleted there', async (t) => {
  const { gateway, redis, startNode } = await startDesk(t, SCRIPTED);
  await complete(gateway, THREAD);
  await redis.command('CONFIG', 'SET', 'maxmemory', '1');

  const late = await startNode();

  await untilCause(late, /OOM/);
  assert.equal((await late.messages(THREAD)).length, 2);
  assert.equal((await late.request('DELETE', threadPath(THREAD))).status, 200);
  assert.deepEqual((await late.read('/threads')).threads, []);
});

async function startRestricted(t, config) {
  const redis = await startRedis(t, { password: 'for-the-default-user' });
  await redis.command('ACL', 'SETUSER', 'gateway', '>secret', ...RULES);
  const [model, tools] = [await startModel(t), await startTools(t)];
  const file = writeConfig(t, {
    redis: `redis://gateway:secret@127.0.0.1:${redis.port}/1`,
    agents: { default: deskAgent(model.url, tools.url) },
    ...config?.(tools),
  });
  return { redis, model, tools, startNode: () => startGateway(t, ['--config', file]) };
}

test("the manual's ACL rule is enough for threads, streams and processors", async (t) => {
  const { redis, model, tools, startNode } = await startRestricted(t, ({ url }) => ({
    auth: AUTH,
    retention: { threads: '1h' },
    streams: { secret: SECRET, urlPrefixes: [`${url}/`] },
  }));
  const [first, second] = [await startNode(), await startNode()];
  const { alice, operator } = callersOf(second);
  const desk = { model, client: new Client(callersOf(first).alice, THREAD) };
  await first.untilReadiness(200);

  const { run, completion } = await startAnswer(desk);
  const viewer = new Client(alice, THREAD).run();
  await viewer.shows('assistant: Hel');
  completion.text('lo');
  await viewer.shows('assistant: Hello');
  await first.kill();
  await run.broken();
  await model.answer('Hello again');
  await viewer.endsIn('success');
  desk.client = viewer.client;
  const resumed = desk.client.resume(approve(await reachApproval(desk)));
  await tools.answer('cancel', 'refunded');
  await model.answer('Cancelled.');
  await resumed.endsIn('success');
  for (let count = 0; count < 4; count++) await chat(desk, 'More', 'Yes');
  assert.equal((await alice.read('/threads')).threads.length, 1);
  assert.ok((await readStream(operator, threadPath(THREAD))).length > 0);
  assert.equal((await alice.request('DELETE', threadPath(THREAD))).status, 200);

  const follower = await followStream(t, operator, '/orders', { includeChildren: true });
  const payload = { slug: 'count', url: `${tools.url}/count` };
  const deployment = { type: 'processor-deployed', payload, idempotencyKey: 'once' };
  await append(operator, '/orders/O-7', deployment);
  await tools.answer('count', { state: 1 });
  await untilProcessor(operator, '/orders/O-7', 'count', ({ state }) => state === 1);
  await follower.until(1);
  assert.deepEqual((await operator.read('/api/paths/orders')).paths, ['/orders/O-7']);

  assert.deepEqual(await redis.command('ACL', 'LOG'), []);
});

test('a user that lacks any command of that rule makes a node unready', async (t) => {
  const { redis, startNode } = await startRestricted(t);
  const gateway = await startNode();
  // The first two are needed to connect, and the others only with replicas.
  const others = ['+ping', '+select', '+info', '+wait'];
  const needed = RULES.filter((word) => word[0] === '+' && !others.includes(word));

  await checkEach(Object.fromEntries(needed.map((word) => [word, word.slice(1)])), async (name) => {
    await redis.command('ACL', 'SETUSER', 'gateway', `-${name}`);
    const response = await gateway.get('/readyz');
    await redis.command('ACL', 'SETUSER', 'gateway', `+${name}`);
    assertError(response, 503, 'store_unavailable', new RegExp(`\\b${name}\\b|can't run`, 'i'));
  });
  await gateway.untilReadiness(200);
});
