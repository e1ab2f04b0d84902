// A turn that has another way to go on does not sit out a long Retry-After.
import assert from 'node:assert/strict';

import { chat, startDesk } from '../support/desk.js';
import { test } from '../support/test.js';

const HALF_AN_HOUR = { 'retry-after': '1800' };

test('a long wait goes to the fallback, and a short one does not', async (t) => {
  const { client, model } = await startDesk(t, (mocks) => ({
    model: { fallback: { api: 'openai-chat', url: mocks.model.url, name: 'spare' } },
  }));

  const run = client.say('Hi');
  await model.fail(429, { 'retry-after-ms': '20' });
  await model.fail(429, HALF_AN_HOUR);
  await model.answer('Hello');
  await run.endsIn('success');

  assert.deepEqual(model.requests.map(({ body }) => body.model), ['mock', 'mock', 'spare']);
});

test('a turn goes on without a summary that would take half an hour', async (t) => {
  const desk = await startDesk(t, { agent: { compaction: { after: '1KiB', keepTurns: 1 } } });
  await chat(desk, 'x'.repeat(2000), 'Noted.');

  const run = desk.client.say('Hi');
  await desk.model.fail(429, HALF_AN_HOUR);
  const request = await desk.model.answer('Hello');
  await run.endsIn('success');

  assert.equal(request.conversation.length, 3);
});
