// What is sent to an OpenAI-compatible server, and the dialects in which such servers answer.
import assert from 'node:assert/strict';

import { Client } from '../support/client.js';
import { chat, INSTRUCTIONS, lookup, ORDER_SCHEMA, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';
import { toolCalls } from '../support/transcript.js';

const LOOKUP_O7 = { name: 'lookup', arguments: '{"orderId":"O-7"}' };

/** A turn with two steps of calls, the first with reasoning. Resolves with its last request. */
async function lookUpTwice({ client, model, tools }) {
  const run = client.say('Where is O-7?');
  (await model.next()).reasoning('Look it up.').call(lookup('c1')).finish();
  await tools.answer('lookup', 'packed');
  await model.callTools(lookup('c2'));
  await tools.answer('lookup', 'shipped');
  const request = await model.answer('It has shipped.');
  await run.endsIn('success');
  return request;
}

test('a request carries the configured model, key, headers, options and tools', async (t) => {
  const model = { key: 'sk-test', headers: { 'X-Team': 'desk' }, options: { temperature: 0.2 } };
  const desk = await startDesk(t, { model });

  const { method, url, headers, body } = await chat(desk, 'Hi', 'Hello');

  assert.equal(`${method} ${url}`, 'POST /v1/chat/completions');
  assert.equal(headers.authorization, 'Bearer sk-test');
  assert.equal(headers['x-team'], 'desk');
  assert.deepEqual([body.model, body.stream, body.temperature], ['mock', true, 0.2]);
  assert.deepEqual(body.messages, [
    { role: 'system', content: INSTRUCTIONS },
    { role: 'user', content: 'Hi' },
  ]);
  assert.deepEqual(body.tools[0], {
    type: 'function',
    function: { name: 'lookup', description: 'Look up an order.', parameters: ORDER_SCHEMA },
  });
});

test('an agent without a key or tools sends neither', async (t) => {
  const desk = await startDesk(t, { agent: { tools: undefined } });

  const { headers, body } = await chat(desk, 'Hi', 'Hello');

  assert.equal(headers.authorization, undefined);
  assert.equal(body.tools, undefined);
});

test('parallel calls that all have index 0 and no id become separate calls', async (t) => {
  const { client, model, tools } = await startDesk(t);
  const orders = ['O-1', 'O-2', 'O-3'];

  for (const question of ['Where are they?', 'And now?']) {
    const run = client.say(question);
    const completion = await model.next();
    for (const order of orders) completion.call(lookup(undefined, order), 0);
    completion.finish();
    for (const order of orders) await tools.answer('lookup', order, order);
    const request = await model.answer('On their way.');
    await run.endsIn('success');
    assert.deepEqual(request.conversation.slice(-3), ['tool: O-1', 'tool: O-2', 'tool: O-3']);
  }

  assert.equal(new Set(toolCalls(client.messages).map(({ id }) => id)).size, 6);
});

test("a provider's call id is kept until it repeats within the thread", async (t) => {
  const { client, model, tools } = await startDesk(t);

  const run = client.say('Where are O-1 and O-2?');
  await model.callTools(lookup('call_0', 'O-1'));
  const first = await tools.answer('lookup', 'shipped', 'O-1');
  await model.callTools(lookup('call_0', 'O-2'));
  const second = await tools.answer('lookup', 'packed', 'O-2');
  await model.answer('On their way.');
  await run.endsIn('success');

  const [kept, generated] = toolCalls(client.messages).map(({ id }) => id);
  assert.equal(kept, 'call_0');
  assert.notEqual(generated, 'call_0');
  assert.notEqual(first.headers['idempotency-key'], second.headers['idempotency-key']);
});

test("Gemini's call without an index runs, and its signature goes back, even after a restart",
  async (t) => {
    const desk = await startDesk(t);
    const signature = { google: { thought_signature: 'c2lnbmVk+/==' } };
    const run = desk.client.say('Where is O-7?');
    (await desk.model.next())
      .delta({ tool_calls: [{ id: 'g1', type: 'function', function: LOOKUP_O7 }] })
      .delta({ tool_calls: [{ extra_content: signature }] })
      .finish({ reason: 'stop' });
    await desk.tools.answer('lookup', 'shipped');
    const next = await desk.model.answer('It has shipped.');
    await run.endsIn('success');

    await desk.gateway.stop();
    const client = new Client(await desk.startNode(), THREAD);
    const later = await chat({ ...desk, client }, 'Thanks', 'You are welcome.');

    for (const request of [next, later]) {
      const calls = toolCalls(request.body.messages);
      assert.deepEqual(calls.map((call) => call.extra_content), [signature]);
    }
  });

test("Azure's chunks without choices or a delta add nothing", async (t) => {
  const { client, model } = await startDesk(t);

  const run = client.say('Hello');
  (await model.next())
    .send({ choices: [], prompt_filter_results: [{ prompt_index: 0 }] })
    .delta({ role: 'assistant', content: '', refusal: null })
    .text('Hi')
    .send({ choices: [{ index: 0, content_filter_results: { hate: { filtered: false } } }] })
    .finish();
  await run.endsIn('success');

  assert.equal(client.messages.length, 2);
  assert.deepEqual(run.ofType('TEXT_MESSAGE_CONTENT').map(({ delta }) => delta), ['Hi']);
});

test('an answer that has a finish reason but no [DONE] is complete', async (t) => {
  const { client, model } = await startDesk(t);

  const run = client.say('Hi');
  (await model.next()).delta({ content: 'Hello' }, 'stop').end();
  await run.endsIn('success');

  assert.deepEqual(client.outline, ['user: Hi', 'assistant: Hello']);
});

test('an empty answer ends the turn and is left out of later requests', async (t) => {
  const desk = await startDesk(t);
  await chat(desk, 'One', '');

  const request = await chat(desk, 'Two', 'Second');

  assert.deepEqual(request.conversation, ['user: One\n\nTwo']);
});

test('with sendReasoning every tool turn carries reasoning_content, even empty', async (t) => {
  const request = await lookUpTwice(await startDesk(t, { model: { sendReasoning: true } }));

  const toolTurns = request.body.messages.filter((message) => message.tool_calls);
  assert.deepEqual(toolTurns.map((message) => message.reasoning_content), ['Look it up.', '']);
});

test('without sendReasoning no reasoning goes back', async (t) => {
  const request = await lookUpTwice(await startDesk(t));

  assert.doesNotMatch(request.rawBody, /reasoning_content|Look it up/);
});
