// Streams under contention and processors under crashes, on one Redis and on a cluster.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';

import { startGateway, writeConfig } from '../e2e/support/gateway.js';
import { MockServer } from '../e2e/support/mock-server.js';
import { freePort, Process } from '../e2e/support/process.js';
import { startRedis } from '../e2e/support/redis.js';
import {
  append, followStream, isCaughtUp, offsetsOf, range, readStream, SECRET, untilProcessor,
} from '../e2e/support/streams.js';
import { test } from '../e2e/support/test.js';
import { eventually } from '../e2e/support/wait.js';
import { startCluster } from './support/cluster.js';
import { chooseSeed, Random } from './support/random.js';

const COUNTER = fileURLToPath(new URL('support/counter.js', import.meta.url));
const KEY_COUNT = 40;
const KILL_COUNT = 10;
const SOURCES = ['/count/a', '/count/b', '/count/c/d', '/threads/counted'];

async function startNodes(t, redis, more) {
  const agents = { default: { model: { api: 'script', rules: [{ text: 'Noted.' }] } } };
  const config = writeConfig(t, { agents, redis: redis.url, ...more });
  const startNode = () => startGateway(t, ['--config', config]);
  return { nodes: [await startNode(), await startNode()], startNode };
}

async function contend(t, nodes, path) {
  const keys = range(0, KEY_COUNT).map((index) => `key-${index}`);
  const random = new Random(chooseSeed());
  const readers = new Map();
  const appender = async (index) => {
    const events = [];
    for (const idempotencyKey of random.shuffled(keys)) {
      const event = await append(nodes[index % 2], path, { type: 'tick', idempotencyKey });
      events.push(event);
      if (readers.has(event.offset)) continue;
      const query = { afterOffset: event.offset };
      readers.set(event.offset, followStream(t, nodes[event.offset % 2], path, query));
    }
    return events;
  };
  const answers = (await Promise.all(range(0, 6).map(appender))).flat();
  const last = await append(nodes[0], path, { type: 'last' });

  const log = await readStream(nodes[1], path, { beforeOffset: last.offset + 1 });
  assert.deepEqual(offsetsOf(log), range(1, last.offset));
  assert.deepEqual(log.flatMap((event) => event.idempotencyKey ?? []).sort(), keys.sort());
  for (const event of answers) assert.deepEqual(event, log[event.offset - 1]);
  for (const [offset, reader] of readers) {
    const count = last.offset - offset;
    assert.deepEqual((await (await reader).until(count)).slice(0, count), log.slice(offset));
  }
}

/** Appends to `path` until `isOver()`, repeating what fails. Resolves with the count. */
async function feed(nodes, path, random, isOver) {
  let count = 0;
  while (!isOver()) {
    const event = { type: 'tick', idempotencyKey: `tick-${++count}` };
    await eventually(`an append to ${path}`, async () => {
      const response = await random.pick(nodes).post(`/api/streams${path}`, event).catch(() => {});
      return response?.status === 200;
    });
    await random.pause(20, 120);
  }
  return count;
}

async function countThroughCrashes(t, redis) {
  const seed = chooseSeed();
  t.onFailure(() => `CHAOS_SEED=${seed}`);
  const random = new Random(seed);
  const port = await freePort();
  const startCounter = () => new Process(t, process.execPath, [COUNTER, port]);
  const counting = (path) => ({ url: `http://127.0.0.1:${port}/`, path, includeChildren: true });
  const processors = { plain: counting('/count'), threads: counting('/threads/counted') };
  const streams = { secret: SECRET };
  const { nodes, startNode } = await startNodes(t, redis, { streams, processors });

  let counter = startCounter();
  let isOver = false;
  const feeds = SOURCES.map((path) => feed(nodes, path, random.branch(path), () => isOver));
  for (let count = 0; count < KILL_COUNT; count++) {
    await random.pause(500, 1500);
    const index = random.between(0, 3);
    if (index < nodes.length) {
      await nodes[index].kill();
      nodes[index] = await startNode();
    } else {
      counter.signal('SIGKILL');
      await counter.ended();
      counter = startCounter();
    }
  }
  isOver = true;

  const counts = await Promise.all(feeds);
  for (const [index, path] of SOURCES.entries()) {
    const slug = path.startsWith('/count') ? 'plain' : 'threads';
    assert.equal((await untilProcessor(nodes[0], path, slug, isCaughtUp)).state, counts[index]);
    for (const target of [path, '/totals', '/threads/totals']) {
      const totals = (await readStream(nodes[1], target))
        .filter(({ type, payload }) => type === 'total' && payload.of === path)
        .map(({ payload }) => payload.count);
      assert.deepEqual(totals, range(1, counts[index]), `The totals of ${path} in ${target}`);
    }
  }
}

for (const [name, start] of [['one Redis', startRedis], ['a cluster', startCluster]]) {
  test(`on ${name}, appenders leave no gap or double, and readers join anywhere`, async (t) => {
    const { nodes } = await startNodes(t, await start(t));
    await contend(t, nodes, '/contended');
    await contend(t, nodes, '/threads/contended');
    const all = await readStream(nodes[0], '/', { includeChildren: true });
    assert.equal(all.filter(({ type }) => type === 'tick').length, 2 * KEY_COUNT);
  });

  test(`on ${name}, a subtree is followed from another node, deleted and expired`, async (t) => {
    const { nodes } = await startNodes(t, await start(t), { retention: { streams: '3s' } });
    const reader = await followStream(t, nodes[1], '/shop', { includeChildren: true });
    const paths = range(10, KEY_COUNT).map((number) => `/shop/${number}`);
    for (const path of paths) await append(nodes[0], path, { type: 'tick' });
    const events = await reader.until(KEY_COUNT);
    assert.deepEqual(events.map(({ streamPath }) => streamPath).sort(), paths);

    assert.equal((await nodes[0].request('DELETE', `/api/streams${paths[0]}`)).status, 200);
    assert.deepEqual(await readStream(nodes[1], paths[0]), []);
    await eventually('the rest to expire', async () => {
      return (await nodes[1].read('/api/paths')).paths.length === 0;
    });
  });

  test(`on ${name}, a path lists the streams below on which its processor fails`, async (t) => {
    const service = await new MockServer('the processor').start(t);
    const broken = range(10, 22).map((number) => `/shop/${number}/parcel`);
    const unmended = new Set([...broken, '/shop', '/shopping/1']);
    service.receive = (call) => call.respond(unmended.has(call.body.streamPath) ? 500 : 200, {});
    const processors = { tally: { url: service.url, path: '/', includeChildren: true } };
    const redis = await start(t);
    const { nodes } = await startNodes(t, redis, { streams: { secret: SECRET }, processors });
    for (const path of [...unmended, '/shop/0']) await append(nodes[0], path, { type: 'tick' });
    const lists = (paths, hasMore) => untilProcessor(nodes[1], '/shop', 'tally', (status) => {
      const listed = status.failingBelow?.map(({ streamPath }) => streamPath);
      return `${listed}` === `${paths}` && status.hasMoreFailingBelow === hasMore;
    });

    const [first] = (await lists(broken.slice(0, 20), true)).failingBelow;
    assert.deepEqual([first.lag, first.error], [1, 'it answered with HTTP status 500']);

    await nodes[0].request('DELETE', `/api/streams${broken[0]}`);
    unmended.delete(broken[1]);
    await lists(broken.slice(2), undefined);
  });

  test(`on ${name}, a count ends exact while nodes and the processor are killed`, async (t) => {
    await countThroughCrashes(t, await start(t));
  });
}
