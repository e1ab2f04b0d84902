// A plain stream is sealed and archived as a thread is, and reads the same wherever it lies.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';

import { untilArchived } from '../support/archiving.js';
import { assertError, startGateway, writeConfig } from '../support/gateway.js';
import { assertBelow, storedBytes } from '../support/long.js';
import { MockServer } from '../support/mock-server.js';
import { freePort } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { complete } from '../support/scripted.js';
import {
  append, followStream, isCaughtUp, offsetsOf, range, readStream, SECRET, untilProcessor,
} from '../support/streams.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const PATH = '/shop/a';
const FIRST = { type: 'paid', idempotencyKey: 'payment-1', payload: { cents: 700 } };
const AGENTS = { default: { model: { api: 'script', rules: [{ text: 'Noted.' }] } } };

const ticks = (count) => range(0, count).map(() => {
  return { type: 'tick', payload: randomBytes(100).toString('hex') };
});

async function startStore(t) {
  const [redis, folder] = [await startRedis(t), t.directory()];
  const startNode = (after, more) => {
    const storage = { archive: { url: folder, after }, limits: { segmentSize: '1KiB' } };
    const config = { redis: redis.url, agents: AGENTS, lease: '1s', ...storage, ...more };
    return startGateway(t, ['--config', writeConfig(t, config)]);
  };
  const listFiles = () => readdirSync(folder, { recursive: true });
  const untilSealed = () => eventually('the seal', async () => !(await redis.length('stream')));
  const archive = async () => {
    const archiver = await startNode('1ms');
    await untilArchived(redis);
    await eventually('the leases to end', async () => {
      return !(await redis.command('KEYS', '*:due')).length;
    });
    await archiver.stop();
  };
  return { redis, folder, startNode, listFiles, untilSealed, archive };
}

test('a stream is sealed while it is appended to, read and processed', async (t) => {
  const { redis, startNode } = await startStore(t);
  const service = await new MockServer('the processor').start(t);
  const processors = { sum: { url: service.url, path: PATH } };
  const config = { streams: { secret: SECRET }, processors };
  const nodes = [await startNode('1d', config), await startNode('1d', config)];
  const reader = await followStream(t, nodes[1], PATH);

  const writing = Promise.all(nodes.map(async (node) => {
    const own = [];
    while (own.length < 600) own.push(...(await append(node, PATH, ticks(20))));
    return own;
  }));
  const processed = [];
  while (processed.length < 1200) {
    const request = await service.next();
    processed.push(...request.body.events);
    request.respond(200, {});
  }
  const stored = (await writing).flat().sort((left, right) => left.offset - right.offset);

  assert.deepEqual(offsetsOf(stored), range(1, 1200));
  assert.deepEqual(processed, stored);
  assert.deepEqual(await reader.until(1200), stored);
  await eventually('most to be sealed', async () => (await redis.length('stream')) < 100);
  assert.deepEqual(await readStream(nodes[0], PATH), stored);
  assert.deepEqual(await readStream(nodes[0], PATH, { afterOffset: 700 }), stored.slice(700));
});

test('a cold stream reads the same, keeps its keys, goes on and is deleted', async (t) => {
  const { redis, startNode, listFiles, untilSealed, archive } = await startStore(t);
  const gateway = await startNode('1d');
  const stored = await append(gateway, PATH, [FIRST, ...ticks(500)]);
  await untilSealed();
  assert.deepEqual(await append(gateway, PATH, FIRST), stored[0]);
  stored.push(...(await append(gateway, PATH, ticks(2))));

  await archive();

  assertBelow(await storedBytes(redis), 1024);
  assert.deepEqual(await readStream(gateway, PATH), stored);
  const [next, repeated] = await append(gateway, PATH, [...ticks(1), FIRST]);
  assert.deepEqual([next.offset, repeated], [504, stored[0]]);
  await archive();
  assert.deepEqual(await readStream(gateway, PATH), [...stored, next]);

  assert.equal((await gateway.request('DELETE', `/api/streams${PATH}`)).status, 200);
  await eventually('its keys and files to go', async () => {
    return (await redis.command('KEYS', '*')).join() === 'agui:{0}:archive';
  });
  assert.doesNotMatch(listFiles().join(), /segment|manifest/);
});

for (const hasProcessor of [false, true]) {
  const name = hasProcessor ? 'a processed stream' : 'a stream';

  test(`${name} that never rests moves to the archive, again and again`, async (t) => {
    const { startNode, listFiles } = await startStore(t);
    const service = await new MockServer('the processor').start(t);
    const processors = { sum: { url: service.url, path: PATH } };
    const config = hasProcessor ? { streams: { secret: SECRET }, processors } : {};
    const gateway = await startNode('1s', config);
    const stored = [];
    const countMoves = () => listFiles().filter((file) => file.includes('manifest-')).length;

    await eventually('two moves', async () => {
      const [event] = await append(gateway, PATH, ticks(1));
      stored.push(event, ...(await append(gateway, PATH, ticks(1))));
      for (let offset = 0; hasProcessor && offset <= event.offset; ) {
        const request = await service.next();
        offset = request.body.events.at(-1).offset;
        request.respond(200, {});
      }
      return countMoves() >= 2;
    });

    assert.deepEqual(await readStream(gateway, PATH), stored);
  });
}

