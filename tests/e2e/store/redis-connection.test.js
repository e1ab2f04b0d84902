// The forms of --redis, and what the gateway says about the Redis that it finds.
import assert from 'node:assert/strict';

import { Client } from '../support/client.js';
import {
  ANY_PORT, assertError, runCommand, spawnGateway, startGateway,
} from '../support/gateway.js';
import { Process } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const PASSWORD = 'p@ss:w/rd-7391';
const ENCODED = encodeURIComponent(PASSWORD);
const SURVEY_COUNT = 13; // by when even a connection that is seldom pinged has been

/** Runs one turn through `url`, and resolves with the gateway once it has stopped. */
async function useRedis(t, url, threadId = 't1') {
  const gateway = await startGateway(t, ['--demo', '--redis', url]);
  await new Client(gateway, threadId).say('Cancel order O-7.').endsIn('interrupt');
  await gateway.stop();
  assert.doesNotMatch(gateway.stdout + gateway.stderr, /7391/, 'The password was printed.');
  return gateway;
}

async function journals(redis, database) {
  return (await redis.threadKeys('journal', database)).length;
}

test('a password and a database are taken from the URL', async (t) => {
  const redis = await startRedis(t, { password: PASSWORD });

  await useRedis(t, `redis://:${ENCODED}@127.0.0.1:${redis.port}/3`);

  assert.equal(await journals(redis, 3), 1);
  await redis.assertEmpty();
});

test('a user that may not run administrative commands is enough', async (t) => {
  const redis = await startRedis(t, { password: 'for-the-default-user' });
  const rules = ['on', `>${PASSWORD}`, '~agui:*', '&*', '+@all', '-@admin'];
  await redis.command('ACL', 'SETUSER', 'gateway', ...rules);

  await useRedis(t, `redis://gateway:${ENCODED}@127.0.0.1:${redis.port}`);

  assert.equal(await journals(redis, 0), 1);
});

test('a Unix socket works, with a database', async (t) => {
  const redis = await startRedis(t);

  await useRedis(t, `unix://${redis.socket}?db=2`);

  assert.equal(await journals(redis, 2), 1);
  await redis.assertEmpty();
});

test('gateways on different databases do not share threads', async (t) => {
  const redis = await startRedis(t);
  await useRedis(t, `${redis.url}/1`);

  const neighbour = await startGateway(t, ['--demo', '--redis', `${redis.url}/2`]);

  assert.deepEqual(await neighbour.messages('t1'), []);
});

test('keys carry a partition and the percent-encoded thread id', async (t) => {
  const redis = await startRedis(t);

  await useRedis(t, redis.url, 'a b/{c}');

  const [journal] = await redis.threadKeys('journal');
  assert.match(journal, /^agui:\{\w+\}:journal:a%20b%2F%7Bc%7D$/);
  assert.deepEqual(await redis.threadKeys('meta'), [journal.replace(':journal:', ':meta:')]);
});

test('a wrong password is reported without being printed', async (t) => {
  const redis = await startRedis(t, { password: 'the-right-one' });
  const url = `redis://:${ENCODED}@127.0.0.1:${redis.port}`;

  const gateway = spawnGateway(t, ['--demo', '--redis', url, ...ANY_PORT]);
  await gateway.until('it reports the password', () => /password/i.test(gateway.stderr));

  assert.doesNotMatch(gateway.stdout, /listening/);
  assert.doesNotMatch(gateway.stderr, /7391/);
});

test('a URL that is not for Redis is an error', async (t) => {
  const { code, stderr } = await runCommand(t, ['--demo', '--redis', 'nonsense', ...ANY_PORT]);

  assert.notEqual(code, 0);
  assert.match(stderr, /redis/i);
});

test('a Redis without persistence gets a warning', async (t) => {
  const redis = await startRedis(t);

  const { stderr } = await useRedis(t, redis.url);

  assert.match(stderr, /persistence/);
  assert.doesNotMatch(stderr, /evict/);
});

test('a Redis that may evict any key is given no new work until that is put right', async (t) => {
  const settings = ['--maxmemory', '100mb', '--maxmemory-policy', 'allkeys-lru'];
  const redis = await startRedis(t, { persistent: true, settings });

  const gateway = await startGateway(t, ['--demo', '--redis', redis.url]);
  const send = () => gateway.sendSignal('t1', { type: 'message', content: 'Hi' });

  assertError(await send(), 503, 'store_unavailable');
  assertError(await gateway.post('/api/streams/orders', { type: 'shipped' }), 503);
  assert.deepEqual(await gateway.messages('t1'), []);
  assert.match(gateway.stderr, /maxmemory-policy noeviction/);
  assert.doesNotMatch(gateway.stderr, /persistence/);
  await redis.assertEmpty();

  await redis.command('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
  await eventually('a signal to be taken', async () => (await send()).status === 200);
});

test('a Redis that keeps its data gets no warning', async (t) => {
  const redis = await startRedis(t, { persistent: true });

  const { stderr } = await useRedis(t, redis.url);

  assert.doesNotMatch(stderr, /persistence|evict/);
});

test('an idle node has four connections, and checks on them twice a second at most', async (t) => {
  const redis = await startRedis(t);
  await startGateway(t, ['--demo', '--redis', redis.url]);
  const monitor = new Process(t, 'redis-cli', ['-s', redis.socket, 'MONITOR']);
  const listSenders = (name) => {
    return monitor.stdout.match(new RegExp(`\\S+(?=\\] "${name}")`, 'g')) ?? [];
  };

  // The surveys come once a second, and so serve as the clock.
  await monitor.until('enough surveys', () => listSenders('INFO').length >= SURVEY_COUNT);

  const pingers = listSenders('PING');
  assert.ok(pingers.length <= listSenders('INFO').length, `It sent ${pingers.length} pings.`);
  assert.equal(new Set([...pingers, ...listSenders('INFO')]).size, 4);
});
