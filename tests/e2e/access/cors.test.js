// Which pages from other origins may call the gateway.
import assert from 'node:assert/strict';

import { assertError, spawnGateway, startGateway, writeConfig } from '../support/gateway.js';
import { test } from '../support/test.js';

const APP = 'https://app.example.com';
const AGENTS = { default: { model: { api: 'script', pace: 0, rules: [{ text: 'Hello.' }] } } };
const RUN = { threadId: 't1', runId: 'r1', messages: [{ id: 'm1', role: 'user', content: 'Hi' }] };

function start(t, cors) {
  return startGateway(t, ['--config', writeConfig(t, { auth: 'none', cors, agents: AGENTS })]);
}

async function startOnEveryAddress(t, cors) {
  const config = writeConfig(t, { auth: 'none', cors, agents: AGENTS });
  const gateway = spawnGateway(t, ['--config', config, '--listen', '0.0.0.0:0']);
  const [, port] = await gateway.until('it listens', () => gateway.stdout.match(/:(\d+)\n/));
  t.defer(() => gateway.stop());
  gateway.url = `http://127.0.0.1:${port}`;
  return gateway;
}

function corsHeaders({ headers }) {
  const entries = Object.entries(headers).filter(([name]) => name.startsWith('access-control-'));
  return Object.fromEntries(entries);
}

function granted(origin) {
  return {
    'access-control-allow-origin': origin,
    'access-control-allow-credentials': 'true',
    'access-control-expose-headers': 'Retry-After, WWW-Authenticate',
  };
}

function preflight(gateway, path, origin, headers) {
  const asking = { origin, 'access-control-request-method': 'POST', ...headers };
  return gateway.request('OPTIONS', path, undefined, asking);
}

async function assertOrigins(gateway, { allowed = [], others = [] }) {
  for (const origin of [...allowed, ...others]) {
    const response = await gateway.request('GET', '/healthz', undefined, { origin });
    assert.equal(response.status, 200);
    assert.equal(response.headers.vary, 'Origin');
    assert.deepEqual(corsHeaders(response), allowed.includes(origin) ? granted(origin) : {});
  }
}

test('configured origins are allowed however they were typed, and no others', async (t) => {
  const origins = ['HTTPS://App.Example.com:443/', 'http://shop.example.com:8080'];

  await assertOrigins(await start(t, { origins }), {
    allowed: [APP, 'http://shop.example.com:8080'],
    others: [
      'http://app.example.com',
      'https://app.example.com:8443',
      'https://app.example.com.example.org',
      'https://sub.app.example.com',
      'http://shop.example.com',
      'http://localhost:5173',
      'null',
    ],
  });
});

test('without auth and cors, loopback origins are allowed', async (t) => {
  const gateway = await startGateway(t, ['--config', writeConfig(t, { agents: AGENTS })]);

  await assertOrigins(gateway, {
    allowed: ['http://localhost:5173', 'https://a.localhost', 'http://127.8.0.1', 'http://[::1]:1'],
  });
  const others = [APP, 'http://localhost.example.com', 'http://127.0.0.1.example.com', 'null'];
  for (const origin of others) {
    const response = await gateway.request('GET', '/healthz', undefined, { origin });
    assertError(response, 403, 'foreign_origin');
    assert.deepEqual(corsHeaders(response), {});
  }
});

test('with any auth, no origin is allowed by default, even on loopback', async (t) => {
  for (const auth of ['none', { url: 'http://127.0.0.1:1' }]) {
    const gateway = await startGateway(t, ['--config', writeConfig(t, { auth, agents: AGENTS })]);
    const origin = 'http://localhost:5173';

    await assertOrigins(gateway, { others: [APP, origin] });
    const response = await gateway.request('GET', '/threads', undefined, { origin, cookie: 's=1' });
    assertError(response, 403, 'foreign_origin', /cors\.origins/);
  }
});