test('a reader of children finds cold threads and streams, and hears them go on', async (t) => {
  const { startNode, archive } = await startStore(t);
  const gateway = await startNode('1d');
  await complete(gateway, 't1');
  for (const number of range(1, 250)) await append(gateway, `/shop/${number}`, FIRST);
  const sorted = (events) => events.map((event) => JSON.stringify(event)).sort();
  const before = await readStream(gateway, '/', { includeChildren: true });
  assert.equal(new Set(before.map(({ streamPath }) => streamPath)).size, 251);

  await archive();

  const reader = await followStream(t, gateway, '/', { includeChildren: true });
  assert.deepEqual(sorted(await reader.until(before.length)), sorted(before));
  const note = await append(gateway, '/threads/t1', { type: 'note' });
  assert.deepEqual((await reader.until(before.length + 1))[before.length], note);
});

test('a stream whose segment is missing says so, and never reads as empty', async (t) => {
  const { folder, startNode, listFiles, archive } = await startStore(t);
  const gateway = await startNode('1d');
  await append(gateway, PATH, ticks(3));
  await archive();

  rmSync(join(folder, listFiles().find((name) => name.endsWith('segment-3'))));

  assertError(await gateway.get(`/api/streams${PATH}`), 500, 'thread_unreadable', /segment-3/);
  assert.equal((await gateway.request('DELETE', `/api/streams${PATH}`)).status, 200);
});

test('retention reaches a cold stream', async (t) => {
  const { startNode, listFiles, archive } = await startStore(t);
  const gateway = await startNode('1d');
  await append(gateway, PATH, ticks(3));
  await archive();

  await startNode('1d', { retention: { streams: '1ms' } });

  await eventually('its files to go', () => !/segment/.test(listFiles().join()));
  assert.deepEqual((await gateway.read('/api/paths')).paths, []);
});

test('a sealed stream leaves only its segments and its idempotency keys', async (t) => {
  const { redis, startNode, untilSealed } = await startStore(t);
  const gateway = await startNode('1d');
  for (const number of range(1, 5)) {
    const event = { type: 'tick', idempotencyKey: `k${number}`, payload: 'x'.repeat(600_000) };
    await append(gateway, PATH, event);
    await untilSealed();
  }

  const [meta] = await redis.threadKeys('streamMeta');
  assert.deepEqual(await redis.command('HGET', meta, 'marks'), ['5-0 ']);
  assert.deepEqual(await redis.threadKeys('streamIds'), []);
});

test('a processor whose events cannot be read says so, and holds up no other', async (t) => {
  const { folder, startNode, listFiles, archive } = await startStore(t);
  const service = await new MockServer('the processors').start(t);
  const streams = { secret: SECRET, urlPrefixes: [service.url] };
  const gateway = await startNode('1d', { streams });
  const deploy = (slug) => append(gateway, PATH, {
    type: 'processor-deployed',
    payload: { slug, url: `${service.url}/${slug}` },
  });
  await deploy('early');
  (await service.next()).respond(200, {});
  await untilProcessor(gateway, PATH, 'early', isCaughtUp);
  await archive();
  const segment = join(folder, listFiles().find((name) => name.endsWith('segment-1')));
  renameSync(segment, `${segment}.away`);

  await deploy('late');

  const slow = await service.next();
  const late = await untilProcessor(gateway, PATH, 'late', ({ failures }) => failures > 1);
  assert.match(late.error, /segment-1/);
  slow.respond(200, {});
  await untilProcessor(gateway, PATH, 'early', isCaughtUp);
  renameSync(`${segment}.away`, segment);
  assert.deepEqual(offsetsOf((await service.next()).body.events), [1, 2]);
});

test('a full Redis archives a stream whose processor is away', async (t) => {
  const { redis, startNode } = await startStore(t);
  const processors = { sum: { url: `http://127.0.0.1:${await freePort()}`, path: PATH } };
  const config = { streams: { secret: SECRET }, processors };
  const gateway = await startNode('1d', config);
  const stored = await append(gateway, PATH, ticks(3));
  await redis.command('CONFIG', 'SET', 'maxmemory', '1');
  await gateway.stop();

  const archiver = await startNode('1s', config);

  await eventually('the move', async () => !(await redis.threadKeys('stream')).length);
  assert.deepEqual(await readStream(archiver, PATH), stored);
});
