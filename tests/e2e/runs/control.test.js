// Steering, stopping with a summary, and messages that find the thread busy.
import assert from 'node:assert/strict';

import { Client, user } from '../support/client.js';
import { lookup, reachApproval, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { test } from '../support/test.js';

const message = (content) => ({ type: 'message', content });

/** A turn in mid-answer, and another node. */
async function startBusy(t, agent) {
  const desk = await startDesk(t, { agent });
  return { ...desk, other: await desk.startNode(), ...(await startAnswer(desk)) };
}

test('a steer joins the turn before its next model call, ahead of the queue', async (t) => {
  const { client, gateway, model, tools } = await startDesk(t);
  const run = client.say('Look at O-7.');
  await model.callTools(lookup('c1'));
  const call = await tools.called('lookup');
  await gateway.accept(THREAD, message('Thanks.'));
  await gateway.accept(THREAD, { type: 'steer', content: 'Be brief.' });
  call.respond(200, 'shipped');

  const steered = await model.answer('Shipped.');
  await model.answer('Welcome.');
  await run.endsIn('success');
  assert.deepEqual(steered.conversation.slice(2), ['tool: shipped', 'user: Be brief.']);
  assert.deepEqual(client.outline.slice(3), [
    'user: Be brief.', 'assistant: Shipped.', 'user: Thanks.', 'assistant: Welcome.',
  ]);
});

test('a steer starts a turn on an idle thread', async (t) => {
  const { gateway, model } = await startDesk(t);
  await gateway.accept(THREAD, { type: 'steer', content: 'Hi' });
  assert.deepEqual((await model.answer('Hello')).conversation, ['user: Hi']);
});

test('whenBusy: steer has the model answer again within the turn', async (t) => {
  const desk = await startBusy(t, { whenBusy: 'steer' });
  const { client, completion, model, other, redis, run } = desk;
  const second = new Client(other, THREAD).say('In French.');
  await second.started();
  completion.text('lo').finish();
  await model.answer('Bonjour');
  await Promise.all([run, second].map((each) => each.endsIn('success')));

  assert.deepEqual(client.outline, [
    'user: Hi', 'assistant: Hello', 'user: In French.', 'assistant: Bonjour',
  ]);
  const turns = (await redis.journal(THREAD)).filter(({ type }) => type.endsWith('turn_started'));
  assert.equal(turns.length, 1);
});

test('whenBusy: interrupt cancels the turn and keeps its text', async (t) => {
  const { client, completion, model, other, run } = await startBusy(t, { whenBusy: 'interrupt' });
  await other.accept(THREAD, message('Never mind.'));
  await completion.closed();
  await model.answer('Fine.');
  await run.endsIn('success');
  assert.deepEqual(client.outline, [
    'user: Hi', 'assistant: Hel', 'user: Never mind.', 'assistant: Fine.',
  ]);
});

test('whenBusy: reject refuses only new messages, and none while waiting', async (t) => {
  const desk = await startBusy(t, { whenBusy: 'reject' });
  const { completion, other, run } = desk;
  const input = { threadId: THREAD, runId: 'r2', messages: [user('m2', 'More')] };
  assertError(await other.post('/', input), 409, 'thread_busy');
  assertError(await other.sendSignal(THREAD, message('More')), 409, 'thread_busy');
  const viewer = new Client(other, THREAD).run();
  await viewer.shows('assistant: Hel');
  completion.finish();
  await Promise.all([run, viewer].map((each) => each.endsIn('success')));

  await reachApproval(desk);
  await other.accept(THREAD, message('More'));
  await other.untilQueued(THREAD, 1);
});

test('a stop with a summary ends the work, and then the turn', async (t) => {
  const { client, gateway, model, tools } = await startDesk(t);
  const run = client.say('Look.');
  await model.callTools(lookup('c1'));
  const call = await tools.called('lookup');
  await gateway.accept(THREAD, message('Later.'));
  await gateway.accept(THREAD, { type: 'stop', summary: true });
  await call.closed();

  const summary = await model.next();
  summary.text('I got nowhere.').call(lookup('c2')).finish();
  await run.endsIn('cancelled');
  assert.equal(summary.body.tool_choice, 'none');
  assert.match(summary.conversation.at(-1), /^user: I have stopped you/);
  assert.deepEqual(client.outline.slice(2), [
    'tool: <tool_outcome_unknown>', 'assistant: I got nowhere.', 'user: Later.',
  ]);
});

test('a second stop, or a model that fails, ends a summary', async (t) => {
  const desk = await startDesk(t);
  for (const spoil of [() => desk.gateway.accept(THREAD, { type: 'stop', summary: true }),
    (summary) => summary.fail(400)]) {
    const run = desk.client.say('Hi');
    await desk.model.next();
    await desk.gateway.accept(THREAD, { type: 'stop', summary: true });
    await spoil(await desk.model.next());
    await run.endsIn('cancelled');
  }
});

test('debounce makes one turn of the messages that come close together', async (t) => {
  const desk = await startDesk(t, { agent: { debounce: '3s', whenBusy: 'reject' } });
  const other = await desk.startNode();
  await desk.gateway.accept(THREAD, message('One'));
  await other.accept(THREAD, message('Two'));
  await desk.gateway.kill();
  await other.accept(THREAD, message('Three'));

  const { conversation } = await desk.model.answer('Go!');
  assert.deepEqual(conversation, ['user: One\n\nTwo\n\nThree']);
  await other.untilStatus(THREAD, 'idle');
});
