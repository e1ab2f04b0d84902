// Guards on tool calls and on answers.
import assert from 'node:assert/strict';

import { AUTH, callersOf } from '../support/callers.js';
import { approve, Client, deny } from '../support/client.js';
import { cancel, lookup, QUICK_RETRY, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';
import { resultOf } from '../support/transcript.js';

function startGuarded(t, checks, more = {}) {
  return startDesk(t, ({ tools }) => ({
    ...more,
    agent: { guard: { url: `${tools.url}/guard`, checks, retry: QUICK_RETRY }, ...more.agent },
  }));
}

const rule = (tools, verdict, more) => tools.answer('guard', { verdict, ...more });

test("a guard gets the call, the results so far and the client's word", async (t) => {
  const { gateway, model, tools } = await startGuarded(t, 'tools', { config: { auth: AUTH } });
  const client = new Client(callersOf(gateway).alice, THREAD);
  const run = client.say('Look twice.', { forwardedProps: { plan: 'platinum' } });
  await model.callTools(lookup('c1', 'O-1'), lookup('c2', 'O-2'));

  const first = await rule(tools, 'allow');
  await tools.answer('lookup', 'shipped', 'O-1');
  const second = await rule(tools, 'deny', { reason: 'One is enough.' });
  const prompt = await model.answer('Done.');
  await run.endsIn('success');

  const call = (id, orderId) => ({ id, name: 'lookup', arguments: { orderId } });
  assert.deepEqual(first.body.toolResults, []);
  assert.deepEqual(second.body, {
    type: 'tool_call',
    toolCall: call('c2', 'O-2'),
    approved: false,
    agentId: 'default',
    toolResults: [{ ...call('c1', 'O-1'), result: 'shipped' }],
    clientClaims: { forwardedProps: { plan: 'platinum' } },
    threadId: THREAD,
    user: 'alice',
  });
  assert.deepEqual(JSON.parse(resultOf(prompt.body.messages, 'c2')), {
    status: 'denied', code: 'guard_denied', message: 'One is enough.',
  });
  assert.doesNotMatch(prompt.rawBody, /platinum/);
});

test('a guard that fails, or gives no verdict, denies', async (t) => {
  const { client, model, tools } = await startGuarded(t, 'tools');
  const run = client.say('Look thrice.');
  await model.callTools(lookup('c1'), lookup('c2'), lookup('c3'));
  for (let count = 0; count < 3; count++) (await tools.called('guard')).respond(503, 'internals');
  await tools.answer('guard', { allowed: true });
  await tools.answer('guard', 'allow');
  await model.answer('I could not.');
  await run.endsIn('success');

  assert.deepEqual(client.outline.slice(4, 7), Array(3).fill('tool: <guard_unavailable>'));
  assert.doesNotMatch(JSON.stringify(run.events), /internals/);
});

test('a guard sees edited arguments, and may want an operator after the user', async (t) => {
  const { gateway, model, tools } = await startGuarded(t, 'tools', { config: { auth: AUTH } });
  const { alice, operator } = callersOf(gateway);
  const client = new Client(alice, THREAD);
  const asked = client.say('Cancel.');
  await model.callTools(cancel('c1'));
  const [own] = (await asked.endsIn('interrupt')).interrupts;

  const escalated = client.resume(approve(own, { orderId: 'O-8' }));
  const needsOperator = { reason: 'That is a large one.', approver: 'operator' };
  const { body } = await rule(tools, 'ask', needsOperator);
  const [second] = (await escalated.endsIn('interrupt')).interrupts;
  assert.deepEqual([body.toolCall.arguments, body.approved], [{ orderId: 'O-8' }, true]);
  assert.equal(second.message, needsOperator.reason);
  const refused = await client.resume(approve(second)).endsIn('interrupt');
  assert.equal(refused.notices[0].code, 'operator_required');

  await operator.accept(THREAD, { type: 'resume', ...approve(second, { orderId: 'O-9' }) });
  const again = await rule(tools, 'ask', needsOperator);
  assert.deepEqual(again.body.toolCall.arguments, { orderId: 'O-9' });
  await tools.answer('cancel', 'refunded', 'O-9');
  await model.answer('Cancelled.');
  await alice.untilStatus(THREAD, 'idle');
});

test('a journaled verdict outlives the node, and a guard in mid-call is asked again', async (t) => {
  const desk = await startGuarded(t, 'tools');
  const { client, model, tools } = desk;
  const other = await desk.startNode();
  const run = client.say('Look.');
  await model.callTools(lookup('c1'));
  const lost = await tools.called('guard');
  await desk.gateway.kill();
  await run.broken();

  const repeated = await rule(tools, 'ask');
  assert.equal(repeated.headers['idempotency-key'], lost.headers['idempotency-key']);
  const { interrupts } = await client.moveTo(other).run().endsIn('interrupt');
  await other.kill();
  const resumed = client.moveTo(await desk.startNode()).resume(approve(interrupts[0]));
  await tools.answer('lookup', 'shipped');
  await model.answer('Shipped.');
  await resumed.endsIn('success');
});

test('a guarded answer reaches no client until it is allowed', async (t) => {
  const { client, gateway, model, tools } = await startGuarded(t, 'answer');
  const run = client.say('Tell me.');
  (await model.next()).reasoning('A secret thought.').text('A secret').text(' word.').finish();
  const asked = await tools.called('guard');
  assert.equal(asked.body.answer, 'A secret word.');
  assert.equal((await gateway.messages(THREAD)).length, 1);
  asked.respond(200, { verdict: 'deny', reason: 'Keep the secret.' });

  const retry = await model.answer('I cannot say.');
  await rule(tools, 'allow');
  await run.endsIn('success');

  assert.equal(retry.conversation[1], 'assistant: A secret word.');
  assert.match(retry.conversation[2], /^user: .*Keep the secret\.$/);
  assert.deepEqual(client.outline, ['user: Tell me.', 'assistant: I cannot say.']);
  assert.doesNotMatch(JSON.stringify(run.events), /secret/);
});

test('a person may be asked about an answer', async (t) => {
  const { client, model, tools } = await startGuarded(t, 'answer');
  const review = async (run, text) => {
    await model.answer(text);
    await rule(tools, 'ask');
    return (await run.endsIn('interrupt')).interrupts[0];
  };
  const first = await review(client.say('Tell me.'), 'Rude.');
  const second = await review(client.resume(deny(first)), 'Polite.');
  assert.deepEqual(client.outline, ['user: Tell me.']);

  await client.resume(approve(second)).endsIn('success');
  assert.deepEqual(client.outline, ['user: Tell me.', 'assistant: Polite.']);
});

test('a turn fails when its answers stay denied, or the guard is away', async (t) => {
  const { client, model, tools } = await startGuarded(t, 'answer', { agent: { maxRepairs: 0 } });
  const denied = client.say('One.');
  await model.answer('No good.');
  await rule(tools, 'deny', { reason: 'It says "no good".' });
  await denied.failsWith('answer_denied');
  assert.doesNotMatch(JSON.stringify(denied.events), /no good/i);

  const unchecked = client.say('Two.');
  await model.answer('Fine.');
  (await tools.called('guard')).respond(404, '');
  await unchecked.failsWith('guard_unavailable');
  assert.deepEqual(client.outline, ['user: One.', 'user: Two.']);
});

test('a call that awaits approval holds back the next; an odd approver is strict', async (t) => {
  const { gateway, model, tools } = await startGuarded(t, 'tools', { config: { auth: AUTH } });
  const { alice, operator } = callersOf(gateway);
  const run = new Client(alice, THREAD).say('Look twice.');
  await model.callTools(lookup('c1', 'O-1'), lookup('c2', 'O-2'));
  await rule(tools, 'ask', { approver: 'Operator' });
  const { interrupts } = await run.endsIn('interrupt');
  assert.deepEqual(interrupts.map(({ metadata }) => metadata), [{ approver: 'operator' }]);

  await operator.accept(THREAD, { type: 'resume', ...approve(interrupts[0]) });
  await tools.answer('lookup', 'shipped', 'O-1');
  assert.equal((await rule(tools, 'deny')).body.toolResults[0].result, 'shipped');
  await model.answer('Done.');
  await alice.untilStatus(THREAD, 'idle');
});

test('a doubled key, which a guard and a tool could read differently, is refused', async (t) => {
  const { client, model } = await startGuarded(t, 'tools');
  const run = client.say('Look.');
  await model.callTools({ ...lookup('c1'), input: '{"orderId":"O-1","orderId":"O-2"}' });
  assert.match((await model.answer('Sorry.')).rawBody, /invalid_arguments.*same key twice/);
  await run.endsIn('success');
});

test('no reason quotes a withheld answer to the user', async (t) => {
  const agent = { output: { type: 'object', additionalProperties: false } };
  const { client, model, tools } = await startGuarded(t, 'answer', { agent });
  const run = client.say('Tell me.');
  await model.answer('{"secret":1}');
  await model.answer('{}');
  await rule(tools, 'ask', { reason: 'It hides a secret.', approver: 'operator' });
  await run.endsIn('interrupt');
  assert.doesNotMatch(JSON.stringify(run.events), /secret/);
});

test('a suggestion cannot wait for a person, so `ask` denies it', async (t) => {
  const { gateway, model, tools, redis } = await startGuarded(t, 'answer');
  const messages = [{ id: 'm', role: 'user', content: 'Ideas?' }];
  const asking = gateway.post('/agent/default/suggest', { threadId: 't', runId: 'r', messages });
  await model.answer('A secret.');
  await rule(tools, 'ask');

  const { text } = await asking;
  assert.match(text, /"RUN_ERROR".*"answer_denied"/);
  assert.doesNotMatch(text, /secret|interrupt/);
  await redis.assertEmpty();
});
