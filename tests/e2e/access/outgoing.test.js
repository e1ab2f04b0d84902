// What holds for every request that the gateway makes: proxies, redirects, connections, encodings.
import assert from 'node:assert/strict';
import { brotliCompressSync, constants, gzipSync } from 'node:zlib';

import { assertFailure, callTool } from '../support/call.js';
import { checkEach } from '../support/cases.js';
import { chat, deskAgent, NO_RETRY, QUICK_RETRY, startDesk } from '../support/desk.js';
import { startGateway, writeConfig } from '../support/gateway.js';
import { callFor, callOnce, startMcpDesk, text } from '../support/mcp.js';
import { MockServer } from '../support/mock-server.js';
import { startModel } from '../support/model-mock.js';
import { test } from '../support/test.js';
import { startTools } from '../support/tool-mock.js';
import { converse, startUpstream } from '../support/upstream.js';

const ORDER = { orderId: 'O-7' };

/** Calls a tool, whose service gives these responses in turn, each `[status, body, headers]`. */
function respondWith(desk, name, ...responses) {
  return callTool(desk, name, ORDER, async () => {
    for (const [status, body, headers] of responses) {
      (await desk.tools.next()).response.writeHead(status, headers).end(body);
    }
  });
}

async function assertFails(run, code, message) {
  assert.match((await run.failsWith(code)).last.message, message);
}

/** The worst moment to close an idle connection: a request is on its way, and is never read. */
function closeWhenReused(server) {
  const used = new WeakSet();
  const [serve] = server.listeners('request');
  server.removeAllListeners('request').on('request', (request, response) => {
    if (used.has(request.socket)) return request.socket.destroy();
    used.add(request.socket);
    return serve(request, response);
  });
}

test('this machine is never reached through a proxy, and other hosts are', async (t) => {
  const [model, tools] = [await startModel(t), await startTools(t)];
  const proxy = await new MockServer('the proxy').start(t);
  const { port } = new URL(tools.url);
  const agent = deskAgent(model.url, tools.url, {
    agent: {
      tools: {
        named: { url: `http://orders.localhost:${port}/named` },
        remote: { url: 'http://orders.invalid/remote' },
        // The label is too long for DNS, so no resolver is asked.
        exempt: { url: `http://${'x'.repeat(64)}.exempt.invalid/`, retry: NO_RETRY },
      },
    },
  });
  const config = writeConfig(t, { agents: { default: agent } });
  const env = { http_proxy: proxy.url, all_proxy: proxy.url, no_proxy: 'exempt.invalid' };
  const gateway = await startGateway(t, ['--config', config], env);
  const desk = { model, tools, gateway };

  assert.equal(await respondWith(desk, 'named', [200, 'direct']), 'direct');
  assert.equal(await respondWith({ ...desk, tools: proxy }, 'remote', [200, 'far']), 'far');
  assertFailure(await callTool(desk, 'exempt', ORDER), 'tool_failed', /resolve host/);
  assert.deepEqual(proxy.requests.map(({ url }) => url), ['http://orders.invalid/remote']);
});

test('models, guards and tools follow 307 and 308 in their origin, and name others', async (t) => {
  const desk = await startDesk(t, ({ tools }) => ({
    lookup: { method: 'GET' },
    cancel: { needsApproval: false, guard: `${tools.url}/guard`, retry: NO_RETRY },
  }));
  const { model, tools, client } = desk;
  const to = (status, location) => [status, 'Moved.', { location }];

  const followed = client.say('Hi');
  await model.fail(307, { location: `${model.url}/v1/chat/completions/` });
  assert.equal((await model.answer('Hello.')).url, '/v1/chat/completions/');
  await followed.endsIn('success');

  assert.equal(await respondWith(desk, 'lookup', to(307, '/lookup/'), [200, 'found']), 'found');
  const allow = [200, '{"verdict":"allow"}'];
  const steps = [to(307, '/guard/'), allow, to(308, '/cancel/'), [200, 'cancelled']];
  assert.equal(await respondWith(desk, 'cancel', ...steps), 'cancelled');
  const [first, second] = tools.requests.slice(-2);
  assert.deepEqual([second.method, second.url, second.body], ['POST', '/cancel/', ORDER]);
  assert.deepEqual(second.headers, first.headers);

  const away = await respondWith(desk, 'lookup', to(307, `${model.url}/lookup?key=hidden`));
  assertFailure(away, 'tool_failed', new RegExp(`307: it redirects to ${model.url}/lookup, `));
  const refused = client.say('Again');
  await model.fail(301, { location: '/v2?key=hidden' });
  await assertFails(refused, 'model_error', new RegExp(`301: it redirects to ${model.url}/v2, `));
});

