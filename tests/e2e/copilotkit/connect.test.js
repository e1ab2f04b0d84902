// POST /agent/{agent}/connect, which a page sends when it loads. It only reads.
import assert from 'node:assert/strict';

import { approve, user } from '../support/client.js';
import { Tab, withTab } from '../support/copilotkit.js';
import {
  chat, PICK, pick, reachApproval, startAnswer, startDesk, THREAD,
} from '../support/desk.js';
import { test } from '../support/test.js';

async function startTab(t) {
  return withTab(await startDesk(t));
}

test('connecting to an unknown thread stores nothing, even with messages and state', async (t) => {
  const { client, gateway, redis } = await startTab(t);
  const laden = new Tab(gateway, THREAD, { messages: [user('u1', 'Hi')], state: { a: 1 } });

  await client.connect().endsIn('success');
  await laden.connect({ tools: [PICK] }).endsIn('success');

  assert.deepEqual(laden.messages, []);
  await redis.assertEmpty();
});

test('a connect takes no message, edit, regeneration or state', async (t) => {
  const desk = await startTab(t);
  const { client, gateway, redis } = desk;
  client.agent.setState({ page: 'orders' });
  await chat(desk, 'Hi', 'Hello', { id: 'u1' });
  const records = await redis.length('journal');

  const whole = client.messages;
  const requests = [[...whole, user('u2', 'New')], [user('u1', 'Edited')], [whole[0]], whole];
  for (const messages of requests) {
    const tab = new Tab(gateway, THREAD, { messages, state: { page: 'other' } });
    await tab.connect().endsIn('success');
    assert.deepEqual(tab.outline, ['user: Hi', 'assistant: Hello']);
    assert.deepEqual(tab.agent.state, { page: 'orders' });
  }

  assert.equal(await redis.length('journal'), records);
  assert.deepEqual(await redis.threadKeys('signals'), []);
});

test('a connect shows an open approval again, and cannot answer it', async (t) => {
  const desk = await startTab(t);
  const { gateway, model, redis, tools } = desk;
  const interrupt = await reachApproval(desk);
  const records = await redis.length('journal');
  const reloaded = new Tab(gateway, THREAD);

  const shown = await reloaded.connect({ resume: [approve(interrupt)] }).endsIn('interrupt');

  assert.deepEqual(shown.interrupts, [interrupt]);
  assert.equal(await redis.length('journal'), records);
  const run = reloaded.resume(approve(interrupt));
  await tools.answer('cancel', 'refunded');
  await model.answer('Cancelled.');
  await run.endsIn('success');
});

test('a connect shows a pending frontend call again, and takes no result for it', async (t) => {
  const { client, model, redis } = await startTab(t);
  const asked = client.say('Pick one.', { tools: [PICK] });
  await model.callTools(pick('c1'));
  await asked.endsIn('success');
  const [callId] = asked.last.outcome.pendingToolCallIds;
  const records = await redis.length('journal');

  const shown = await client.addResult(callId, 'teal').connect().endsIn('success');

  assert.deepEqual(shown.last.outcome.pendingToolCallIds, [callId]);
  assert.deepEqual(client.outline, ['user: Pick one.', 'call: pick {}']);
  assert.equal(await redis.length('journal'), records);
});

test('two connects at once on another node both follow the answer to its end', async (t) => {
  const desk = await startTab(t);
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);
  await run.disconnect();

  const viewers = [new Tab(other, THREAD).connect(), new Tab(other, THREAD).connect()];
  await Promise.all(viewers.map((viewer) => viewer.shows('assistant: Hel')));
  completion.text('lo').finish();

  for (const viewer of viewers) {
    await viewer.endsIn('success');
    assert.deepEqual(viewer.client.outline, ['user: Hi', 'assistant: Hello']);
  }
});

test('a connect neither reports an old failure nor tries the turn again', async (t) => {
  const { client, model } = await startTab(t);
  const failed = client.say('Hi');
  await model.fail(400);
  await failed.failsWith('model_error');

  await client.connect().endsIn('success');

  assert.deepEqual(client.outline, ['user: Hi']);
  assert.equal(model.requests.length, 1);
});
