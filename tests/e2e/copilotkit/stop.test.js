// POST /agent/{agent}/stop/{thread}. The page keeps reading, so the gateway has to end the run.
import assert from 'node:assert/strict';

import { Tab, withTab } from '../support/copilotkit.js';
import { chat, reachApproval, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { test } from '../support/test.js';

async function startTab(t) {
  return withTab(await startDesk(t));
}

test("Stop closes the model's connection, ends the run and keeps the partial text", async (t) => {
  const desk = await startTab(t);
  const { run, completion } = await startAnswer(desk);

  assert.equal(await desk.client.stop(run.runId), true);

  await completion.closed();
  await run.endsIn('cancelled');
  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hel']);
  await desk.client.assertSurvivesReload();
});

test('after a reload, Stop works on another node with an empty body', async (t) => {
  const desk = await startTab(t);
  const reloaded = new Tab(await desk.startNode(), THREAD);
  const { run, completion } = await startAnswer(desk);
  await run.disconnect();
  const viewer = reloaded.connect();
  await viewer.shows('assistant: Hel');

  assert.equal(await reloaded.stop(), true);

  assert.equal((await desk.gateway.thread(THREAD)).status, 'idle');
  await completion.closed();
  await viewer.endsIn('cancelled');
});

test('the next run is admitted at once, and a stop of the earlier run spares it', async (t) => {
  const desk = await startTab(t);
  const other = new Tab(await desk.startNode(), THREAD);
  const { run } = await startAnswer(desk, { runId: 'r1' });

  await other.stop('r1');
  const next = other.say('Again', { runId: 'r2' });
  const completion = await desk.model.next();
  const stoppedLate = await desk.client.stop('r1');
  completion.text('Here I am.').finish();

  assert.equal(stoppedLate, false);
  await run.endsWithoutComparing('cancelled');
  await next.endsIn('success');
  assert.deepEqual(completion.conversation, ['user: Hi', 'assistant: Hel', 'user: Again']);
});

test('Stop on an unknown or idle thread says that nothing was stopped', async (t) => {
  const desk = await startTab(t);

  assert.equal(await desk.client.stop(), false);
  await desk.redis.assertEmpty();
  await chat(desk, 'Hi', 'Hello', { runId: 'r1' });
  assert.equal(await desk.client.stop(), false);
  assert.equal(await desk.client.stop('r1'), false);

  await chat(desk, 'Still there?', 'Yes.');
});

test('Stop withdraws an open approval', async (t) => {
  const desk = await startTab(t);
  await reachApproval(desk);

  assert.equal(await desk.client.stop(), true);

  await desk.client.connect().endsIn('success');
  assert.equal(desk.client.outline.at(-1), 'tool: <cancelled>');
});

test('a stop with a bad body stops nothing, and an odd thread id is found', async (t) => {
  const { gateway, model } = await startDesk(t);
  const client = new Tab(gateway, 'a/b c?d%é');
  const { run } = await startAnswer({ client, model });
  const path = `/agent/default/stop/${encodeURIComponent(client.threadId)}`;

  assertError(await gateway.post(path, '{"runId":'), 400, 'invalid_json');
  assertError(await gateway.post(path, { runId: 7 }), 400, 'invalid_request', /runId/);

  assert.equal(await client.stop(), true);
  await run.endsIn('cancelled');
});
