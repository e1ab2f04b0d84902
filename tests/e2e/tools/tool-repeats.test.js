// A call that may have arrived is made again only when that is known to be safe.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { assertFailure, callTool } from '../support/call.js';
import { approve } from '../support/client.js';
import { cancel, deskAgent, lookup, reachApproval, startDesk } from '../support/desk.js';
import { runCommand, writeConfig } from '../support/gateway.js';
import { MockServer } from '../support/mock-server.js';
import { freePort } from '../support/process.js';
import { test } from '../support/test.js';

const DEFAULT = { retry: undefined };
const AT_ONCE = { 'retry-after': '0' };

const DOUBTS = {
  'a 504': (request) => request.respond(504, '', AT_ONCE),
  'a 503': (request) => request.respond(503, '', AT_ONCE),
  'a 500 that asks for more': (request) => request.respond(500, '', { 'x-should-retry': 'true' }),
  'a redirect to a page of thanks': (request) => request.respond(303, '', { location: '/thanks' }),
  'a 408': (request) => request.respond(408, ''),
  'a lost connection': (request) => request.hangUp(),
  'a timeout': (request) => request.closed(),
};

test('one approval gives one request, whatever becomes of it', async (t) => {
  const desk = await startDesk(t, { cancel: { ...DEFAULT, timeout: '1s' } });
  const { client, model, tools } = desk;

  for (const [index, [name, serve]] of Object.entries(DOUBTS).entries()) {
    const asking = client.say('Cancel O-7.');
    await model.callTools(cancel(`c${index}`));
    await asking.endsIn('interrupt');
    const run = client.resume(approve(asking.interrupts[0]));
    await serve(await tools.called('cancel'));
    const request = await model.answer('I cannot tell.');
    await run.endsIn('success');

    assertFailure(request.body.messages.at(-1).content, 'tool_outcome_unknown');
    assert.equal(tools.requests.length, index + 1, name);
  }
});

test('a call that a crash catches is not made again', async (t) => {
  const desk = await startDesk(t, { cancel: DEFAULT });
  const run = desk.client.resume(approve(await reachApproval(desk)));
  await desk.tools.called('cancel');
  await run.started();

  await desk.gateway.kill();
  await desk.startNode();

  const request = await desk.model.answer('I cannot tell.');
  assertFailure(request.body.messages.at(-1).content, 'tool_outcome_unknown');
  assert.equal(desk.tools.requests.length, 1);
});

test('a call that was turned away, or never arrived, is made again', async (t) => {
  const port = await freePort();
  const desk = await startDesk(t, { lookup: { ...DEFAULT, url: `http://127.0.0.1:${port}/` } });
  const run = desk.client.say('Where is O-7?');
  await desk.model.callTools(lookup('c1'));
  await run.until('a retry', () => run.ofType('CUSTOM').length > 0);

  const late = await new MockServer('the late tool').start(t, port);
  (await late.next()).respond(429, '', AT_ONCE);
  (await late.next()).respond(200, 'shipped');

  assert.equal((await desk.model.answer('Shipped.')).conversation.at(-1), 'tool: shipped');
  await run.endsIn('success');
});

test('a GET is made again, and has simply failed when its attempts are spent', async (t) => {
  const desk = await startDesk(t, { lookup: { ...DEFAULT, method: 'get' } });

  const result = await callTool(desk, 'lookup', { orderId: 'O-7' }, async () => {
    for (const status of [504, 500, 503]) (await desk.tools.next()).respond(status, '', AT_ONCE);
  });

  assertFailure(result, 'tool_failed', /503/);
});

test("of a service's operations, only those that use GET are made again", async (t) => {
  const openapi = join(t.directory(), 'service.json');
  const paths = { '/orders': { get: { operationId: 'list' }, post: { operationId: 'place' } } };
  writeFileSync(openapi, JSON.stringify({ openapi: '3.1.0', paths }));
  const desk = await startDesk(t, ({ tools }) => {
    const service = (more) => ({ openapi, server: tools.url, ...more });
    const reader = service({ operations: ['list'] });
    const writer = service({ operations: ['place'] });
    return { agent: { tools: { both: service(), reader, writer, safe: service({ retry: {} }) } } };
  });
  const hangUp = async () => (await desk.tools.next()).hangUp();
  const recover = async () => {
    await hangUp();
    (await desk.tools.next()).respond(200, 'done');
  };

  assert.equal(await callTool(desk, 'both', { operation: 'list' }, recover), 'done');
  assert.equal(await callTool(desk, 'reader', {}, recover), 'done');
  assert.equal(await callTool(desk, 'safe', { operation: 'place' }, recover), 'done');
  const placed = await callTool(desk, 'both', { operation: 'place' }, hangUp);
  assertFailure(placed, 'tool_outcome_unknown');
  assertFailure(await callTool(desk, 'writer', {}, hangUp), 'tool_outcome_unknown');
});

test('a retry that was left empty permits nothing, and stops the start', async (t) => {
  const nowhere = 'http://127.0.0.1:1';
  const agents = { default: deskAgent(nowhere, nowhere, { cancel: { retry: null } }) };

  const { code, stderr } = await runCommand(t, ['--check', '--config', writeConfig(t, { agents })]);

  assert.equal(code, 2);
  assert.match(stderr, /cancel\.retry: has no value; remove it, or write \{\}/);
});
