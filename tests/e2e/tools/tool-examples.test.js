// The examples of a service, of skills and of web search, on aimock.
import assert from 'node:assert/strict';

import { approve } from '../support/client.js';
import { test } from '../support/test.js';
import { examplePath, startToolExample } from '../support/tool-example.js';
import { startTools } from '../support/tool-mock.js';

const toolsOf = (prompt) => Object.fromEntries(prompt.tools.map(({ function: f }) => [f.name, f]));

test('examples/service.yaml reads freely, and refunds once that is approved', async (t) => {
  const service = await startTools(t);
  const env = {
    ORDERS_OPENAPI: examplePath('service/openapi.yaml'),
    ORDERS_URL: service.url,
    ORDERS_KEY: 'orders-key',
  };
  const { client, prompts, results } = await startToolExample(t, 'service.yaml', env, [
    ['orders', { operation: 'listOrders', input: { status: 'shipped', limit: 1 } }],
    ['refund', { orderId: 'O-7', body: { cents: 1200 } }],
    'Refunded.',
  ]);

  const asked = client.say('Refund my last order.');
  const list = await service.answer('orders', '[{"id":"O-7"}]');
  const resumed = client.resume(approve((await asked.endsIn('interrupt')).interrupts[0]));
  const refund = await service.answer('orders', '{"id":"R-1"}');
  await resumed.endsIn('success');

  assert.equal(`${list.method} ${list.url}`, 'GET /orders?status=shipped&limit=1');
  assert.equal(`${refund.method} ${refund.url}`, 'POST /orders/O-7/refunds');
  assert.deepEqual(refund.body, { cents: 1200 });
  assert.equal(refund.headers.authorization, 'Bearer orders-key');
  assert.deepEqual(results(), ['[{"id":"O-7"}]', '{"id":"R-1"}']);
  const tools = toolsOf(prompts()[0]);
  assert.deepEqual(tools.orders.parameters.properties.operation.enum, ['listOrders', 'getOrder']);
  assert.deepEqual(tools.refund.parameters.required, ['orderId', 'body']);
  assert.equal(tools.refund.description, 'Pay back all or part of an order.');
  assert.doesNotMatch(JSON.stringify(prompts()), /orders-key/);
});

test('examples/skills.yaml loads a skill, and then one of its files', async (t) => {
  const env = { SKILLS_DIR: examplePath('skills') };
  const { client, prompts, results } = await startToolExample(t, 'skills.yaml', env, [
    ['load_skill', { name: 'refunds' }],
    ['read_skill_file', { name: 'refunds', path: 'references/windows.md' }],
    'You have 60 days.',
  ]);

  await client.say('Can I return these shoes?').endsIn('success');

  const [first] = prompts();
  assert.match(first.messages[0].content, /^Help customers.*\n\n.*load_skill.*\n- delivery-delays/);
  assert.match(first.messages[0].content, /\n- refunds: The shop's rules for returns\./);
  assert.doesNotMatch(JSON.stringify(first), /return window/);
  assert.deepEqual(Object.keys(toolsOf(first)), ['load_skill', 'read_skill_file']);
  assert.match(results()[0], /^# Refunds\n.*return window.*\n- references\/windows\.md\n$/s);
  assert.match(results()[1], /Clothes and shoes \| 60/);
});

test('examples/search.yaml sends its key in a header, and never to the model', async (t) => {
  const key = 'tvly-0123456789abcdef';
  const tavily = await startTools(t);
  const env = { TAVILY_URL: tavily.url, TAVILY_API_KEY: key };
  const query = { query: 'tides in Brest', time_range: 'day', max_results: 3 };
  const found = { results: [{ title: 'Tides', url: 'https://example.com/', content: 'At 6:12.' }] };
  const { aimock, client, results } = await startToolExample(t, 'search.yaml', env, [
    ['webSearch', { ...query, api_key: 'mine' }],
    ['webSearch', query],
    ['webSearch', query],
    'High tide is at 6:12.',
  ]);

  const run = client.say('When is high tide in Brest?');
  (await tavily.next()).respond(401, { detail: { error: `The key ${key} is not valid.` } });
  const search = await tavily.answer('search', found);
  await run.endsIn('success');

  assert.equal(`${search.method} ${search.url}`, 'POST /search');
  assert.equal(search.headers.authorization, `Bearer ${key}`);
  assert.deepEqual(search.body, query);
  assert.match(results()[0], /api_key: is not allowed/);
  assert.match(results()[1], /The key \[redacted\] is not valid/);
  assert.deepEqual(JSON.parse(results()[2]), found);
  const sent = aimock.getRequests().map(({ headers, body }) => ({ headers, body }));
  assert.ok(!JSON.stringify([sent, client.messages]).includes(key));
});
