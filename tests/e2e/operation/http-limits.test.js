// The limits on bodies, connections and time, and what each request leaves in the log.
import assert from 'node:assert/strict';
import { connect } from 'node:net';

import { follow } from '../support/event-stream.js';
import { assertError, startGateway, writeConfig } from '../support/gateway.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const MIB = 1024 * 1024;
const AGENTS = { default: { model: { api: 'script', pace: 0, rules: [{ text: 'Hello.' }] } } };
const RUN = { threadId: 't1', runId: 'r1', messages: [{ id: 'm1', role: 'user', content: 'Hi' }] };
const HEALTH = 'GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n';
const POST = 'POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n';

function start(t, limits, rest) {
  return startGateway(t, ['--config', writeConfig(t, { limits, agents: AGENTS, ...rest })]);
}

/** A client that sends exactly what it is told to. */
class Wire {
  received = '';

  constructor(t, gateway, text = '') {
    this.socket = connect(new URL(gateway.url).port, '127.0.0.1').setEncoding('utf8');
    this.socket.on('data', (data) => (this.received += data)).on('error', () => {});
    this.socket.write(text);
    t.defer(() => this.socket.destroy());
  }

  receives(pattern) {
    return eventually(`${pattern} on the wire`, () => pattern.test(this.received));
  }

  closed() {
    return eventually('the gateway to close the connection', () => this.socket.closed);
  }
}

async function requestLines(gateway, count) {
  const lines = () =>
    gateway.stderr
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter(({ event }) => event === 'request');
  await gateway.until(`${count} requests are logged`, () => lines().length >= count);
  return lines();
}

test('a body may be as large as limits.bodySize and no larger', async (t) => {
  const gateway = await start(t, { bodySize: '1KiB' });
  const body = JSON.stringify(RUN).padEnd(1024);

  assert.match((await gateway.post('/', body)).text, /RUN_FINISHED/);
  assertError(await gateway.post('/', `${body} `), 413, 'request_too_large', /limits\.bodySize/);

  const unfinished = `${POST}Transfer-Encoding: chunked\r\n\r\nffff\r\n${body} `;
  await new Wire(t, gateway, unfinished).receives(/^HTTP\/1.1 413 .*limits\.bodySize/s);
});

