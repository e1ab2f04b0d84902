// Tools that the client offers and runs.
import assert from 'node:assert/strict';

import { approve, Client } from '../support/client.js';
import { cancel, chat, lookup, PICK, pick, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';

const OFFER = { tools: [PICK] };

async function reachClientCalls({ client, model }, ...ids) {
  const run = client.say('Choose.', OFFER);
  const request = await model.callTools(...ids.map(pick));
  await run.endsIn('success');
  assert.deepEqual(run.last.outcome.pendingToolCallIds, ids);
  return request;
}

test('a client tool ends the run with its call pending, and its result continues', async (t) => {
  const desk = await startDesk(t);
  const offered = await reachClientCalls(desk, 'p1');
  assert.deepEqual(offered.body.tools.find((tool) => tool.function.name === 'pick').function, PICK);
  const { status, pendingToolCallIds } = await desk.gateway.thread(THREAD);
  assert.deepEqual([status, pendingToolCallIds], ['waiting', ['p1']]);

  const run = desk.client.addResult('p1', 'green', 'result-1').run(OFFER);
  const request = await desk.model.answer('Green it is.');
  await run.endsIn('success');

  assert.deepEqual(request.conversation, ['user: Choose.', 'call: pick {}', 'tool: green']);
  assert.equal(desk.client.messages[2].id, 'result-1');
  assert.deepEqual(run.last.outcome?.pendingToolCallIds ?? [], []);
});

test('after a reload the call is still open, and its result sent twice continues once',
  async (t) => {
    const desk = await startDesk(t);
    await reachClientCalls(desk, 'p1');
    const reloaded = await new Client(desk.gateway, THREAD).run().endsIn('success');
    assert.deepEqual(reloaded.last.outcome.pendingToolCallIds, ['p1']);
    assert.deepEqual(reloaded.client.outline, ['user: Choose.', 'call: pick {}']);

    const first = reloaded.client.addResult('p1', 'green').run(OFFER);
    const completion = await desk.model.next();
    const second = desk.client.addResult('p1', 'red').run(OFFER);
    await second.started();
    completion.text('Green it is.').finish();
    await first.endsIn('success');
    await second.endsIn('success');

    assert.deepEqual(desk.client.outline.slice(2), ['tool: green', 'assistant: Green it is.']);
    assert.equal(desk.model.requests.length, 2);
  });

test('a user message closes an unanswered call and starts its own turn', async (t) => {
  const desk = await startDesk(t);
  await reachClientCalls(desk, 'p1');
  const client = new Client(desk.gateway, THREAD);
  await client.run().endsIn('success');

  const request = await chat({ ...desk, client }, 'Never mind.', 'All right.', OFFER);

  const expected = ['user: Choose.', 'call: pick {}', 'tool: <cancelled>', 'user: Never mind.'];
  assert.deepEqual(request.conversation, expected);
  assert.deepEqual(client.outline, [...expected, 'assistant: All right.']);
});

test('the turn waits until every client call has its result', async (t) => {
  const desk = await startDesk(t);
  await reachClientCalls(desk, 'p1', 'p2');

  const partial = await desk.client.addResult('p2', 'red').run(OFFER).endsIn('success');
  assert.deepEqual(partial.last.outcome.pendingToolCallIds, ['p1']);

  const rest = desk.client.addResult('p1', 'green').run(OFFER);
  const request = await desk.model.answer('Green and red.');
  await rest.endsIn('success');
  assert.deepEqual(request.conversation.slice(-2), ['tool: green', 'tool: red']);
});

test('one step may mix a client tool, a server tool and an approval', async (t) => {
  const { client, model, tools } = await startDesk(t);
  const asked = client.say('Do it all.', OFFER);
  await model.callTools(pick('p1'), lookup('c1'), cancel('c2'));
  await tools.answer('lookup', 'shipped');
  await asked.endsIn('interrupt');

  client.addResult('p1', 'green');
  const resumed = client.run({ ...OFFER, resume: [approve(asked.interrupts[0])] });
  await tools.answer('cancel', 'refunded');
  const request = await model.answer('Done.');
  await resumed.endsIn('success');

  const results = ['tool: green', 'tool: shipped', 'tool: refunded'];
  assert.deepEqual(request.conversation.slice(-3), results);
});

test('a result that nothing waits for is dropped and starts no turn', async (t) => {
  const desk = await startDesk(t);
  await chat(desk, 'Hi', 'Hello');

  await desk.client.addResult('no-such-call', 'green').run(OFFER).endsIn('success');

  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hello']);
  assert.equal(desk.model.requests.length, 1);
});

test('a server tool wins over a client tool of the same name', async (t) => {
  const { client, model } = await startDesk(t);

  const run = client.say('Cancel O-7.', { tools: [{ ...PICK, name: 'cancel' }] });
  const request = await model.callTools(cancel('c1'));
  await run.endsIn('interrupt');

  const offered = request.body.tools.filter((tool) => tool.function.name === 'cancel');
  assert.deepEqual(offered.map((tool) => tool.function.description), ['Cancel an order.']);
});
