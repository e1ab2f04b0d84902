// MCP calls that take their time: progress, and streams that end before their answer.
import assert from 'node:assert/strict';

import { chat, INSTRUCTIONS } from '../support/desk.js';
import { callFor, callOnce, failure, startDeskWith, startMcpDesk, text } from '../support/mcp.js';
import { SERVER_INSTRUCTIONS } from '../support/mcp-server.js';
import { Exchange, MockServer } from '../support/mock-server.js';
import { test } from '../support/test.js';

const STREAM = { 'content-type': 'text/event-stream' };

/** Answers all but calls and resumptions by itself. */
class Scripted extends MockServer {
  receive(exchange) {
    const { id, method } = exchange.method === 'POST' ? exchange.body : {};
    if (exchange.method === 'GET' || method === 'tools/call') return super.receive(exchange);
    const result = { protocolVersion: '2025-11-25', tools: [{ name: 'refund' }] };
    return exchange.respond(200, { jsonrpc: '2.0', id, result }, { 'mcp-session-id': 's1' });
  }
}

async function startScripted(t, settings) {
  const server = await new Scripted('the MCP server', Exchange).start(t);
  const desk = await startDeskWith(t, { url: server.url, ...settings });
  const send = async (status, headers, body) => {
    const request = await server.next();
    request.response.writeHead(status, headers).end(body?.(request) ?? '');
    return request;
  };
  return { ...desk, server, send };
}

const answerTo = (call, result) => JSON.stringify({ jsonrpc: '2.0', id: call.body.id, result });

test('a stream that the SDK closes is resumed, and the tool runs once', async (t) => {
  const desk = await startMcpDesk(t, 'http', {}, { http: { resumable: true } });

  assert.equal(await callFor(desk, 'refund', { closes: true, ...text('paid') }), 'paid');

  assert.equal(desk.mcp.resumptions, 1);
  const { system } = await chat(desk, 'Hi', 'Hello.');
  assert.ok(system.startsWith(INSTRUCTIONS) && system.endsWith(`\n${SERVER_INSTRUCTIONS}`), system);
});

test('a stream resumes after its last whole event, and a call is never sent again', async (t) => {
  const desk = await startScripted(t);
  const { send } = desk;
  const prime = () => send(200, STREAM, () => 'id: e1\nretry: 0\ndata:\n\nid: lost\ndata: {"js');

  const result = await callOnce(desk, 'refund', async () => {
    const call = await prime();
    await send(503);
    await send(200, STREAM, () => 'id: e2\n\n');
    await send(200, STREAM);
    await send(200, STREAM, () => `id: e3\ndata: ${answerTo(call, text('paid'))}\n\n`);
  });
  assert.equal(result, 'paid');
  const seen = desk.server.requests.slice(1).map(({ method, headers }) => {
    const names = ['last-event-id', 'mcp-session-id', 'mcp-protocol-version'];
    return [method, ...names.map((name) => headers[name])].join(' ');
  });
  assert.deepEqual(seen, ['e1', 'e1', 'e2', 'e2'].map((id) => `GET ${id} s1 2025-11-25`));

  for (const statuses of [[404], [405], [429, 429, 429]]) {
    const lost = await callOnce(desk, 'refund', async () => {
      await prime();
      for (const status of statuses) await send(status);
    });
    assert.match(failure(lost), new RegExp(`^tool_outcome_unknown: .*resumed.*${statuses[0]}`));
  }
});

test('answers are read by their charset, and x-should-retry makes no repeat safe', async (t) => {
  const desk = await startScripted(t);
  const outcome = (...response) => callOnce(desk, 'refund', () => desk.send(...response));
  const inLatin = (call) => Buffer.from(answerTo(call, text('Zürich')), 'latin1');
  const asEvent = (call) => Buffer.from(`id: 1\ndata: ${answerTo(call, 'ü')}\n\n`, 'latin1');
  const latin = { 'content-type': 'application/json; charset=ISO-8859-1' };

  assert.equal(await outcome(200, latin, inLatin), 'Zürich');
  assert.match(failure(await outcome(403, latin, inLatin)), /^tool_failed: .*Zürich/);
  assert.match(failure(await outcome(200, {}, inLatin)), /server answered, but .*UTF-8/);
  assert.match(failure(await outcome(200, STREAM, asEvent)), /server answered, but .*UTF-8/);
  assert.match(failure(await outcome(429, { 'x-should-retry': 'false' })), /^tool_failed/);
  assert.match(failure(await outcome(409, { 'x-should-retry': 'true' })), /^tool_outcome_unknown/);
});

test('a process that answers in another charset is not waited for', async (t) => {
  const program = `require('readline').createInterface(process.stdin).on('line', (line) => {
    const { id, method } = JSON.parse(line);
    const listing = { protocolVersion: '2025-11-25', tools: [{ name: 'refund' }] };
    const result = method === 'tools/call' ? { content: [{ text: 'Zürich' }] } : listing;
    if (id) process.stdout.write(JSON.stringify({ id, result }) + '\\n', 'latin1');
  })`;
  const desk = await startDeskWith(t, { command: [process.execPath, '-e', program] });

  assert.match(failure(await callOnce(desk, 'refund')), /server answered, but .*UTF-8/);
});

for (const transport of ['http', 'stdio']) {
  test(`${transport}: progress keeps a call alive past its timeout`, async (t) => {
    const desk = await startMcpDesk(t, transport, { timeout: '2s' });

    assert.equal(await callFor(desk, 'refund', { worksMs: 2500, ...text('paid') }), 'paid');
  });
}

test('progress does not keep a call alive for ever', async (t) => {
  const desk = await startScripted(t, { timeout: '500ms' });

  const result = await callOnce(desk, 'refund', async () => {
    const call = await desk.server.next();
    const params = { progressToken: call.body.params._meta.progressToken, progress: 1 };
    const event = `data: ${JSON.stringify({ method: 'notifications/progress', params })}\n\n`;
    call.response.writeHead(200, STREAM);
    const timer = setInterval(() => call.response.write(event), 20);
    t.defer(() => clearInterval(timer));
    await call.closed();
  });

  assert.match(failure(result), /^tool_outcome_unknown: .* within \d+ ms/);
});
