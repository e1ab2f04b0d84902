// GET /info, from which CopilotKit learns the agents and what the runtime can do.
import assert from 'node:assert/strict';

import { Tab } from '../support/copilotkit.js';
import { chat, deskAgent, startDesk, THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { test } from '../support/test.js';

function startAgents(t) {
  return startDesk(t, ({ model, tools }) => {
    const agents = {
      default: deskAgent(model.url, tools.url, { model: { key: 'secret-key' } }),
      billing: deskAgent(model.url, tools.url, { agent: { instructions: 'Explain invoices.' } }),
      research: { upstream: { url: tools.url, headers: { authorization: 'secret-token' } } },
    };
    return { config: { agents } };
  });
}

test('/info lists every agent and offers suggestions and the thread list', async (t) => {
  const { gateway, redis } = await startAgents(t);

  const info = await gateway.read('/info');

  assert.match(info.version, /^\d+\.\d+/);
  assert.equal(info.mode, 'sse');
  assert.equal(info.suggestions, true);
  assert.deepEqual(Object.keys(info.agents).sort(), ['billing', 'default', 'research']);
  for (const [name, agent] of Object.entries(info.agents)) {
    assert.equal(agent.name, name);
    assert.equal(typeof agent.description, 'string');
  }
  assert.equal(info.singleRoute.resourceOperations, true);
  for (const endpoints of [info.threadEndpoints, info.singleRoute.threadEndpoints]) {
    assert.deepEqual([endpoints.list, endpoints.mutations], [true, true]);
  }
  await redis.assertEmpty();
});

test('/info claims no licence and gives away no key, address or instruction', async (t) => {
  const { gateway } = await startAgents(t);

  const info = await gateway.read('/info');

  assert.doesNotMatch(JSON.stringify(info), /licen[cs]e|secret|127\.0\.0\.1|Explain invoices/i);
});

test('the path chooses the agent, and one that /info does not list is not found', async (t) => {
  const { gateway, model, redis } = await startAgents(t);
  const messages = [{ id: 'u1', role: 'user', content: 'Hi' }];

  for (const action of ['run', 'connect', 'suggest', `stop/${THREAD}`]) {
    const body = { threadId: THREAD, runId: 'r1', messages };
    assertError(await gateway.post(`/agent/nobody/${action}`, body), 404, 'unknown_agent');
  }
  await redis.assertEmpty();

  const client = new Tab(gateway, THREAD, { agentId: 'billing' });
  const request = await chat({ client, model }, 'Hi', 'Hello');
  assert.equal(request.system, 'Explain invoices.');
});
