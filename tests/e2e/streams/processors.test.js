// Delivery to processors, what their answers do, and deploying them.
import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';

import { startDesk, THREAD } from '../support/desk.js';
import { assertError, threadPath } from '../support/gateway.js';
import { MockServer } from '../support/mock-server.js';
import {
  append, isCaughtUp, range, readStream, SECRET, typesOf, untilProcessor,
} from '../support/streams.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const PATH = `/threads/${THREAD}`;

/** `declared` maps slugs to their paths, whose children they get too. */
async function startWithProcessors(t, declared) {
  const service = await new MockServer('the processor').start(t);
  const processors = {};
  for (const [slug, path] of Object.entries(declared)) {
    processors[slug] = { url: `${service.url}/${slug}`, path, includeChildren: true };
  }
  const streams = { secret: SECRET, urlPrefixes: [`${service.url}/open/`] };
  const desk = await startDesk(t, { config: { streams, processors } });
  const answer = async (body, status = 200) => {
    const request = await service.next();
    request.respond(status, body);
    return request;
  };
  return { ...desk, service, answer };
}

function answerAll(service, reduce) {
  service.receive = (request) => request.respond(200, reduce(request.body, request));
}

test('a processor gets signed batches in order, with the state that it gave', async (t) => {
  const { gateway, service, answer } = await startWithProcessors(t, { tally: '/orders' });
  const event = await append(gateway, '/orders/7', { type: 'placed' });
  const first = await service.next();
  assert.deepEqual(first.body, { streamPath: '/orders/7', state: null, events: [event] });
  const [, seconds, digest] = first.headers['x-signature'].match(/^t=(\d+),v1=(\w+)$/);
  const signed = `${seconds}.${first.rawBody}`;
  assert.equal(digest, createHmac('sha256', SECRET).update(signed).digest('hex'));
  assert.equal(first.headers['x-processor-slug'], 'tally');

  await append(gateway, '/orders/7', { type: 'paid' });
  await append(gateway, '/elsewhere', { type: 'unseen' });
  first.respond(200, { state: { seen: 1 }, append: [{ type: 'noted' }] });
  const { body } = await answer('');
  assert.deepEqual([body.state, typesOf(body.events)], [{ seen: 1 }, ['paid', 'noted']]);
  assert.deepEqual(await untilProcessor(gateway, '/orders/7', 'tally', isCaughtUp), {
    slug: 'tally', path: '/orders', includeChildren: true,
    position: 3, lag: 0, unsent: 0, state: { seen: 1 },
  });
});

test('a failure or a bad answer changes nothing, shows, and is tried again', async (t) => {
  const { gateway, service, answer } = await startWithProcessors(t, { tally: '/a' });
  await append(gateway, '/a', { type: 'tick' });
  const first = await answer({ state: 'lost' }, 500);
  await answer({ state: 'lost', append: [{ type: 'lost' }, { type: 'gateway.rested' }] });
  const third = await service.next();
  assert.deepEqual(third.body, first.body);
  const failing = await untilProcessor(gateway, '/a', 'tally', ({ failures }) => failures === 2);
  assert.match(failing.error, /append\[1\]\.type/);
  assert.equal(failing.lag, 1);

  third.respond(200, { state: 'kept' });
  const { state, error } = await untilProcessor(gateway, '/a', 'tally', isCaughtUp);
  assert.deepEqual([state, error], ['kept', undefined]);
  assert.deepEqual(typesOf(await readStream(gateway, '/a')), ['tick']);
});

test('of two answers to one batch, only that of the lease holder counts', async (t) => {
  const { gateway, service, answer, startNode } = await startWithProcessors(t, { tally: '/a' });
  await append(gateway, '/a', { type: 'tick' });
  const stale = await service.next();
  gateway.signal('SIGSTOP');
  const other = await startNode();
  const result = (type) => ({ state: type, append: [{ type, streamPath: '/b' }] });
  await answer(result('second'));
  await untilProcessor(other, '/a', 'tally', isCaughtUp);
  stale.respond(200, result('first'));
  gateway.signal('SIGCONT');

  await append(gateway, '/a', { type: 'tock' });
  assert.equal((await answer('')).body.state, 'second');
  await untilProcessor(gateway, '/a', 'tally', isCaughtUp);
  assert.deepEqual(typesOf(await readStream(gateway, '/b')), ['second']);
});

test('a processor starts a turn, and one on threads sees it and goes with it', async (t) => {
  const declared = { relay: '/hooks', audit: '/threads' };
  const { gateway, service, model, redis } = await startWithProcessors(t, declared);
  const seen = [];
  answerAll(service, ({ events }, { url }) => {
    if (url === '/audit') return { state: seen.push(...events) };
    const payload = events[0].payload.text;
    return { append: [{ type: 'message', payload, streamPath: '/threads/t1' }] };
  });
  await append(gateway, '/hooks', { text: 'The build broke.' });
  assert.match((await model.answer('On it.')).rawBody, /The build broke/);
  await eventually('the end of the turn', () => seen.at(-1)?.type === 'gateway.rested');
  await untilProcessor(gateway, '/threads/t1', 'audit', isCaughtUp);
  assert.deepEqual(seen, await readStream(gateway, '/threads/t1'));

  await gateway.request('DELETE', threadPath('t1'));
  assert.doesNotMatch(JSON.stringify(await redis.dump('*t1*')), /t1/);
});

