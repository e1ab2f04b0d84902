// MCP over Streamable HTTP: sessions, statuses and protocol versions.
import assert from 'node:assert/strict';

import { AUTH, withCallers } from '../support/callers.js';
import { approve } from '../support/client.js';
import { chat, NO_RETRY } from '../support/desk.js';
import {
  callFor, callOnce, failure, offered, startDeskWith, startMcpDesk, text,
} from '../support/mcp.js';
import { MockServer } from '../support/mock-server.js';
import { test } from '../support/test.js';

const SECRET = 'key-of-the-server';
const headers = { Authorization: `Bearer ${SECRET}` };

/** Takes a hand-driven server's next request, and gives it a result if there is one. */
async function expect(server, method, result) {
  const request = await server.next();
  assert.equal(request.body.method, method);
  if (result) request.respond(200, { jsonrpc: '2.0', id: request.body.id, result });
  return request;
}

function refuse(request, code) {
  request.respond(400, { jsonrpc: '2.0', id: request.body.id, error: { code, message: 'No.' } });
}

test('an expired session and a restarted server cost no attempt', async (t) => {
  const desk = await startMcpDesk(t, 'http', { retry: NO_RETRY, headers });
  const { mcp } = desk;

  assert.equal(await callFor(desk, 'refund', text('one'), mcp.expire), 'one');
  assert.equal(await callFor(desk, 'refund', text('two'), () => mcp.sessions.clear()), 'two');

  assert.equal(mcp.opened, 3);
  const sent = desk.tools.requests[1].body.headers;
  assert.equal(sent.authorization, headers.Authorization);
  assert.equal(sent['mcp-protocol-version'], '2025-11-25');
  await desk.gateway.stop();
  assert.equal(mcp.deleted, 1);
});

test("a tool has its server's guard unless it has its own, and knows the user", async (t) => {
  const guards = await new MockServer('the guards').start(t);
  const settings = {
    guard: `${guards.url}/server`,
    tools: { refund: { guard: `${guards.url}/own` }, lookup: { idempotent: false } },
  };
  const desk = withCallers(await startMcpDesk(t, 'http', settings, { config: { auth: AUTH } }));
  const rule = async (verdict) => (await guards.next()).respond(200, { verdict });

  assert.match(failure(await callOnce(desk, 'refund', () => rule('deny'))), /^guard_denied/);
  const allow = () => rule('allow').then(() => desk.tools.answer('lookup', text('shipped')));
  assert.equal(await callOnce(desk, 'lookup', allow), 'shipped');

  assert.deepEqual(guards.requests.map(({ url }) => url), ['/own', '/server']);
  assert.equal(desk.tools.requests[0].body._meta['agui-gateway/userId'], 'alice');
});

test('a server without sessions may answer in JSON', async (t) => {
  const desk = await startMcpDesk(t, 'http', {}, { http: { json: true, stateless: true } });

  assert.equal(await callFor(desk, 'refund', text('paid')), 'paid');
});

test('only a status that proves that nothing ran lets any call be repeated', async (t) => {
  const desk = await startMcpDesk(t, 'http', { headers });
  const answerWith = (status) => () => {
    desk.mcp.intercept = (response) => response.writeHead(status).end(`Not for ${SECRET}`);
  };
  const failWith = async (status) =>
    failure(await callOnce(desk, 'refund', undefined, answerWith(status)));

  assert.equal(await callFor(desk, 'refund', text('paid'), answerWith(429)), 'paid');
  assert.match(await failWith(503), /^tool_outcome_unknown: .*503/);
  assert.match(await failWith(200), /^tool_outcome_unknown: .*no JSON-RPC result/);
  assert.match(await failWith(401), /^tool_failed: .*401: Not for \[redacted\]/);
});

test('a call that times out is cancelled, and its outcome is unknown', async (t) => {
  const desk = await startMcpDesk(t, 'http', { timeout: '1s' });

  const result = await callOnce(desk, 'refund', async () => (await desk.tools.next()).closed());

  assert.match(failure(result), /^tool_outcome_unknown: .*within 1000 ms/);
});

test('a turn goes on without a server whose list never ends', async (t) => {
  const server = await new MockServer('the MCP server').start(t);
  const desk = await startDeskWith(t, { url: server.url });

  const turn = chat(desk, 'Hi', 'Hello.');
  await expect(server, 'initialize', { protocolVersion: '2025-03-26' });
  (await expect(server, 'notifications/initialized')).respond(202, '');
  for (let page = 0; page <= 100; page++) {
    await expect(server, 'tools/list', { tools: [], nextCursor: 'more' });
  }

  assert.deepEqual(offered(await turn), []);
  assert.equal(server.requests.at(-1).headers['mcp-protocol-version'], '2025-03-26');
});

test('a server that refuses the handshake is spoken to without one', async (t) => {
  const server = await new MockServer('the MCP server').start(t);
  const desk = await startDeskWith(t, { url: server.url, needsApproval: true, retry: NO_RETRY });
  const open = async () => {
    refuse(await expect(server, 'initialize'), -32022);
    await expect(server, 'server/discover', { supportedVersions: ['2026-07-28'] });
  };
  const properties = { region: { type: 'string', 'x-mcp-header': 'Region' } };
  const tools = [{ name: 'query', inputSchema: { type: 'object', properties } }];

  const asked = desk.client.say('Query.');
  await open();
  await expect(server, 'tools/list', { tools });
  await desk.model.callTools({ id: 'c1', name: 'query', input: { region: 'Hello, 世界' } });
  const [interrupt] = (await asked.endsIn('interrupt')).interrupts;

  // This node has not seen the schema that asks for a header.
  await desk.gateway.stop();
  const resumed = desk.client.moveTo(await desk.startNode()).resume(approve(interrupt));
  await open();
  refuse(await expect(server, 'tools/call'), -32020);
  await expect(server, 'tools/list', { tools });
  const call = await expect(server, 'tools/call', { resultType: 'complete', ...text('rows') });
  const request = await desk.model.answer('Done.');

  await resumed.endsIn('success');
  assert.equal(request.body.messages.at(-1).content, 'rows');
  assert.equal(call.body.params._meta['io.modelcontextprotocol/protocolVersion'], '2026-07-28');
  assert.deepEqual(
    ['protocol-version', 'method', 'name', 'param-region'].map((end) => call.headers[`mcp-${end}`]),
    ['2026-07-28', 'tools/call', 'query', '=?base64?SGVsbG8sIOS4lueVjA==?='],
  );
});