test('an upstream agent is followed, read in its charset, and never run twice', async (t) => {
  const setUp = await startUpstream(t);
  const { agent, client } = setUp;
  closeWhenReused(agent.server);

  await converse(setUp, 'One', 'First.');
  await converse(setUp, 'Two', 'Second.');
  const followed = client.say('Three');
  await agent.refuse(307, { location: '/agui/' });
  assert.equal((await agent.answer('Third.')).url, '/agui/');
  await followed.endsIn('success');

  const moved = client.say('Four');
  await agent.refuse(302, { location: '/login' });
  await assertFails(moved, 'upstream_error', /302: it redirects to http:\S+\/login, /);
  const refused = client.say('Five');
  const headers = {
    'content-type': 'text/plain; charset=iso-8859-1',
    'content-encoding': 'gzip',
    'x-should-retry': 'true',
  };
  (await agent.next()).response.writeHead(409, headers).end(gzipSync(Buffer.from('Zü', 'latin1')));
  await assertFails(refused, 'upstream_unavailable', /409: Zü$/);
  assert.equal(agent.requests[0].headers['accept-encoding'], 'identity');
});

test('an upstream agent that may be repeated is repeated as x-should-retry says', async (t) => {
  const { agent, client } = await startUpstream(t, { retry: QUICK_RETRY });

  const run = client.say('Hi');
  await agent.refuse(409, { 'x-should-retry': 'true' });
  await agent.refuse(503, { 'x-should-retry': 'false' });

  await assertFails(run, 'upstream_unavailable', /503/);
});

test('an idle connection that closes fails no call of a model or a tool', async (t) => {
  const desk = await startDesk(t, { model: { retry: NO_RETRY }, lookup: { retry: NO_RETRY } });
  closeWhenReused(desk.model.server);
  closeWhenReused(desk.tools.server);

  await chat(desk, 'Hi', 'Hello.');
  for (const result of ['one', 'two']) {
    assert.equal(await respondWith(desk, 'lookup', [200, result]), result);
  }
});

test('a GET tool and a guard share connections, and a closed one fails neither', async (t) => {
  const desk = await startDesk(t, ({ tools }) => ({
    lookup: { method: 'GET', retry: NO_RETRY },
    agent: { guard: { url: `${tools.url}/guard`, checks: 'tools' } },
  }));
  let connectionCount = 0;
  desk.tools.server.on('connection', () => connectionCount++);
  const look = () => callTool(desk, 'lookup', ORDER, async () => {
    await desk.tools.answer('guard', { verdict: 'allow' });
    (await desk.tools.next()).respond(200, 'found');
  });

  assert.deepEqual([await look(), await look(), connectionCount], ['found', 'found', 1]);
  closeWhenReused(desk.tools.server);
  assert.equal(await look(), 'found');
});

test('nor one of an MCP server, which may also redirect it', async (t) => {
  const desk = await startMcpDesk(t, 'http', { retry: NO_RETRY });
  closeWhenReused(desk.mcp.server);
  const redirect = () => {
    desk.mcp.intercept = (response) => response.writeHead(307, { location: '/mcp/' }).end();
  };

  assert.equal(await callFor(desk, 'refund', text('one')), 'one');
  assert.equal(await callFor(desk, 'refund', text('two'), redirect), 'two');
});

