// What each model API sends back and survives, through the whole gateway.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';

import { startAimock } from '../support/aimock.js';
import { Client } from '../support/client.js';
import { INSTRUCTIONS, PICK, pick, startDesk, THREAD } from '../support/desk.js';
import { startGateway } from '../support/gateway.js';
import { MockServer } from '../support/mock-server.js';
import { test } from '../support/test.js';

const OFFER = { tools: [PICK] };
const THINKING = { type: 'thinking', thinking: 'Ask them.', signature: 'c2lnbmVk+/==' };
const REDACTED = { type: 'redacted_thinking', data: 'aGlkZGVu' };
const TOOL_USE = { type: 'tool_use', id: 'p1', name: 'pick', input: {} };
const SUMMARY = [{ type: 'summary_text', text: 'Ask them.' }];
const REASONING = { id: 'rs_1', type: 'reasoning', summary: SUMMARY, encrypted_content: 'c2VjcmV' };
const CALL = { type: 'function_call', call_id: 'p1', name: 'pick', arguments: '{}' };

const block = (index, content, ...deltas) => [
  { type: 'content_block_start', index, content_block: content },
  ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
  { type: 'content_block_stop', index },
];
const stop = (reason, usage) => [
  { type: 'message_delta', delta: { stop_reason: reason }, usage },
  { type: 'message_stop' },
];
const item = (index, content) => {
  return { type: 'response.output_item.done', output_index: index, item: content };
};
const completed = (usage) => ({ type: 'response.completed', response: { usage } });

const APIS = {
  anthropic: {
    path: '/v1/messages',
    headers: { 'x-api-key': 'sk-test', 'anthropic-version': '2023-06-01' },
    members: {
      system: [{ type: 'text', text: INSTRUCTIONS, cache_control: { type: 'ephemeral' } }],
    },
    picks: [
      ...block(0, { type: 'thinking', thinking: '', signature: '' },
        { type: 'thinking_delta', thinking: 'Ask ' },
        { type: 'thinking_delta', thinking: 'them.' },
        { type: 'signature_delta', signature: THINKING.signature }),
      ...block(1, REDACTED),
      ...block(2, TOOL_USE),
      ...stop('tool_use'),
    ],
    answers: [
      ...block(0, { type: 'text', text: '' }, { type: 'text_delta', text: 'Green.' }),
      ...stop('end_turn', { input_tokens: 10, cache_read_input_tokens: 90, output_tokens: 5 }),
    ],
    cutCall: block(0, { ...TOOL_USE, name: 'lookup', input: { orderId: 'O-7' } }),
    error: { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } },
    refusal: 'messages.1.content.0: Invalid `signature` in `thinking` block.',
    answerIn: ({ messages }) => messages[1].content,
    sealed: [THINKING, REDACTED],
    call: TOOL_USE,
  },
  'openai-responses': {
    path: '/v1/responses',
    headers: { authorization: 'Bearer sk-test' },
    members: { instructions: INSTRUCTIONS, store: false, include: ['reasoning.encrypted_content'] },
    picks: [item(0, REASONING), item(1, CALL), completed()],
    answers: [
      { type: 'response.output_text.delta', output_index: 0, delta: 'Green.' },
      completed({
        input_tokens: 100, input_tokens_details: { cached_tokens: 90 }, output_tokens: 5,
      }),
    ],
    cutCall: [item(0, { ...CALL, name: 'lookup', arguments: '{"orderId":"O-7"}' })],
    error: { type: 'response.failed', response: { error: { code: 'server_error' } } },
    refusal: 'The encrypted content for item rs_1 could not be verified.',
    answerIn: ({ input }) => input.slice(1, -1),
    sealed: [REASONING],
    call: CALL,
  },
};

async function startProvider(t, api, settings) {
  const provider = await new MockServer('the provider').start(t);
  const desk = await startDesk(t, { model: { api, url: `${provider.url}/v1`, ...settings } });
  async function stream(events) {
    const request = await provider.next();
    const frames = events.map((data) => `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`);
    request.respond(200, frames.join(''), { 'content-type': 'text/event-stream' });
    return request;
  }
  return { ...desk, provider, stream };
}

async function reachPick({ client, stream }, api) {
  const run = client.say('Choose.', OFFER);
  const request = await stream(api.picks);
  await run.endsIn('success');
  return { run, request };
}

