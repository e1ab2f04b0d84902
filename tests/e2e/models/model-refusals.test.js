// What the gateway makes of a provider's refusals and endings, within one turn.
import assert from 'node:assert/strict';

import { chat, lookup, NO_RETRY, startDesk } from '../support/desk.js';
import { startModel } from '../support/model-mock.js';
import { test } from '../support/test.js';
import { resultOf, toolCalls } from '../support/transcript.js';

const CRASH = 'Internal Server Error';

const image = (value) => {
  return { type: 'image', source: { type: 'data', mimeType: 'image/png', value } };
};

test('a malformed sample is retried, and a filtered or unknown ending fails', async (t) => {
  const { client, model } = await startDesk(t);

  const run = client.say('Hi');
  (await model.next()).finish({ reason: 'function_call_filter: MALFORMED_FUNCTION_CALL' });
  (await model.next()).respond(400, { error: { message: 'Failed.', code: 'tool_use_failed' } });
  const usage = {
    prompt_tokens: 9, completion_tokens: 1, prompt_tokens_details: { cache_write_tokens: 7 },
  };
  await model.answer('Hello', { usage });
  await run.endsIn('success');
  assert.equal(run.last.usage[0].cacheWriteInputTokens, 7);

  for (const reason of ['content_filter: RECITATION', 'tired']) {
    const failing = client.say('Go on.');
    await model.answer('It was', { reason });
    await failing.failsWith('model_error');
    assert.ok(failing.last.message.includes(reason));
  }
});

