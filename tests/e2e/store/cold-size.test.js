// What stays in Redis of a cold thread, and that the indexes which are packed for it lose nothing.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';

import { untilArchived } from '../support/archiving.js';
import { AUTH, OPERATOR_KEY, tokenOf } from '../support/callers.js';
import { startGateway, threadPath, writeConfig } from '../support/gateway.js';
import { assertBelow, storedBytes } from '../support/long.js';
import { startRedis, USAGE_KEY } from '../support/redis.js';
import { append } from '../support/streams.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const AGENTS = { default: { model: { api: 'script', rules: [{ text: 'Noted.' }] } } };
const TOPICS = ['Refund', 'Delivery', 'Invoice', 'Warranty', 'Exchange'];

/** Has an id as long as a UUID, in no order, and a name of four words, one of them its own. */
function makeThread(number) {
  const id = createHash('sha256').update(String(number)).digest('hex').slice(0, 36);
  const name = `${TOPICS[number % TOPICS.length]} for order ${1000 + number}`;
  return { id, name, owner: `user-${number % 20}` };
}

async function startFilled(t, count) {
  const redis = await startRedis(t);
  const archive = { url: t.directory(), after: '100ms' };
  const config = { redis: redis.url, auth: AUTH, agents: AGENTS, archive };
  const gateway = await startGateway(t, ['--config', writeConfig(t, config)]);
  const threads = Array.from({ length: count }, (_, number) => makeThread(number));
  for (const { id, name, owner } of threads) {
    const body = { threadId: id, message: name };
    assert.equal((await gateway.as(tokenOf(owner)).post('/agent/default/ask', body)).status, 200);
  }
  await eventually('every lease to end', async () => {
    await untilArchived(redis);
    return !(await redis.threadKeys('head')).length;
  });
  return { redis, threads, operator: gateway.as(OPERATOR_KEY) };
}

const pathOf = ({ id }) => `/threads/${id}`;

async function listPaths(node, ancestor, limit, cursor) {
  const query = new URLSearchParams({ limit, ...(cursor && { cursor }) });
  const { paths, nextCursor } = await node.read(`/api/paths${ancestor}?${query}`);
  return nextCursor ? [...paths, ...(await listPaths(node, ancestor, limit, nextCursor))] : paths;
}

test('a cold thread with an owner and a name of four words takes less than 1 KiB', async (t) => {
  const { redis, threads } = await startFilled(t, 300);

  const bytes = (await storedBytes(redis)) / threads.length;

  assertBelow(bytes, 1024);
});

test('cold threads are found by their words and paths, while others are deleted', async (t) => {
  const { redis, threads, operator } = await startFilled(t, 150);
  const check = async (left) => {
    for (const q of ['ref', 'warranty', 'order', '10', '1077', '1078', '114', 'invoice 11', 'zz']) {
      const startsWord = (name) => (start) => ` ${name.toLowerCase()}`.includes(` ${start}`);
      const wanted = left.filter(({ name }) => q.split(' ').every(startsWord(name)));
      const page = await operator.read(`/threads?${new URLSearchParams({ q, limit: 100 })}`);
      const ids = wanted.map(({ id }) => id).reverse().slice(0, 100);
      assert.deepEqual(page.threads.map(({ id }) => id), ids, q);
    }
    assert.deepEqual(await listPaths(operator, '/threads', 7), left.map(pathOf).sort());
  };
  const remove = async (some) => {
    for (const { id } of some) await operator.request('DELETE', threadPath(id));
  };
  const kept = threads.filter((_, number) => number % 3 === 0);

  await check(threads);
  await remove(threads.filter((thread) => !kept.includes(thread)));
  await check(kept);
  await remove(kept);

  await eventually('the indexes to go', async () => {
    const keys = await redis.command('KEYS', '*');
    return keys.every((key) => /:turns:|:archive$/.test(key) || USAGE_KEY.test(key));
  });
});

test('long paths are all listed, and none of their neighbours', async (t) => {
  const { operator } = await startFilled(t, 1);
  const paths = Array.from({ length: 150 }, (_, number) => {
    return `/shop/${makeThread(number).id.repeat(1 + (number % 5))}`;
  });
  for (const path of ['/shop', '/shop-2/a', '/shop0', ...paths, `${paths[0]}a`]) {
    await append(operator, path, { type: 'tick' });
  }

  assert.deepEqual(await listPaths(operator, '/shop', 200), [...paths, `${paths[0]}a`].sort());
});
