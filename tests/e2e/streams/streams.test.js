// Append, stream and the tree of paths.
import assert from 'node:assert/strict';

import { startDesk } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { append, followStream, offsetsOf, range, readStream, typesOf } from '../support/streams.js';
import { test } from '../support/test.js';

const ticks = (count) => range(1, count).map((payload) => ({ type: 'tick', payload }));

test('an event comes back as it was appended, with its place and time', async (t) => {
  const { gateway } = await startDesk(t);
  const given = { type: 'shipped', payload: { note: 'é\n"' }, metadata: { by: 'dock' } };
  const event = await append(gateway, '/orders/O-7', given);
  const { createdAt, ...rest } = event;
  assert.deepEqual(rest, { ...given, streamPath: '/orders/O-7', offset: 1 });
  assert.equal(new Date(createdAt).toISOString(), createdAt);
  assert.deepEqual(await readStream(gateway, '/orders/O-7/'), [event]);
  assert.deepEqual(await readStream(gateway, '/orders'), []);

  const digits = '{"type":"paid","payload":{"id":12345678901234567890,"items":[]}}';
  const { text } = await gateway.request('POST', '/api/streams/pay', `\uFEFF${digits}\r\n`, {});
  assert.match(text, /"payload":\{"id":12345678901234567890,"items":\[\]\}/);
});

test('a repeated key gives the first event, within an array too', async (t) => {
  const { gateway } = await startDesk(t);
  const keyed = (idempotencyKey, payload) => ({ type: 'tick', idempotencyKey, payload });
  for (const path of ['/plain', '/threads/t1']) {
    const first = await append(gateway, path, keyed('a', 1));
    assert.deepEqual(await append(gateway, path, keyed('a', 2)), first);
    const events = await append(gateway, path, [keyed('b', 3), keyed('a', 4), keyed('b', 5)]);
    assert.deepEqual(events, [events[0], first, events[0]]);
    const stored = (await readStream(gateway, path)).filter(({ type }) => type === 'tick');
    assert.deepEqual(stored, [first, events[0]]);
  }
});

test("a webhook's body is kept whole", async (t) => {
  const { gateway } = await startDesk(t);
  for (const body of [{ action: 'opened' }, { type: 'charge.paid', data: { id: 7 } }]) {
    const { type, payload } = await append(gateway, '/hooks', body);
    assert.deepEqual({ type, payload }, { type: 'webhook', payload: body });
  }
});

test('a bad append names its cause and stores nothing', async (t) => {
  const { gateway, redis } = await startDesk(t);
  const deploy = { type: 'processor-deployed', payload: { slug: 'a', url: 'http://127.0.0.1:1/' } };
  for (const [path, body, cause] of [
    ['/a', '{"type":', /the body/],
    ['/a', [], /from 1 to 1000/],
    ['/a', [{ type: 'fine' }, { type: 7 }], /events\[1\]\.type/],
    ['/a', { type: 'a', payload: 1, idempotencykey: 'k' }, /has only/],
    ['/a', deploy, /urlPrefixes/],
    ['/a/%2e%2e', { type: 'a' }, /no \. or \.\./],
    ['/a'.repeat(17), { type: 'a' }, /16 segments/],
    ['/threads/t1/more', { type: 'a' }, /below a thread/],
    ['/threads/t1', { type: 'gateway.call_answered' }, /only the gateway/],
    ['/threads/t1', { type: 'message', payload: {} }, /payload\.content/],
  ]) {
    assertError(await gateway.post(`/api/streams${path}`, body), 400, null, cause);
  }
  await redis.assertEmpty();
  for (const query of ['afterOffset=-1', 'beforeOffset=soon', 'includeChildren=yes']) {
    assertError(await gateway.get(`/api/streams/a?${query}`), 400, 'invalid_request');
  }
});