test('a refused image costs no attempt, no later request and no other image', async (t) => {
  const desk = await startDesk(t, { model: { retry: NO_RETRY } });
  const message = 'Could not process image';
  const refusals = {
    BadA: (request) => request.respond(400, { error: { message } }),
    BadB: (request) => request.send({ error: { message, code: 400 } }).end(),
    BadC: async (request) => {
      request.respond(500, CRASH);
      (await desk.model.next()).respond(500, CRASH);
    },
  };

  await chat(desk, [image('Good')], 'A cat.');
  for (const [value, refuse] of Object.entries(refusals)) {
    const run = desk.client.say([image(value)]);
    const refused = await desk.model.next();
    assert.deepEqual(refused.rawBody.match(/Bad[A-C]/g), [value]);
    await refuse(refused);
    const repeated = await desk.model.answer('I cannot see it.');
    await run.endsIn('success');
    assert.match(repeated.conversation[0], /base64,Good/);
    assert.match(repeated.conversation.at(-1), /left out: the model's provider refused it/);
  }
});

test("what a model wrote, or a server's passing failure, changes no later request", async (t) => {
  const desk = await startDesk(t);
  const { client, model } = desk;
  const first = await chat(desk, [image('Good')], 'A cat.');
  const groq = (message) => ({ error: { message, code: 'tool_use_failed' } });
  const llama = (output) => ({ error: { message: `Failed to parse input at pos 0: ${output}` } });
  const failures = [
    [400, groq('tool call validation failed: parameters for tool lookup did not match schema')],
    [400, groq("attempted to call tool 'system role' which was not in request.tools")],
    [400, groq('Failed to call a function. Please adjust your prompt.')],
    [500, llama('<tool_call>An image is larger than my context window')],
    [500, CRASH],
  ];

  for (const [status, body] of failures) {
    const run = client.say('Go on.');
    const failed = await model.next();
    failed.respond(status, body);
    const repeated = await model.answer('Yes.');
    await run.endsIn('success');
    assert.deepEqual(repeated.body, failed.body);
    assert.deepEqual(run.notices.filter(({ code }) => /left_out|shortened/.test(code)), []);
  }

  const run = client.say('Go on.');
  (await model.next()).respond(500, { error: { message: 'Could not render the system role.' } });
  await model.answer('Yes.');
  await run.endsIn('success');
  assert.equal((await chat(desk, 'Go on.', 'Yes.')).system, first.system);
});

test('a refusal that names its cause starts no search among the attachments', async (t) => {
  const desk = await startDesk(t, { model: { retry: NO_RETRY } });
  const { client, model } = desk;
  await chat(desk, ['Img1', 'Img2', 'Img3'].map(image), 'Cats.');

  const refusals = [
    (request) => request.respond(400, { error: { message: 'Your credit balance is too low.' } }),
    (request) => request.send({ error: { message: 'No.', code: 402 } }).end(),
  ];
  for (const refuse of refusals) {
    const run = client.say('Go on.');
    refuse(await model.next());
    await run.failsWith('model_error');
  }

  const run = client.say('Go on.');
  (await model.next()).respond(500, { error: { message: 'image input is not supported' } });
  assert.doesNotMatch((await model.answer('I cannot see.')).rawBody, /base64/);
  await run.endsIn('success');
  assert.doesNotMatch((await chat(desk, 'Go on.', 'No.')).rawBody, /base64/);
});

test('a content filter costs the summary only if nothing else helps', async (t) => {
  const desk = await startDesk(t);
  const { client, model } = desk;
  const refuse = async (code) => (await model.next()).respond(400, { error: { code } });
  await chat(desk, 'Long '.repeat(2000), 'Noted.');
  const summarised = client.say('Go on.');
  await refuse('context_length_exceeded');
  await model.answer('The order is O-7.');
  await model.answer('Well.');
  await summarised.endsIn('success');
  const failing = client.say('Rude');
  await model.fail(403);
  await failing.failsWith('model_error');

  const run = client.say('Sorry');
  await refuse('content_filter');
  const second = await model.next();
  assert.doesNotMatch(second.rawBody, /Rude/);
  assert.match(second.rawBody, /The order is O-7/);
  second.respond(400, { error: { code: 'content_filter' } });
  assert.doesNotMatch((await model.answer('Fine.')).rawBody, /The order is O-7/);
  await run.endsIn('success');
});

test('tools go out in a form that providers take, and keep their names and schemas', async (t) => {
  const pair = { type: 'array', prefixItems: [{ type: 'string' }, { type: 'number' }] };
  const parameters = { type: 'object', properties: { pair } };
  const { client, model } = await startDesk(t, { lookup: { parameters } });
  const chart = { name: 'ui.show chart', description: 'Show.', parameters: { type: 'object' } };

  const run = client.say('Show it.', { tools: [chart] });
  const first = await model.callTools({ id: 'c1', name: 'lookup', input: { pair: [1, 'a'] } });
  const second = await model.callTools({ id: 'c2', name: 'ui_show_chart', input: {} });
  await run.endsIn('success');

  const offered = first.body.tools.map((tool) => tool.function);
  assert.deepEqual(offered[0].parameters.properties.pair.items, { anyOf: pair.prefixItems });
  assert.deepEqual(offered.at(-1), {
    ...chart, name: 'ui_show_chart', parameters: { type: 'object', properties: {} },
  });
  assert.match(resultOf(second.body.messages, 'c1'), /pair\[0\]/);
  assert.equal(client.outline.at(-1), 'call: ui.show chart {}');
});

test("a fallback gets no signature of the first model's, and Gemini a stand-in", async (t) => {
  const other = await startModel(t);
  const fallback = { api: 'openai-chat', url: `${other.url}/v1`, name: 'mock' };
  const { client, model, tools } = await startDesk(t, { model: { retry: NO_RETRY, fallback } });
  const signed = (signature) => ({ google: { thought_signature: signature } });

  const run = client.say('Where is O-7?');
  (await model.next()).call(lookup('c1')).delta({ extra_content: signed('c2ln') }).finish();
  await tools.answer('lookup', 'shipped');
  await model.fail(503);
  const refused = await other.next();
  refused.respond(400, [{ error: { message: 'Function call is missing a thought_signature' } }]);
  const repeated = await other.answer('It has shipped.');
  await run.endsIn('success');

  assert.doesNotMatch(refused.rawBody, /extra_content/);
  const [call] = toolCalls(repeated.body.messages);
  assert.deepEqual(call.extra_content, signed('skip_thought_signature_validator'));
});