test('headers may take 16 KiB, cookies included, and more gets one refusal', async (t) => {
  const gateway = await start(t);
  const body = JSON.stringify(RUN).padEnd(50_000);
  const withCookies = (size) => {
    const head = `${POST}Connection: close\r\nContent-Length: ${body.length}\r\nCookie: `;
    return `${head.padEnd(size - 4, 'a=b; ')}\r\n\r\n${body}`;
  };
  // Around here the library's own memory runs out.
  const nearEdge = Array.from({ length: 20 }, (_, step) => 19_800 + 40 * step);

  for (const [text, status, content] of [
    [withCookies(16_384), 200, /RUN_FINISHED/],
    [withCookies(16_385), 431, /"headers_too_large".*16384 bytes/],
    ...nearEdge.map((size) => [withCookies(size), 431, /too.(big|large)/]),
    [withCookies(MIB), 431, /too big/],
    [HEALTH.replace('z', `z?${'a&'.repeat(1000)}`), 414, /"headers_too_large"/],
    [HEALTH.replace('z', 'z'.repeat(MIB)), 414, /too big/],
    [`${POST}Content-Length: many\r\n\r\n`, 400, /"Content-Length: /],
  ]) {
    const wire = new Wire(t, gateway, text);
    await wire.closed();
    assert.deepEqual(wire.received.match(/HTTP\/1.1 \d+/g), [`HTTP/1.1 ${status}`]);
    assert.match(wire.received, content);
  }
});

test('an unknown caller is refused before it has sent its body', async (t) => {
  const gateway = await start(t, undefined, { auth: { keys: ['an-operator-key-for-tests'] } });

  const waiting = `${POST}Expect: 100-continue\r\nContent-Length: ${MIB}\r\n\r\n`;
  await new Wire(t, gateway, waiting).receives(/^HTTP\/1.1 401 /);
  const response = await fetch(gateway.url, { method: 'POST', body: Buffer.alloc(8 * MIB) });
  assert.equal((await response.json()).error.code, 'unauthorized');
});

test('uploads in progress are bounded together, and free their room', async (t) => {
  const gateway = await start(t, { bodySize: '4MiB' });
  const almostAll = `${POST}Content-Length: ${4 * MIB}\r\n\r\n${' '.repeat(4 * MIB - 1)}`;

  const wires = Array.from({ length: 17 }, () => new Wire(t, gateway, almostAll));

  const refused = await eventually('a refusal', () => wires.find(({ received }) => received));
  await refused.receives(/^HTTP\/1.1 503 .*Retry-After: 1\r.*"overloaded".*limits\.bodySize/s);
  assert.match((await gateway.post('/', RUN)).text, /RUN_FINISHED/);

  for (const { socket } of wires) socket.destroy();
  await requestLines(gateway, 18);
  const large = JSON.stringify({ ...RUN, threadId: 't2' }).padEnd(4 * MIB);
  assert.match((await gateway.post('/', large)).text, /RUN_FINISHED/);
});

test('past limits.connections a request gets a 503, until a place is free', async (t) => {
  const gateway = await start(t, { connections: 2 });
  const holders = [new Wire(t, gateway, HEALTH), new Wire(t, gateway, HEALTH)];
  for (const holder of holders) await holder.receives(/^HTTP\/1.1 200 /);

  const response = await gateway.get('/info');
  assertError(response, 503, 'too_many_connections', /limits\.connections/);
  assert.equal(response.headers['retry-after'], '1');

  // More than the gateway will accept at once, and none of them says anything.
  const silent = Array.from({ length: 300 }, () => new Wire(t, gateway));
  for (const wire of silent) await wire.closed();

  holders[0].socket.write(HEALTH.replace('healthz', 'metrics'));
  await holders[0].receives(/^agui_connections 2$/m);
  holders[1].socket.destroy();
  await eventually('a place', async () => (await gateway.get('/info')).status === 200);
});

test('limits.requestTime ends slow requests and idle connections, but no stream', async (t) => {
  const gateway = await start(t, { requestTime: '500ms' });
  const follower = await follow(t, gateway, 't1');

  const silent = new Wire(t, gateway);
  const idle = new Wire(t, gateway, HEALTH);
  const slow = [`${POST}X-Slow: `, `${POST}Content-Length: 100000\r\n\r\n`].map(
    (text) => new Wire(t, gateway, text),
  );
  const trickle = setInterval(() => slow.forEach(({ socket }) => socket.write('x')), 50);
  t.defer(() => clearInterval(trickle));

  for (const wire of [silent, idle, ...slow]) await wire.closed();
  assert.equal(silent.received, '');
  assert.deepEqual(idle.received.match(/HTTP\/1.1 \d+/g), ['HTTP/1.1 200']);
  for (const { received } of slow) {
    assert.match(received, /^HTTP\/1.1 408 .*"request_timeout".*limits\.requestTime/s);
  }
  await gateway.post('/', RUN);
  await follower.untilRunsEnded(1);
});

test('each request leaves one line in the log, and is counted', async (t) => {
  const gateway = await start(t);

  await gateway.get('/healthz?private=1');
  await gateway.get('/caf\xe9"');
  const wire = new Wire(t, gateway, `${POST}Expect: 100-continue\r\nContent-Length: 9\r\n\r\n`);
  await wire.receives(/^HTTP\/1.1 100 /);
  wire.socket.destroy();

  const lines = await requestLines(gateway, 3);
  assert.deepEqual(
    lines.map(({ method, path, status, code }) => [method, path, status, code]),
    [
      ['GET', '/healthz', 200, undefined],
      ['GET', '/caf\ufffd"', 404, 'not_found'],
      ['POST', '/', 499, undefined],
    ],
  );
  assert.ok(lines.every(({ durationMs }) => Number.isInteger(durationMs)));
  const { text } = await gateway.get('/metrics');
  assert.match(text, /^agui_requests_total\{status="404"\} 1$/m);
  assert.match(text, /^agui_refusals_total\{code="not_found"\} 1$/m);
});

test('SIGTERM fails /readyz and serves through the delay, which a second one skips', async (t) => {
  const gateway = await start(t, undefined, { drain: { delay: '1h' } });

  gateway.signal('SIGTERM');
  await gateway.untilReadiness(503);
  assert.match((await gateway.post('/', RUN)).text, /RUN_FINISHED/);
  gateway.signal('SIGTERM');

  assert.deepEqual(await gateway.ended(), { code: 0, signal: null });
});
