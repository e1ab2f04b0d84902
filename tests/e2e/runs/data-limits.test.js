// The limits on the shape and size of data: each passes at its value and fails just past it.
import assert from 'node:assert/strict';

import { stateSnapshot } from '../support/agui-events.js';
import { Client, user } from '../support/client.js';
import { chat, lookup, startDesk, THREAD } from '../support/desk.js';
import { assertError, startGateway, threadPath, writeConfig } from '../support/gateway.js';
import { startRedis } from '../support/redis.js';
import { test } from '../support/test.js';
import { outline } from '../support/transcript.js';
import { AgentMock, converse } from '../support/upstream.js';

/** Eight values, three levels deep. */
const INPUT = { threadId: THREAD, runId: 'r1', messages: [user('m1', 'Hi')] };

const nested = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth));
const zeros = (count) => Array(count).fill(0);
const startLimited = (t, limits) => startDesk(t, { config: { limits } });

async function startLimitedUpstream(t, limits) {
  const [agent, redis] = [await new AgentMock().start(t), await startRedis(t)];
  const config = writeConfig(t, { limits, agents: { default: { upstream: { url: agent.url } } } });
  const gateway = await startGateway(t, ['--config', config, '--redis', redis.url]);
  return { agent, client: new Client(gateway, THREAD) };
}

async function assertRuns({ gateway, model }, body) {
  const running = gateway.post('/', body);
  await model.answer('Hello');
  assert.match((await running).text, /"RUN_FINISHED"/);
}

async function assertFails(run, code, message) {
  await run.failsWith(code);
  assert.match(run.last.message, message);
}

/** `event` as JSON, padded so that its `data: ` line has this many bytes. */
function padded(event, bytes) {
  return JSON.stringify(event).padEnd(bytes - 'data: '.length);
}

test('limits.jsonDepth bounds a request', async (t) => {
  const desk = await startLimited(t, { jsonDepth: 10 });

  const refused = await desk.gateway.post('/', { ...INPUT, state: nested(10) });

  assertError(refused, 413, 'request_too_large', /limits\.jsonDepth/);
  await desk.redis.assertEmpty();
  await assertRuns(desk, { ...INPUT, state: nested(9) });
});

test('limits.jsonValues bounds a request', async (t) => {
  const desk = await startLimited(t, { jsonValues: 100 });

  const refused = await desk.gateway.post('/', { ...INPUT, state: zeros(92) });

  assertError(refused, 413, 'request_too_large', /limits\.jsonValues/);
  await desk.redis.assertEmpty();
  await assertRuns(desk, { ...INPUT, state: zeros(91) });
});

test('limits.idLength bounds the ids that a request coins', async (t) => {
  const desk = await startLimited(t, { idLength: 64 });
  const [longest, tooLong] = ['x'.repeat(64), 'x'.repeat(65)];
  const requests = [
    ['/', { ...INPUT, threadId: tooLong }],
    ['/', { ...INPUT, runId: tooLong }],
    ['/', { ...INPUT, messages: [user(tooLong, 'Hi')] }],
    ['/agent/default/ask', { message: 'Hi', threadId: tooLong }],
    [threadPath(THREAD, '/signals'), { type: 'message', content: 'Hi', id: tooLong }],
    [threadPath(tooLong, '/signals'), { type: 'message', content: 'Hi' }],
  ];

  for (const [path, body] of requests) {
    assertError(await desk.gateway.post(path, body), 400, 'invalid_request', /limits\.idLength/);
  }

  await desk.redis.assertEmpty();
  await assertRuns(desk, { threadId: longest, runId: longest, messages: [user(longest, 'Hi')] });
});

