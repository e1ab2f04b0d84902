// createEventsClient, through breaks, deletions and refusals.
import assert from 'node:assert/strict';

import { createEventsClient } from '../../../sdk/dist/streams/index.js';
import { AUTH, OPERATOR_KEY } from '../support/callers.js';
import { clientOf, follow, payloadsOf, remove, startStreams } from '../support/processors.js';
import { append, offsetsOf, range, readStream } from '../support/streams.js';
import { test } from '../support/test.js';

const tick = (payload) => ({ type: 'tick', payload });
const ticks = (...payloads) => payloads.map(tick);

async function all(iterator) {
  const events = [];
  for await (const event of iterator) events.push(event);
  return events;
}

test('a read keeps its bounds, and any text can be in a path', async (t) => {
  const { gateway, client } = await startStreams(t);
  const path = "/a b/why?#é~(it's):@/50%25";
  const first = await client.append({ path, event: { ...tick(1), metadata: { by: 'me' } } });
  await append(gateway, first.streamPath, ticks(2, 3, 4));
  const read = async (bounds) => offsetsOf(await all(client.stream({ path, ...bounds })));

  assert.equal(decodeURIComponent(first.streamPath), "/a b/why?#é~(it's):@/50%");
  assert.deepEqual(await all(client.stream({ path, beforeOffset: 2 })), [first]);
  assert.deepEqual(await read({ afterOffset: 1, beforeOffset: 4 }), [2, 3]);
  assert.deepEqual(await read({ afterOffset: 3, beforeOffset: 'end' }), [4]);
  assert.deepEqual(await read({ afterOffset: 4, beforeOffset: 'end' }), []);
  assert.deepEqual(await read({ afterOffset: 9, beforeOffset: 'end' }), []);
  assert.deepEqual((await client.append({ path: '/copy', event: first })).metadata, { by: 'me' });
});

test('an append whose answer is lost is stored once', async (t) => {
  const { gateway } = await startStreams(t);
  let attempts = 0;
  const losing = async (url, init) => {
    const response = await fetch(url, init);
    if (++attempts < 3) throw new TypeError('The answer was lost.');
    return response;
  };
  const client = clientOf(gateway, { fetch: losing });
  await client.append({ path: '/a', event: tick(1) });
  await client.append({ path: '/a', event: tick(1) });
  assert.equal(attempts, 4);
  assert.deepEqual(offsetsOf(await readStream(gateway, '/a')), [1, 2]);
});

test('a reader of a tree has each event once through kill -9 of the gateway', async (t) => {
  const { gateway, client, restart } = await startStreams(t);
  for (const path of ['/a', '/a/b', '/a/c/d']) await append(gateway, path, ticks(1, 2));
  const reader = follow(t, client, { path: '/a', afterOffset: 1, includeChildren: true });
  await reader.until(5);

  const restarting = restart();
  const paths = ['/a', '/a/b', '/a/c/d', '/a/new'];
  await Promise.all(paths.map((path) => client.append({ path, event: tick(3) })));
  await restarting;

  const events = await reader.until(9);
  const of = (path) => payloadsOf(events.filter(({ streamPath }) => streamPath === path));
  assert.deepEqual(paths.map(of), [[2, 3], [1, 2, 3], [1, 2, 3], [3]]);
});

test('a read that ends goes on after a break in its middle', async (t) => {
  const { gateway } = await startStreams(t);
  await append(gateway, '/a', ticks(...range(1, 50)));
  let requestCount = 0;
  const cutting = async (url, init) => {
    const response = await fetch(url, init);
    const text = await response.text();
    if (++requestCount > 1) return new Response(text, response);
    const parts = [Buffer.from(text.slice(0, 1500))];
    const pull = (body) => (parts.length ? body.enqueue(parts.pop()) : body.error(new Error()));
    return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), response);
  };
  const events = clientOf(gateway, { fetch: cutting }).stream({ path: '/a', beforeOffset: 'end' });
  assert.deepEqual(payloadsOf(await all(events)), range(1, 50));
  assert.equal(requestCount, 2);
});

