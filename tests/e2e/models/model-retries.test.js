// Model calls that fail, and the retry policy.
import assert from 'node:assert/strict';

import { Client } from '../support/client.js';
import { chat, lookup, NO_RETRY, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

// Redis's clock and a mock's are read at different moments, to the millisecond.
const CLOCK_SLACK_MS = 50;

function assertWaited(since, request, delayMs) {
  const waited = request.receivedAt - since;
  assert.ok(waited >= delayMs - CLOCK_SLACK_MS, `Waited ${waited} ms instead of ${delayMs}.`);
}

/** Fails the next model call, and resolves with when it did so once the journal knows. */
async function failDurably({ model, redis }, status, headers) {
  const completion = await model.next();
  const records = await redis.length('journal');
  const failedAt = Date.now();
  completion.fail(status, headers);
  await eventually('the failure to be stored', async () => await redis.length('journal') > records);
  return failedAt;
}

for (const [status, attempts, code] of [
  [503, 3, 'model_unavailable'],
  [429, 3, 'model_rate_limited'],
  [400, 1, 'model_error'],
  [401, 1, 'model_error'],
]) {
  test(`a model that answers ${status} fails the turn with ${code} on attempt ${attempts}`,
    async (t) => {
      const desk = await startDesk(t, { model: { key: 'secret-7391' } });

      const run = desk.client.say('Hi');
      for (let attempt = 0; attempt < attempts; attempt++) await desk.model.fail(status);
      await run.failsWith(code);

      assert.doesNotMatch(JSON.stringify(run.events) + desk.gateway.stderr, /secret-7391/);
      assert.equal((await desk.gateway.thread(THREAD)).status, 'idle');
      await chat(desk, 'Again', 'Hello');
    });
}

test('a model that hangs up without a word is unavailable', async (t) => {
  const { client, model } = await startDesk(t, { model: { retry: NO_RETRY } });

  const run = client.say('Hi');
  (await model.next()).hangUp();

  await run.failsWith('model_unavailable');
});

for (const [name, interrupt] of [
  ['an error frame', (completion) => {
    completion.send({ choices: [], error: { type: 'server_error', message: 'Overloaded' } });
    completion.send('[DONE]').end();
  }],
  ['a response that just ends', (completion) => completion.end()],
  ['a broken connection', (completion) => completion.hangUp()],
]) {
  test(`${name} after 200 is never a success, and the cut call does not run`, async (t) => {
    const { client, model, tools } = await startDesk(t, { model: { retry: NO_RETRY } });
    const run = client.say('Where is O-7?');
    const completion = (await model.next()).text('Let me look.').call(lookup('c1'));
    await run.shows('call: lookup {"orderId":"O-7"}');

    interrupt(completion);

    await run.endsIn('error');
    assert.match(run.last.code, /^model_(unavailable|error)$/);
    assert.deepEqual(client.outline, ['user: Where is O-7?']);
    assert.equal(tools.requests.length, 0);
  });
}

test('a retry retracts what the failed attempt had streamed', async (t) => {
  const { client, gateway, model } = await startDesk(t);
  const run = client.say('Hi');
  const failed = await model.next();
  failed.reasoning('Hmm').text('Hel').call({ ...lookup('c1'), input: '{"order' });
  await run.shows('call: lookup {"order');
  const absent = new Client(gateway, THREAD, { messages: client.messages });

  failed.hangUp();
  const retried = await model.next();
  retried.reasoning('Greet them.').text('Hello').finish();
  await run.endsIn('success');
  await absent.run().endsIn('success');

  assert.deepEqual(retried.body, failed.body);
  assert.deepEqual(client.outline, ['user: Hi', 'reasoning: Greet them.', 'assistant: Hello']);
});

test('retracted reasoning leaves no text when the retry has none', async (t) => {
  const desk = await startDesk(t);
  const run = desk.client.say('Hi');
  const failed = (await desk.model.next()).reasoning('Hmm');
  await run.shows('reasoning: Hmm');

  failed.hangUp();
  await desk.model.answer('Hello');
  await run.endsIn('success');

  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hello']);
});

test('a model that stays silent past idleTimeout is dropped and asked again', async (t) => {
  const desk = await startDesk(t, { model: { idleTimeout: '1s' } });
  const { run, completion } = await startAnswer(desk);

  await completion.closed();
  await desk.model.answer('Hello');
  await run.endsIn('success');

  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hello']);
});

test('the wait between attempts grows by the factor', async (t) => {
  const retry = { maxAttempts: 3, initialInterval: '200ms', exponentiationFactor: 3 };
  const { client, model } = await startDesk(t, { model: { retry } });

  const run = client.say('Hi');
  const first = await model.fail(500);
  const second = await model.fail(500);
  const third = await model.answer('Hello');
  await run.endsIn('success');

  assertWaited(first.receivedAt, second, 200);
  assertWaited(second.receivedAt, third, 600);
});

test('Retry-After and retry-after-ms replace the backoff', async (t) => {
  const retry = { maxAttempts: 3, initialInterval: '600s', maxInterval: '600s' };
  const { client, model } = await startDesk(t, { model: { retry } });

  const run = client.say('Hi');
  const first = await model.fail(429, { 'retry-after': '1' });
  const second = await model.fail(429, { 'retry-after-ms': '300' });
  const third = await model.answer('Hello');
  await run.endsIn('success');

  assertWaited(first.receivedAt, second, 1000);
  assertWaited(second.receivedAt, third, 300);
});

test('a retry that would start after maxDuration is not made', async (t) => {
  const retry = { maxAttempts: 5, initialInterval: '10s', maxDuration: '1s' };
  const { client, model } = await startDesk(t, { model: { retry } });

  const run = client.say('Hi');
  await model.fail(503);

  await run.failsWith('model_unavailable');
});

test('a retry timer and the count of attempts survive kill -9', async (t) => {
  // Longer than a takeover, so that a node that forgot the timer would call too early.
  const retry = { maxAttempts: 2, initialInterval: '6s' };
  const desk = await startDesk(t, { model: { retry } });
  const run = desk.client.say('Hi');
  const failedAt = await failDurably(desk, 503);

  await desk.gateway.kill();
  await run.ended();
  const rejoined = new Client(await desk.startNode(), THREAD).run();
  await rejoined.started();
  const last = await desk.model.fail(503);

  await rejoined.failsWith('model_unavailable');
  assertWaited(failedAt, last, 6000);
});

test('a stop ends a turn that waits for a long timer', async (t) => {
  const retry = { initialInterval: '600s', maxInterval: '600s' };
  const desk = await startDesk(t, { model: { retry } });
  const run = desk.client.say('Hi');
  await failDurably(desk, 503);

  await desk.gateway.accept(THREAD, { type: 'stop' });

  await run.endsIn('cancelled');
  await chat(desk, 'Again', 'Hello');
});
