// Single-route mode, in which CopilotKit posts every request to `/` inside an envelope.
import assert from 'node:assert/strict';

import { Client, user } from '../support/client.js';
import { Tab, withTab } from '../support/copilotkit.js';
import { chat, deskAgent, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { assertError, threadPath } from '../support/gateway.js';
import { test } from '../support/test.js';

async function startTab(t) {
  return withTab(await startDesk(t), { singleRoute: true });
}

function resource(gateway, httpMethod, path, body) {
  return gateway.post('/', { method: 'resource/request', params: { path, httpMethod }, body });
}

test('info and runs work when no agent is the default, and agentId chooses one', async (t) => {
  const { gateway, model } = await startDesk(t, (mocks) => {
    const agent = (instructions) => {
      return deskAgent(mocks.model.url, mocks.tools.url, { agent: { instructions } });
    };
    return { config: { agents: { sales: agent('Sell.'), billing: agent('Explain invoices.') } } };
  });
  const client = new Tab(gateway, THREAD, { agentId: 'billing', singleRoute: true });

  const info = await gateway.post('/', { method: 'info' });
  const request = await chat({ client, model }, 'Hi', 'Hello');

  assert.deepEqual([info.status, info.body], [200, await gateway.read('/info')]);
  assert.equal(request.system, 'Explain invoices.');
});

test('agent/run regenerates as /run does, and agent/connect only reads', async (t) => {
  const desk = await startTab(t);
  const { client, model } = desk;
  await chat(desk, 'Hi', 'Hello', { id: 'u1' });

  const run = client.runFrom('u1');
  await model.answer('Good morning');
  await run.endsIn('success');
  client.agent.addMessage(user('u2', 'Not sent'));
  await client.connect().endsIn('success');

  assert.deepEqual(client.outline, ['user: Hi', 'assistant: Good morning']);
  await client.assertSurvivesReload();
});

test('agent/stop heeds the runId in its body, and works with no body', async (t) => {
  const desk = await startTab(t);
  await chat(desk, 'One', 'First', { runId: 'r1' });
  const { run, completion } = await startAnswer(desk);

  assert.equal(await desk.client.stop('r1'), false);
  assert.equal(await desk.client.stop(), true);

  await completion.closed();
  await run.endsIn('cancelled');
});

test('resource/request lists, renames, archives and deletes threads', async (t) => {
  const { gateway, model } = await startDesk(t);
  const threadId = 'a/b c';
  await chat({ client: new Client(gateway, threadId), model }, 'Hi', 'Hello');
  const path = threadPath(threadId);
  const list = async (query = '') => {
    const { body } = await resource(gateway, 'GET', `/threads?agentId=default&limit=20${query}`);
    return body.threads.map(({ id, name, archived }) => [id, name, archived]);
  };

  await resource(gateway, 'PATCH', path, { agentId: 'default', name: 'Renamed' });
  assert.deepEqual(await list(), [[threadId, 'Renamed', false]]);

  await resource(gateway, 'POST', `${path}/archive`, { agentId: 'default' });
  assert.deepEqual(await list(), []);
  assert.deepEqual(await list('&includeArchived=true'), [[threadId, 'Renamed', true]]);

  await resource(gateway, 'DELETE', path, { agentId: 'default' });
  assert.deepEqual(await list('&includeArchived=true'), []);
  assertError(await resource(gateway, 'PATCH', path, { name: 'Gone' }), 404, 'unknown_thread');
});

test('an envelope that is wrong gets an error that names the fault', async (t) => {
  const { gateway, redis } = await startDesk(t);
  const body = { threadId: THREAD, runId: 'r1', messages: [user('u1', 'Hi')] };
  const params = { agentId: 'default' };
  const send = (method, rest) => gateway.post('/', { method, ...rest });
  const assertInvalid = (response, field) => assertError(response, 400, 'invalid_request', field);

  assertInvalid(await send('agent/fly', { params, body }), /method/);
  assertInvalid(await send('agent/run', { params: { agentId: 7 }, body }), /agentId/);
  assertInvalid(await send('agent/run', { params }), /body/);
  assertInvalid(await send('agent/run', { params, body: { ...body, runId: 7 } }), /runId/);
  assertInvalid(await send('agent/stop', { params }), /threadId/);
  assertInvalid(await send('resource/request', { params: { httpMethod: 'GET' } }), /path/);
  const nobody = { params: { agentId: 'nobody' }, body };
  assertError(await send('agent/run', nobody), 404, 'unknown_agent');
  assertError(await resource(gateway, 'GET', '/nowhere'), 404, 'not_found');

  await redis.assertEmpty();
});