test('a stream that is made again is read from its start, shorter or longer', async (t) => {
  const { gateway, balancer, client } = await startStreams(t);
  await append(gateway, '/a/b', ticks('a', 'b'));
  const own = follow(t, client, { path: '/a/b', afterOffset: 1 });
  const above = follow(t, client, { path: '/a', includeChildren: true });
  const expected = ['a', 'b'];
  const caughtUp = async () => {
    assert.deepEqual(payloadsOf(await own.until(expected.length - 1)), expected.slice(1));
    assert.deepEqual(payloadsOf(await above.until(expected.length)), expected);
  };
  await caughtUp();

  for (const isAway of [true, false]) {
    for (const length of [1, 3, 3]) {
      const payloads = range(expected.length, length);
      if (isAway) balancer.goDown();
      await remove(gateway, '/a/b');
      await append(gateway, '/a/b', ticks(...payloads));
      balancer.aimAt(gateway);
      expected.push(...payloads);
      await caughtUp();
    }
  }
});

test('a stream whose end Redis has lost is read again from its start', async (t) => {
  const { redis, gateway, client } = await startStreams(t);
  await append(gateway, '/a/b', tick(1));
  await redis.command('SAVE');
  await append(gateway, '/a/b', ticks(2, 3, 4));
  const readers = [{ path: '/a/b' }, { path: '/a', includeChildren: true }].map((options) => {
    return follow(t, client, options);
  });
  for (const reader of readers) await reader.until(4);

  await redis.kill();
  await redis.start();
  assert.equal((await client.append({ path: '/a/b', event: tick(5) })).offset, 2);
  for (const reader of readers) {
    assert.deepEqual(payloadsOf(await reader.until(6)), [1, 2, 3, 4, 1, 5]);
  }
});

test('a refusal ends a call with its cause, and an outage when it is told to', async (t) => {
  const { balancer, client } = await startStreams(t, { auth: AUTH });
  const denial = { name: 'GatewayError', status: 401, code: 'unauthorized' };
  await assert.rejects(client.append({ path: '/a', event: tick(1) }), denial);
  await assert.rejects(client.stream({ path: '/a' }).next(), denial);

  const operator = clientOf(balancer, { key: OPERATOR_KEY, retry: { giveUpAfterMs: 1 } });
  assert.equal((await operator.append({ path: '/a', event: tick(1) })).offset, 1);
  const reserved = operator.append({ path: '/a', event: { type: 'gateway.x' } });
  await assert.rejects(reserved, { status: 400, message: /only the gateway writes/ });

  balancer.goDown();
  await assert.rejects(operator.stream({ path: '/a' }).next(), { code: 'unreachable' });
  const stopping = new AbortController();
  const call = { signal: stopping.signal, onRetry: () => stopping.abort(new Error('Enough.')) };
  await assert.rejects(client.append({ path: '/a', event: tick(2), ...call }), /Enough/);
});

test('what is wrong is named before anything is sent', async () => {
  const url = 'http://127.0.0.1';
  const client = createEventsClient({ url, fetch: assert.fail, retry: { giveUpAfterMs: 1 } });
  for (const [path, event, message] of [
    ['a', tick(), /starts with a slash/],
    ['/a/%2e%2e/b', tick(), /has \. or \.\./],
    ['/100%', tick(), /Write % as %25/],
    ['/a', { payload: 1 }, /needs a type/],
    ['/a', { type: 'paid', cents: 1 }, /no member "cents"/],
  ]) {
    await assert.rejects(client.append({ path, event }), message);
  }
  assert.throws(() => client.stream({ path: '/a', afterOffset: -1 }), /afterOffset/);
  assert.throws(() => createEventsClient({ url: 'localhost:9081' }), /must start with http/);
  assert.throws(() => createEventsClient({ url, key: 'secret\n' }), /one line/);
});