test('with auth: none, a page elsewhere cannot post what needs no preflight', async (t) => {
  const gateway = await start(t, { origins: [APP] });
  const post = (origin, headers) => gateway.request('POST', '/', RUN, { origin, ...headers });

  for (const type of [undefined, 'text/plain', 'text/plain; application/json']) {
    const response = await post('https://example.org', type && { 'content-type': type });
    assertError(response, 403, 'foreign_origin');
  }
  assert.deepEqual((await gateway.read('/threads')).threads, []);
  assert.equal((await post(APP, { 'content-type': 'text/plain' })).status, 200);
  // A proxy that rewrites Host makes the gateway's own pages look like this.
  const proxied = await post('http://intranet.example', { 'content-type': 'application/json' });
  assert.equal(proxied.status, 200);
});

test('an empty list allows no origin, even on loopback', async (t) => {
  await assertOrigins(await start(t, { origins: [] }), { others: [APP, 'http://localhost:5173'] });
});

test('a gateway that is not on loopback allows only what is configured', async (t) => {
  const others = ['http://localhost:5173', 'http://127.0.0.1:5173'];

  await assertOrigins(await startOnEveryAddress(t), { others: [APP, ...others] });
  await assertOrigins(await startOnEveryAddress(t, { origins: [APP] }), { allowed: [APP], others });
});

test('a preflight is answered on any path, with the headers that it asked for', async (t) => {
  const gateway = await start(t, { origins: [APP] });
  const asked = { 'access-control-request-headers': 'authorization,content-type,x-tenant' };

  for (const path of ['/', '/agent/default/run', '/threads/t1', '/no/such/route']) {
    const response = await preflight(gateway, path, APP, asked);
    assert.equal(response.status, 204);
    assert.equal(response.headers.vary, 'Origin, Access-Control-Request-Headers');
    assert.deepEqual(corsHeaders(response), {
      ...granted(APP),
      'access-control-allow-headers': 'authorization,content-type,x-tenant',
      'access-control-allow-methods': 'GET, POST, PATCH, DELETE',
      'access-control-max-age': '7200',
    });
  }
  const plain = await preflight(gateway, '/', APP);
  assert.equal(plain.status, 204);
  assert.equal(plain.headers['access-control-allow-headers'], undefined);
});

test("another origin's preflight grants nothing", async (t) => {
  const response = await preflight(await start(t, { origins: [APP] }), '/', 'https://example.org');

  assert.equal(response.status, 204);
  assert.deepEqual(corsHeaders(response), {});
});

test('an OPTIONS request that is not a preflight goes to the API', async (t) => {
  assertError(await (await start(t)).request('OPTIONS', '/healthz', undefined, {}), 405);
});

test('a response to a request without an origin still varies by origin', async (t) => {
  const response = await (await start(t)).get('/healthz');

  assert.equal(response.headers.vary, 'Origin');
  assert.deepEqual(corsHeaders(response), {});
});

test('streams, errors and refusals for size all carry the headers', async (t) => {
  const gateway = await start(t, { origins: [APP] });
  const post = (path, body, headers) =>
    gateway.request('POST', path, body, {
      origin: APP,
      'content-type': 'application/json',
      ...headers,
    });
  const tooLarge = Buffer.alloc(16 * 1024 * 1024 + 1, ' ');

  const responses = [
    await post('/', RUN),
    await post('/', '{'),
    await post('/no/such/route', RUN),
    await post('/healthz', RUN),
    await post('/', '', { 'content-length': tooLarge.length }),
    await post('/', tooLarge, { 'transfer-encoding': 'chunked' }),
  ];

  assert.match(responses[0].text, /RUN_FINISHED/);
  const statuses = responses.map(({ status }) => status);
  assert.deepEqual(statuses, [200, 400, 404, 405, 413, 413]);
  for (const response of responses) assert.deepEqual(corsHeaders(response), granted(APP));
});