test('x-should-retry decides for a tool, but makes no repeat safe', async (t) => {
  const desk = await startDesk(t, {
    lookup: { method: 'GET' },
    cancel: { needsApproval: false, retry: undefined },
  });
  const says = (status, advice) => [status, '', { 'x-should-retry': advice }];

  assert.equal(await respondWith(desk, 'lookup', says(409, 'true'), [200, 'found']), 'found');
  assertFailure(await respondWith(desk, 'lookup', says(503, 'false')), 'tool_failed', /503/);
  assertFailure(await respondWith(desk, 'cancel', says(429, 'false')), 'tool_failed', /429/);
  for (const response of [says(409, 'true'), says(503, 'true'), says(503, 'false')]) {
    assertFailure(await respondWith(desk, 'cancel', response), 'tool_outcome_unknown', /status/);
  }
});

test('x-should-retry: false also stops a repeat that would be safe', async (t) => {
  const desk = await startMcpDesk(t, 'http', { idempotent: true });
  const refusal = [503, { 'x-should-retry': 'false' }];
  const refuse = () => (desk.mcp.intercept = (response) => response.writeHead(...refusal).end());
  assertFailure(await callOnce(desk, 'refund', undefined, refuse), 'tool_outcome_unknown', /503/);

  const result = await respondWith(await startDesk(t), 'lookup', [503, '', refusal[1]]);
  assertFailure(result, 'tool_outcome_unknown', /503/);
});

test('a result is read by its charset and encoding, or the cause is named', async (t) => {
  const desk = await startDesk(t, { config: { limits: { toolResultSize: '4KiB' } } });
  const latin = Buffer.from('Zürich', 'latin1');
  const inLatin = { 'content-type': 'text/plain; charset=ISO-8859-1' };
  const gzip = { 'content-encoding': 'gzip' };
  const quickly = { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } };
  const brotli = (bytes) => [200, brotliCompressSync(bytes, quickly), { 'content-encoding': 'br' }];

  const readable = {
    Zürich: [200, latin, inLatin],
    'Zürich ✓': [200, gzipSync('Zürich ✓'), gzip],
    ZürichZürich: [200, gzipSync(Buffer.concat([latin, latin])), { ...inLatin, ...gzip }],
    Bern: brotli('Bern'),
  };
  await checkEach(readable, async (response, expected) => {
    assert.equal(await respondWith(desk, 'lookup', response), expected);
  });

  const failures = {
    undeclared: [[200, latin], /tool ran, but its result is not valid UTF-8 at byte 1/],
    binary: [[200, latin, { 'content-type': 'image/png' }], /tool ran, .*image\/png/],
    unknown: [[200, 'a', { 'content-type': 'a/b; charset=runes' }], /tool ran, .*charset runes/],
    'not gzip': [[200, 'Plain text.', gzip], /tool ran, .*Content-Encoding/],
    'no such encoding': [[200, 'a', { 'content-encoding': 'zip' }], /tool ran, .*Content-Encoding/],
    large: [[200, gzipSync('x'.repeat(4097)), gzip], /tool ran, .*toolResultSize/],
    huge: [brotli(Buffer.alloc(64 << 20)), /tool ran, .*toolResultSize/],
    error: [[404, gzipSync(latin), { ...inLatin, ...gzip }], /404: Zürich$/],
  };
  await checkEach(failures, async ([response, message]) => {
    assertFailure(await respondWith(desk, 'lookup', response), 'tool_failed', message);
  });
});

test("a model's error is read in its charset", async (t) => {
  const { client, model } = await startDesk(t);

  const run = client.say('Hi');
  const headers = { 'content-type': 'text/html; charset=ISO-8859-1' };
  (await model.next()).response.writeHead(403, headers).end(Buffer.from('Zürich', 'latin1'));

  await assertFails(run, 'model_error', /403: Zürich$/);
});
