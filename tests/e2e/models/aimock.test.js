// Whole turns against an OpenAI-compatible server that was written by another project.
import assert from 'node:assert/strict';

import { startAimock } from '../support/aimock.js';
import { approve, Client } from '../support/client.js';
import { deskAgent, lookup, THREAD } from '../support/desk.js';
import { startGateway, writeConfig } from '../support/gateway.js';
import { test } from '../support/test.js';
import { startTools } from '../support/tool-mock.js';

async function startWithAimock(t) {
  const aimock = await startAimock(t);
  const tools = await startTools(t);
  const config = writeConfig(t, { agents: { default: deskAgent(aimock.url, tools.url) } });
  const data = t.directory();
  const start = () => startGateway(t, ['--config', config, '--data', data]);
  return { aimock, tools, start };
}

test('an approval of an HTTP tool survives kill -9 and the turn then finishes', async (t) => {
  const { aimock, tools, start } = await startWithAimock(t);
  aimock.on({ toolResultContains: 'refund' }, { content: 'Order O-7 is cancelled.' });
  aimock.onMessage('Cancel', { toolCalls: [{ name: 'cancel', arguments: { orderId: 'O-7' } }] });
  const first = await start();
  const asked = await new Client(first, THREAD).say('Cancel order O-7.').endsIn('interrupt');

  await first.kill();
  const client = new Client(await start(), THREAD);
  const restored = await client.run().endsIn('interrupt');
  assert.deepEqual(restored.interrupts, asked.interrupts);
  assert.equal(tools.requests.length, 0);

  const resumed = client.resume(approve(restored.interrupts[0]));
  const call = await tools.answer('cancel', '{"refund":12}');
  await resumed.endsIn('success');

  assert.deepEqual(call.body, { orderId: 'O-7' });
  assert.deepEqual(client.outline, [
    'user: Cancel order O-7.',
    'call: cancel {"orderId":"O-7"}',
    'tool: {"refund":12}',
    'assistant: Order O-7 is cancelled.',
  ]);
  assert.equal(aimock.getRequests().length, 2);
});

test('reasoning, text, parallel calls and usage come through', async (t) => {
  const { aimock, tools, start } = await startWithAimock(t);
  const toolCalls = [lookup('c1', 'O-1'), lookup('c2', 'O-2')].map(({ id, name, input }) => {
    return { id, name, arguments: input };
  });
  aimock.on({ hasToolResult: true }, { content: 'Both are on their way.' });
  aimock.onMessage('Where', { reasoning: 'Two orders.', content: 'Let me look.', toolCalls });
  const client = new Client(await start(), THREAD);

  const run = client.say('Where are O-1 and O-2?');
  await tools.answer('lookup', 'shipped', 'O-1');
  await run.shows('tool: shipped');
  await tools.answer('lookup', 'packed', 'O-2');
  await run.endsIn('success');

  assert.deepEqual(client.outline, [
    'user: Where are O-1 and O-2?',
    'reasoning: Two orders.',
    'assistant: Let me look.',
    'call: lookup {"orderId":"O-1"}',
    'call: lookup {"orderId":"O-2"}',
    'tool: shipped',
    'tool: packed',
    'assistant: Both are on their way.',
  ]);
  const [{ inputTokens, outputTokens, totalTokens }] = run.last.usage;
  assert.ok(inputTokens > 0 && outputTokens > 0);
  assert.equal(totalTokens, inputTokens + outputTokens);
});

test('a server error is retried without the client noticing', async (t) => {
  const { aimock, start } = await startWithAimock(t);
  aimock.onMessage('Hi', { content: 'Hello there.' });
  aimock.nextRequestError(503);
  const client = new Client(await start(), THREAD);

  await client.say('Hi').endsIn('success');

  assert.deepEqual(client.outline, ['user: Hi', 'assistant: Hello there.']);
  assert.equal(aimock.getRequests().length, 2);
});