test('events deploy and remove a processor, under a configured prefix only', async (t) => {
  const { gateway, service } = await startWithProcessors(t, {});
  const seen = [];
  answerAll(service, ({ events }) => ({ state: seen.push(...events) }));
  const deployment = (url) => {
    return { type: 'processor-deployed', payload: { slug: 'late', url, includeChildren: true } };
  };
  for (const rest of ['/closed', '/open/../closed', '/open/%2E%2E/closed']) {
    const response = await gateway.post('/api/streams/a', deployment(service.url + rest));
    assertError(response, 400, 'invalid_request', /urlPrefixes/);
  }
  const misspelt = deployment(`${service.url}/open/late`);
  misspelt.payload.includeChildern = true;
  const refusal = await gateway.post('/api/streams/a', misspelt);
  assertError(refusal, 400, 'invalid_request', /^payload\.includeChildern: unknown member/);
  await append(gateway, '/a', { type: 'earlier' });
  await append(gateway, '/a', deployment(`${service.url}/open/late`));
  await untilProcessor(gateway, '/a', 'late', isCaughtUp);
  await append(gateway, '/a/child', { type: 'tick' });
  await untilProcessor(gateway, '/a/child', 'late', isCaughtUp);

  await append(gateway, '/a', { type: 'processor-removed', payload: { slug: 'late' } });
  await append(gateway, '/a/child', { type: 'missed' });
  assert.deepEqual((await gateway.read('/api/processors/a/child')).processors, []);
  assert.deepEqual(typesOf(seen), ['earlier', 'processor-deployed', 'tick']);
});

test('processors that trigger each other are stopped, and say so', async (t) => {
  const { gateway, service } = await startWithProcessors(t, { ping: '/a', pong: '/b' });
  answerAll(service, ({ streamPath }) => {
    return { append: [{ type: 'ball', streamPath: streamPath === '/a' ? '/b' : '/a' }] };
  });
  await append(gateway, '/a', { type: 'ball' });
  const halt = await eventually('a halt', async () => {
    return (await readStream(gateway, '/a')).find(({ type }) => type === 'processor-halted');
  });
  assert.deepEqual([halt.payload.slug, halt.payload.code], ['ping', 'causation_depth']);
  await untilProcessor(gateway, '/a', 'ping', isCaughtUp);
  assert.equal((await readStream(gateway, '/b')).length, 16);
});

test('a loop beside a turn is halted without silencing those who watch the turn', async (t) => {
  const declared = { loop: '/threads', watch: '/threads' };
  const { gateway, service, client, model } = await startWithProcessors(t, declared);
  answerAll(service, ({ events }, { url }) => {
    const has = (type) => typesOf(events).includes(type);
    if (url === '/loop') return { append: has('echo') ? [{ type: 'echo' }] : [] };
    return { append: has('gateway.turn_ended') ? [{ type: 'rated' }] : [] };
  });
  const untilType = (type) => eventually(type, async () => {
    return typesOf(await readStream(gateway, PATH)).includes(type);
  });
  const run = client.say('Hello?');
  const completion = await model.next();
  await append(gateway, PATH, { type: 'echo' });
  await untilType('processor-halted');
  await untilProcessor(gateway, PATH, 'watch', isCaughtUp);
  completion.text('Hello.').finish();
  await run.endsIn('success');
  await untilType('rated');
});

test("a deleted thread does not come back through its processor's outbox", async (t) => {
  const { gateway, service, redis } = await startWithProcessors(t, { notes: '/threads' });
  answerAll(service, ({ state }) => {
    return { state: true, append: Array(state ? 0 : 1000).fill({ type: 'note' }) };
  });
  await append(gateway, PATH, { type: 'first' });
  await eventually('a note', async () => typesOf(await readStream(gateway, PATH)).includes('note'));
  await gateway.request('DELETE', threadPath(THREAD));
  await gateway.stop();
  await redis.assertEmpty();
});

test('a batch shrinks until its answer fits', async (t) => {
  const { gateway, service } = await startWithProcessors(t, { copy: '/a' });
  answerAll(service, ({ events }) => {
    return { append: events.map(({ payload }) => ({ type: 'copy', payload, streamPath: '/b' })) };
  });
  await append(gateway, '/a', Array(100).fill({ type: 'large', payload: 'x'.repeat(11_000) }));
  await untilProcessor(gateway, '/a', 'copy', isCaughtUp);
  assert.equal((await readStream(gateway, '/b')).length, 100);
});

test('streams past the bound on open requests wait for their turn', async (t) => {
  const { gateway, service } = await startWithProcessors(t, { slow: '/a' });
  const paths = range(0, 140).map((index) => `/a/${index}`);
  for (const path of paths) await append(gateway, path, { type: 'tick' });
  await eventually('128 requests', () => service.requests.length >= 128);
  const held = service.requests.splice(0);
  assert.equal(held.length, 128);
  answerAll(service, () => '');
  for (const request of held) request.respond(200, '');
  for (const path of paths) await untilProcessor(gateway, path, 'slow', isCaughtUp);
});
