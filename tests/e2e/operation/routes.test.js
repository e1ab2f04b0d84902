// Which route and which agent a request reaches.
import assert from 'node:assert/strict';

import { approve, Client, user } from '../support/client.js';
import { chat, deskAgent, reachApproval, startDesk, THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { test } from '../support/test.js';

const INPUT = { threadId: THREAD, runId: 'r1', messages: [user('m1', 'Hi')] };

/** Starts a gateway whose agents each have their name as their instructions. */
function startAgents(t, ...names) {
  return startDesk(t, ({ model, tools }) => {
    const agent = (name) => deskAgent(model.url, tools.url, { agent: { instructions: name } });
    return { config: { agents: Object.fromEntries(names.map((name) => [name, agent(name)])) } };
  });
}

function on(desk, path) {
  return { ...desk, client: new Client(desk.gateway, THREAD, { path }) };
}

test('a running gateway is healthy and ready', async (t) => {
  const { gateway } = await startDesk(t);

  assert.equal((await gateway.get('/healthz')).status, 200);
  assert.equal((await gateway.get('/readyz?probe=1')).status, 200);
});

test('a run states the version of the protocol', async (t) => {
  const { client } = await startDesk(t);

  const run = await client.run().endsIn('success');

  assert.equal(run.events[0].protocolVersion, '1.0');
});

test('the root is the agent named default, and others are reached by name', async (t) => {
  const desk = await startAgents(t, 'billing', 'default');

  assert.equal((await chat(on(desk, '/'), 'One', 'First')).system, 'default');
  assert.equal((await chat(on(desk, '/agent/billing'), 'Two', 'Second')).system, 'billing');
});

test('the root is the only agent, whatever its name', async (t) => {
  const desk = await startAgents(t, 'billing');

  assert.equal((await chat(desk, 'Hi', 'Hello')).system, 'billing');
});

test('the root is no agent when there are several and none is the default', async (t) => {
  const { gateway } = await startAgents(t, 'billing', 'returns');

  assertError(await gateway.post('/', INPUT), 404, 'unknown_agent');
});

test('a turn keeps its agent, whichever route answers its approval', async (t) => {
  const desk = await startAgents(t, 'billing', 'default');
  const interrupt = await reachApproval(on(desk, '/agent/billing'));

  const run = desk.client.resume(approve(interrupt));
  await desk.tools.answer('cancel', 'refunded');
  const request = await desk.model.answer('Cancelled.');
  await run.endsIn('success');

  assert.equal(request.system, 'billing');
});

test('a message signal goes to the agent that it names, or else to the latest', async (t) => {
  const { gateway, model } = await startAgents(t, 'billing', 'default');

  await gateway.accept(THREAD, { type: 'message', content: 'One', agent: 'billing' });
  assert.equal((await model.answer('First')).system, 'billing');
  await gateway.accept(THREAD, { type: 'message', content: 'Two' });
  assert.equal((await model.answer('Second')).system, 'billing');
});

test('an unknown agent is a 404 that names it', async (t) => {
  const { gateway, redis } = await startDesk(t);

  for (const response of [
    await gateway.post('/agent/nobody', INPUT),
    await gateway.post('/agent/nobody/ask', { message: 'Hi' }),
  ]) {
    assertError(response, 404, 'unknown_agent', /nobody/);
  }
  await redis.assertEmpty();
});

test('a message signal for an unknown agent is refused and makes no thread', async (t) => {
  const { gateway, redis } = await startDesk(t);

  const signal = { type: 'message', content: 'Hi', agent: 'nobody' };
  const response = await gateway.sendSignal(THREAD, signal);

  assertError(response, 409, 'unknown_agent', /nobody/);
  assert.equal(response.body.verdict, 'refused');
  await redis.assertEmpty();
});

test('an unknown path is a 404', async (t) => {
  const { gateway } = await startDesk(t);

  for (const path of ['/nowhere', '/threads/t1/nothing', '/threads/t1/messages/more']) {
    assertError(await gateway.get(path), 404, 'not_found');
  }
});

test('a wrong method is a 405 that names the right one', async (t) => {
  const { gateway } = await startDesk(t);

  for (const [method, path, allowed] of [
    ['GET', '/agent/default/ask', /POST/],
    ['GET', '/threads/t1/signals', /POST/],
    ['POST', '/threads/t1/messages', /GET/],
    ['PUT', '/', /POST/],
  ]) {
    const response = await gateway.request(method, path);
    assertError(response, 405);
    assert.match(response.headers.allow, allowed);
  }
});
