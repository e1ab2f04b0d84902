// The examples of docs/agents.md, on aimock.
import assert from 'node:assert/strict';

import { approve } from '../support/client.js';
import { THREAD } from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { Process } from '../support/process.js';
import { test } from '../support/test.js';
import { examplePath, startToolExample } from '../support/tool-example.js';
import { startTools } from '../support/tool-mock.js';
import { outline } from '../support/transcript.js';

async function ask(gateway, message) {
  return (await gateway.post('/agent/default/ask', { threadId: THREAD, message })).body;
}

test('examples/answer.yaml answers', async (t) => {
  const { gateway, prompts } = await startToolExample(t, 'answer.yaml', {}, ['The sea rising.']);
  assert.equal((await ask(gateway, 'What is a tide?')).output, 'The sea rising.');
  assert.deepEqual(outline(prompts()[0].messages), [
    'system: Answer in one sentence.', 'user: What is a tide?',
  ]);
});

test('examples/memory.yaml sends the model the earlier requests', async (t) => {
  const { gateway, prompts } = await startToolExample(t, 'memory.yaml', {}, ['Hello.', 'Ada.']);
  await ask(gateway, 'I am Ada.');
  assert.equal((await ask(gateway, 'Who am I?')).output, 'Ada.');
  assert.deepEqual(outline(prompts()[1].messages).slice(1), [
    'user: I am Ada.', 'assistant: Hello.', 'user: Who am I?',
  ]);
});

test('examples/tool.yaml runs the tool only with valid arguments', async (t) => {
  const { gateway, results } = await startToolExample(t, 'tool.yaml', {}, [
    ['forecast', { city: 'Oslo', days: 30 }], ['forecast', { city: 'Oslo', days: 7 }], 'Clear.',
  ]);
  assert.equal((await ask(gateway, 'Weather in Oslo?')).output, 'Clear.');
  assert.match(results()[0], /invalid_arguments.*days/);
  assert.equal(results()[1], '{"sky":"clear","celsius":4}');
});

test('examples/approval.yaml waits for a signal', async (t) => {
  const { gateway, prompts, results } = await startToolExample(t, 'approval.yaml', {}, [
    ['refund', { orderId: 'O-7' }], 'Refunded.',
  ]);
  const { status, interrupts } = await ask(gateway, 'Refund O-7.');
  assert.deepEqual([status, prompts().length], ['waiting', 1]);
  await gateway.accept(THREAD, { type: 'resume', ...approve(interrupts[0]) });
  await gateway.untilStatus(THREAD, 'idle');
  assert.deepEqual(results(), ['{"refunded":true}']);
});

test('examples/output.yaml gives a value', async (t) => {
  const output = { topic: 'billing', urgent: true };
  const { gateway, prompts } = await startToolExample(t, 'output.yaml', {}, [
    '{"topic":"money","urgent":true}', JSON.stringify(output),
  ]);
  assert.deepEqual((await ask(gateway, 'I was charged twice!')).output, output);
  assert.match(prompts()[0].messages[0].content, /JSON Schema.*"billing"/s);
  assert.match(prompts()[1].messages.at(-1).content, /\$\.topic/);
});

test('examples/state.yaml keeps a list', async (t) => {
  const patch = [{ op: 'add', path: '/items', value: ['milk'] }];
  const { gateway, prompts } = await startToolExample(t, 'state.yaml', {}, [
    ['update_state', { patch }], 'Added.',
  ]);
  await ask(gateway, 'Add milk.');
  assert.deepEqual(await gateway.state(THREAD), { items: ['milk'] });
  assert.match(prompts()[0].tools[0].function.description, /"items"/);
});

test('examples/support.yaml is steered, and later compacted', async (t) => {
  const orders = await startTools(t);
  const env = { ORDERS_URL: orders.url, DEBOUNCE: '10ms', COMPACT_AFTER: '1KiB' };
  const { aimock, client, gateway, prompts } = await startToolExample(t, 'support.yaml', env, []);
  aimock.on({ predicate: ({ tools }) => !tools }, { content: 'O-8 is late.' });
  aimock.onMessage('Where', { toolCalls: [{ name: 'getOrder', arguments: { orderId: 'O-7' } }] });
  aimock.onMessage(/./, { content: 'I see.' });

  const run = client.say('Where is O-7?');
  const call = await orders.called('orders/O-7');
  await gateway.accept(THREAD, { type: 'message', content: 'I meant O-8.' });
  call.respond(200, 'delayed '.repeat(200));
  await run.endsIn('success');
  assert.deepEqual(prompts()[1].messages.slice(-2).map(({ role }) => role), ['tool', 'user']);

  await client.say('Thanks.').endsIn('success');
  assert.match(prompts()[2].messages[1].content, /Where is O-7.*delayed/s);
  const last = outline(prompts()[3].messages);
  assert.match(last[1], /O-8 is late\.\n\n.*from here\.\n\nI meant O-8\.$/);
  assert.deepEqual(last.slice(2), ['assistant: I see.', 'user: Thanks.']);
  assert.equal(client.outline[0], 'user: Where is O-7?');
});

test('examples/guard.yaml keeps to its budget', async (t) => {
  const script = examplePath('guard/server.js');
  const guard = new Process(t, process.execPath, [script], { env: { PORT: '0' } });
  const env = { GUARD_URL: await guard.until('the guard listens', () => guard.stdout.trim()) };
  const buy = (price) => ['buy', { item: 'a pen', price }];
  const { client, results } = await startToolExample(t, 'guard.yaml', env, [
    buy(30), buy(60), buy(20), 'Two of three.',
  ]);

  const [interrupt] = (await client.say('Buy pens.').endsIn('interrupt')).interrupts;
  assert.equal(interrupt.message, 'Buy a pen for 60?');
  await client.resume(approve(interrupt)).endsIn('success');
  assert.deepEqual(results().slice(0, 2), Array(2).fill('{"bought":true}'));
  assert.match(results()[2], /guard_denied.*Only 10 /);
});

test('examples/progress.yaml shows each step and retry to a follower', async (t) => {
  const reports = await startTools(t);
  const env = { REPORTS_URL: reports.url };
  const steps = [['buildReport', {}], 'Done'];
  const { gateway } = await startToolExample(t, 'progress.yaml', env, steps);
  const follower = await follow(t, gateway, THREAD);
  const answer = ask(gateway, 'Build the report.');
  (await reports.called('reports')).respond(503, 'busy');
  await reports.answer('reports', 'built');
  await answer;
  await follower.untilRunsEnded(2);

  const feed = follower.events.flatMap(({ type, stepName, name, value }) => {
    if (name === 'agui-gateway.retry') return [`retry ${value.attempt} in ${value.delayMs}`];
    return stepName ? [`${type} ${stepName.split(':', 2).join(':')}`] : [];
  });
  const step = (name) => [`STEP_STARTED ${name}`, `STEP_FINISHED ${name}`];
  const [model, tool] = [step('model'), step('tool:buildReport')];
  assert.deepEqual(feed, [...model, ...tool, 'retry 1 in 250', ...tool, ...model]);
});