for (const [name, api] of Object.entries(APIS)) {
  test(`${name}: sealed reasoning goes back before its call, after kill -9`, async (t) => {
    const settings = { key: 'sk-test', headers: { 'X-Team': 'desk' }, options: { top_p: 0.5 } };
    const desk = await startProvider(t, name, settings);
    const { run, request } = await reachPick(desk, api);
    assert.equal(request.url, api.path);
    assert.deepEqual(request.headers, { ...request.headers, ...api.headers, 'x-team': 'desk' });
    assert.deepEqual(request.body, { ...request.body, ...api.members, top_p: 0.5, stream: true });
    assert.deepEqual(desk.client.outline.slice(1), ['reasoning: Ask them.', 'call: pick {}']);

    await desk.gateway.kill();
    const next = desk.client.moveTo(await desk.startNode()).addResult('p1', 'green').run(OFFER);
    const { body } = await desk.stream(api.answers);
    await next.endsIn('success');

    assert.deepEqual(api.answerIn(body), [...api.sealed, api.call]);
    assert.doesNotMatch(JSON.stringify([run.events, next.events]), /c2lnbmVk|aGlkZGVu|c2VjcmV/);
    const { inputTokens, cachedInputTokens, outputTokens } = next.last.usage.at(-1);
    assert.deepEqual([inputTokens, cachedInputTokens, outputTokens], [100, 90, 5]);
  });

  test(`${name}: a request whose reasoning is refused is sent once more without`, async (t) => {
    const desk = await startProvider(t, name);
    const refuse = async () => {
      (await desk.provider.next()).respond(400, { error: { message: api.refusal } });
    };
    await reachPick(desk, api);

    const run = desk.client.addResult('p1', 'green').run(OFFER);
    await refuse();
    const { body } = await desk.stream(api.answers);
    await run.endsIn('success');
    assert.deepEqual(api.answerIn(body), [api.call]);

    const hopeless = desk.client.say('Again.');
    await refuse();
    await refuse();
    await hopeless.failsWith('model_error');
  });

  test(`${name}: an error inside 200 and a bare end are retried, and run no call`, async (t) => {
    const { client, stream, tools } = await startProvider(t, name);

    const run = client.say('Which colour?');
    await stream([...api.cutCall, api.error]);
    await stream(api.cutCall);
    await stream(api.answers);
    await run.endsIn('success');

    assert.deepEqual(client.outline, ['user: Which colour?', 'assistant: Green.']);
    assert.equal(tools.requests.length, 0);
  });
}

test("openai-chat: OpenRouter's reasoning_details go back until they are refused", async (t) => {
  const { client, model } = await startDesk(t);
  const details = [{ type: 'reasoning.encrypted', data: 'c2VjcmV', id: 'p1' }];
  const first = client.say('Choose.', OFFER);
  (await model.next()).delta({ reasoning_details: details }).call(pick('p1')).finish();
  await first.endsIn('success');

  const run = client.addResult('p1', 'green').run(OFFER);
  const refused = await model.next();
  refused.respond(422, { message: 'reasoning_details: Extra inputs are not permitted' });
  const repeated = await model.answer('Green.');
  await run.endsIn('success');

  assert.deepEqual(refused.body.messages[2].reasoning_details, details);
  assert.doesNotMatch(repeated.rawBody, /reasoning_details/);
  assert.deepEqual(repeated.conversation, refused.conversation);
});

for (const [example, path] of [['anthropic', '/v1/messages'], ['responses', '/v1/responses']]) {
  test(`examples/${example}.yaml reasons, calls its tool and answers`, async (t) => {
    const aimock = await startAimock(t);
    const toolCalls = [{ name: 'getOrder', arguments: { orderId: 'O-7' } }];
    aimock.on({ toolResultContains: 'shipped' }, { content: 'It has shipped.' });
    aimock.onMessage('Where', { reasoning: 'Look it up.', toolCalls });
    const config = fileURLToPath(new URL(`../../../examples/${example}.yaml`, import.meta.url));
    const env = { ANTHROPIC_URL: `${aimock.url}/v1`, OPENAI_BASE_URL: `${aimock.url}/v1` };
    const gateway = await startGateway(t, ['--config', config, '--data', t.directory()], env);
    const client = new Client(gateway, THREAD);

    await client.say('Where is O-7?').endsIn('success');

    assert.deepEqual(client.outline, [
      'user: Where is O-7?',
      'reasoning: Look it up.',
      'call: getOrder {"orderId":"O-7"}',
      'tool: {"status":"shipped"}',
      'assistant: It has shipped.',
    ]);
    const requests = aimock.getRequests();
    assert.deepEqual(requests.map((request) => request.path), [path, path]);
    // aimock records a request of any API in the shape of Chat Completions.
    const { messages, tools } = requests[1].body;
    assert.deepEqual(messages.map(({ role }) => role), ['system', 'user', 'assistant', 'tool']);
    assert.match(messages[0].content, /^Tell customers/);
    assert.equal(messages[3].tool_call_id, messages[2].tool_calls[0].id);
    assert.deepEqual(tools[0].function.parameters.required, ['orderId']);
  });
}