test('both bounds are exclusive, and Last-Event-ID wins', async (t) => {
  const { gateway } = await startDesk(t);
  await append(gateway, '/a', ticks(5));
  const read = async (...args) => offsetsOf(await readStream(gateway, '/a', ...args));
  assert.deepEqual(await read({ afterOffset: 1, beforeOffset: 4 }), [2, 3]);
  assert.deepEqual(await read({ afterOffset: 3, beforeOffset: 99 }), [4, 5]);
  assert.deepEqual(await read({ afterOffset: 3, beforeOffset: 2 }), []);
  assert.deepEqual(await read({ afterOffset: 9 }), []);
  assert.deepEqual(await read({ afterOffset: 1 }, { 'last-event-id': '4' }), [5]);
  assert.deepEqual(await read({ afterOffset: 1, lastEventId: 4 }), [5]);
});

test('a stream far longer than a backlog is read whole', async (t) => {
  const { gateway } = await startDesk(t);
  const events = Array(1000).fill({ type: 'bulk', payload: 'x'.repeat(4000) });
  for (let count = 0; count < 6; count++) await append(gateway, '/bulk', events);
  assert.deepEqual(offsetsOf(await readStream(gateway, '/bulk')), range(1, 6000));
});

test('a reader of children gets old and new streams, and no neighbour', async (t) => {
  const { gateway, startNode } = await startDesk(t);
  const other = await startNode();
  await append(gateway, '/shop/old/deep', ticks(2));
  const reader = await followStream(t, other, '/shop', { includeChildren: true });
  await reader.until(2);
  for (const path of ['/shopping', '/shop/new', '/shop', '/shop/old/deep']) {
    await append(gateway, path, { type: 'later' });
  }
  await reader.until(5);
  const places = reader.frames.map(({ id, event }) => `${event.streamPath} ${event.offset} ${id}`);
  assert.deepEqual(places.sort(), [
    '/shop 1 1',
    '/shop/new 1 undefined',
    ...range(1, 3).map((offset) => `/shop/old/deep ${offset} undefined`),
  ]);
  assert.equal((await readStream(other, '/shop', { includeChildren: true })).length, 5);
});

test('a live reader outlasts a restart of Redis', async (t) => {
  const { gateway, redis } = await startDesk(t, { redis: { persistent: true } });
  const reader = await followStream(t, gateway, '/a');
  await append(gateway, '/a', { type: 'before' });
  await redis.kill();
  await gateway.untilReadiness(503);
  assertError(await gateway.post('/api/streams/a', { type: 'refused' }), 503);
  await redis.start();
  await gateway.untilReadiness(200);
  await append(gateway, '/a', { type: 'after' });
  assert.deepEqual(typesOf(await reader.until(2)), ['before', 'after']);
});

test('paths are listed a level at a time, in pages', async (t) => {
  const { gateway } = await startDesk(t);
  const paths = ['/a/1', '/a/1/x', '/a/1/y', '/a/1-b', '/a/2/deep', '/a/%C3%A9%2F', '/threads/t1'];
  for (const path of paths) await append(gateway, path, { type: 'tick' });
  const list = async (path, limit) => {
    const found = [];
    for (let cursor = ''; cursor !== null; ) {
      const query = new URLSearchParams({ limit, ...(cursor && { cursor }) });
      const page = await gateway.read(`/api/paths${path}?${query}`);
      found.push(...page.paths);
      cursor = page.nextCursor;
    }
    return found.sort();
  };
  assert.deepEqual(await list('', 200), ['/a/', '/threads/']);
  assert.deepEqual(await list('/threads', 200), ['/threads/t1']);
  for (const limit of [1, 2, 200]) {
    assert.deepEqual(await list('/a', limit), ['/a/%C3%A9%2F', '/a/1', '/a/1-b', '/a/1/', '/a/2/']);
  }
});

test('a reader of children finds a stream whose publication was lost', async (t) => {
  const { gateway, redis } = await startDesk(t);
  await append(gateway, '/shop/a', { type: 'first' });
  const reader = await followStream(t, gateway, '/shop', { includeChildren: true });
  await reader.until(1);

  const [key] = await redis.threadKeys('stream');
  await redis.command('EVAL', `
    redis.call('XADD', KEYS[1], '2-0', 'record', '{"type":"unannounced","offset":2}')
    redis.call('ZINCRBY', 'agui:changes', 1, '/shop/a')`, '1', key);

  assert.deepEqual(typesOf(await reader.until(2)), ['first', 'unannounced']);
});
