// Token counts, on the event that closes a run and on the thread.
import assert from 'node:assert/strict';

import { approve } from '../support/client.js';
import { cancel, chat, lookup, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';

function spent(input, output, details) {
  const counts = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
  return { usage: { ...counts, ...details } };
}

function totals(usage) {
  return usage.map((entry) => [entry.inputTokens, entry.outputTokens, entry.totalTokens]);
}

test('the closing event sums the steps of its run, with their shares', async (t) => {
  const { client, model, tools } = await startDesk(t);
  const details = {
    prompt_tokens_details: { cached_tokens: 4 },
    completion_tokens_details: { reasoning_tokens: 1 },
  };

  const run = client.say('Where is O-7?');
  const first = await model.next();
  first.call(lookup('c1')).finish(spent(10, 2, details));
  await tools.answer('lookup', 'shipped');
  await model.answer('It has shipped.', spent(20, 5, details));
  await run.endsIn('success');

  assert.equal(first.body.stream_options.include_usage, true);
  assert.deepEqual(totals(run.last.usage), [[30, 7, 37]]);
  const [{ model: name, cachedInputTokens, reasoningTokens }] = run.last.usage;
  assert.deepEqual([name, cachedInputTokens, reasoningTokens], ['mock', 8, 2]);
});

test('a resumed run counts only itself, and the thread counts both across a restart', async (t) => {
  const { client, gateway, model, startNode, tools } = await startDesk(t);
  const asked = client.say('Cancel O-7.');
  (await model.next()).call(cancel('c1')).finish(spent(10, 2));
  await asked.endsIn('interrupt');

  const resumed = client.resume(approve(asked.interrupts[0]));
  await tools.answer('cancel', 'refunded');
  await model.answer('Cancelled.', spent(20, 5));
  await resumed.endsIn('success');
  await gateway.stop();
  const thread = await (await startNode()).thread(THREAD);

  assert.deepEqual(totals(asked.last.usage), [[10, 2, 12]]);
  assert.deepEqual(totals(resumed.last.usage), [[20, 5, 25]]);
  assert.deepEqual(totals(thread.usage), [[30, 7, 37]]);
});

test('a failed run reports what it had spent', async (t) => {
  const { client, model, tools } = await startDesk(t);

  const run = client.say('Where is O-7?');
  (await model.next()).call(lookup('c1')).finish(spent(10, 2));
  await tools.answer('lookup', 'shipped');
  await model.fail(400);
  await run.failsWith('model_error');

  assert.deepEqual(totals(run.last.usage), [[10, 2, 12]]);
});

test('counts that the provider did not give are left out, not zero', async (t) => {
  const desk = await startDesk(t);
  await chat(desk, 'One', 'First');
  assert.doesNotMatch(JSON.stringify((await desk.gateway.thread(THREAD)).usage), /Tokens/);

  const run = desk.client.say('Two');
  await desk.model.answer('Second', spent(10, 2));
  await run.endsIn('success');

  assert.deepEqual(totals(run.last.usage), [[10, 2, 12]]);
  assert.doesNotMatch(JSON.stringify(run.last.usage), /cache|reasoning/);
});