test("limits.modelEventSize and limits.jsonValues bound a model's event", async (t) => {
  const desk = await startLimited(t, { modelEventSize: '1KiB', jsonValues: 100 });
  const chunk = { choices: [{ delta: { content: 'Hello' } }] };
  const answerWith = async (data) => (await desk.model.next()).send(data).finish();

  const longest = desk.client.say('One');
  await answerWith(padded(chunk, 1024));
  await longest.endsIn('success');

  const tooLong = desk.client.say('Two');
  await answerWith(padded(chunk, 1025));
  await assertFails(tooLong, 'model_error', /limits\.modelEventSize/);

  const tooMany = desk.client.say('Three');
  await answerWith({ ...chunk, more: zeros(100) });
  await assertFails(tooMany, 'model_error', /limits\.jsonValues/);

  await chat(desk, 'Four', 'Hello');
});

test("limits.modelEventSize and limits.jsonDepth bound an upstream's event", async (t) => {
  const upstream = await startLimitedUpstream(t, { modelEventSize: '1KiB', jsonDepth: 10 });
  const { agent, client } = upstream;
  const answerWith = async (write) => {
    const attempt = await agent.begin();
    const repeatedBytes = 4 * Number(attempt.headers['content-length']);
    attempt.write(`data: ${write(repeatedBytes)}\n\n`).finish();
  };
  const step = (bytes) => {
    const event = { type: 'STEP_STARTED', stepName: '' };
    return JSON.stringify({ ...event, stepName: 'x'.repeat(bytes - JSON.stringify(event).length) });
  };

  const largest = client.say('One');
  await answerWith((repeatedBytes) => padded(stateSnapshot(nested(9)), 1024 + repeatedBytes));
  await largest.endsIn('success');

  const tooLong = client.say('Two');
  await answerWith((repeatedBytes) => padded(stateSnapshot({}), 1025 + repeatedBytes));
  await assertFails(tooLong, 'upstream_malformed', /limits\.modelEventSize/);

  const repeatsNothing = client.say('Two again');
  await answerWith(() => step(1025));
  await assertFails(repeatsNothing, 'upstream_malformed', /1024 bytes \(limits\.modelEventSize/);

  const tooDeep = client.say('Three');
  await answerWith(() => JSON.stringify(stateSnapshot(nested(10))));
  await assertFails(tooDeep, 'upstream_malformed', /limits\.jsonDepth/);

  await converse(upstream, 'Four', 'Hello');
});

test("limits.toolResultSize bounds a tool's result, and the turn goes on", async (t) => {
  const { client, model, tools } = await startLimited(t, { toolResultSize: '2KiB' });

  const run = client.say('Look up both.');
  await model.callTools(lookup('c1', 'O-1'), lookup('c2', 'O-2'));
  await tools.answer('lookup', 'x'.repeat(2048), 'O-1');
  await tools.answer('lookup', 'x'.repeat(2049), 'O-2');
  const { messages } = (await model.answer('Done.')).body;
  await run.endsIn('success');

  const resultFor = (id) => messages.find((message) => message.tool_call_id === id).content;
  assert.equal(resultFor('c1'), 'x'.repeat(2048));
  assert.match(resultFor('c2'), /"tool_failed".*limits\.toolResultSize/);
});

test('a thread stored under higher limits is read and continued under lower ones', async (t) => {
  const desk = await startDesk(t);
  const state = { deep: nested(50), wide: zeros(500) };
  const client = new Client(desk.gateway, THREAD, { state });
  const long = 'x'.repeat(1024);
  await chat({ ...desk, client }, 'Hi', long.repeat(2), { id: long, runId: long });
  const stored = await desk.gateway.state(THREAD);
  await desk.gateway.stop();
  const limits = { jsonDepth: 8, jsonValues: 50, idLength: 64, modelEventSize: '1KiB' };
  const model = { api: 'script', rules: [{ text: 'Still here' }] };
  const config = writeConfig(t, { limits, agents: { default: { model } } });

  const gateway = await startGateway(t, ['--config', config, '--redis', desk.redis.url]);

  assert.deepEqual(await gateway.state(THREAD), stored);
  const asked = await gateway.post('/agent/default/ask', { threadId: THREAD, message: 'Again' });
  assert.equal(asked.status, 200, asked.text);
  const messages = await gateway.messages(THREAD);
  assert.equal(messages[0].id, long);
  assert.deepEqual(outline(messages.slice(2)), ['user: Again', 'assistant: Still here']);
});
