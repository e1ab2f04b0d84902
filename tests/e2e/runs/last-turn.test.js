// An answer that is not whole says so: live, after a reload, in lists, and turns later.
import assert from 'node:assert/strict';

import { assistant, messagesSnapshot, openText, text } from '../support/agui-events.js';
import { Client } from '../support/client.js';
import { chat, lookup, reachApproval, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { startTeam } from '../support/team.js';
import { test } from '../support/test.js';
import { resultOf } from '../support/transcript.js';
import { converse, startUpstream, startUpstreamAnswer } from '../support/upstream.js';

const LENGTH = { reason: 'length' };

const cutOf = (message) => message.metadata?.['agui-gateway.cut'];

/** Asserts all that a newcomer is told of the last turn, and returns that. */
async function assertLastTurn(gateway, status, code) {
  const { lastTurn } = await gateway.thread(THREAD);
  assert.deepEqual([lastTurn.status, lastTurn.code], [status, code]);
  assert.deepEqual((await gateway.read('/threads')).threads[0].lastTurn, lastTurn);

  const reload = await new Client(gateway, THREAD).connect().endsIn('success');
  const notice = { code: `turn_${status}`, message: lastTurn.message, lastTurn };
  assert.deepEqual(reload.notices, status === 'completed' ? [] : [notice]);
  return lastTurn;
}

test('a stopped answer is marked for good, and its thread until the next turn', async (t) => {
  const desk = await startDesk(t);
  assert.equal((await desk.gateway.thread(THREAD)).lastTurn, undefined);
  const { run } = await startAnswer(desk);
  assert.equal((await desk.gateway.thread(THREAD)).lastTurn, undefined);

  await desk.gateway.accept(THREAD, { type: 'stop' });
  await run.endsIn('cancelled');

  const lastTurn = await assertLastTurn(desk.gateway, 'cancelled', 'stopped');
  await chat(desk, 'Again', 'Hello');
  await assertLastTurn(await desk.startNode(), 'completed');
  assert.deepEqual(desk.client.messages.map(cutOf), [undefined, lastTurn, undefined, undefined]);
});

test('a failure is a notice after a reload, and is forgotten once a retry succeeds', async (t) => {
  const { client, model, gateway } = await startDesk(t);
  const run = client.say('Hi');
  await model.fail(400);
  await run.failsWith('model_error');

  assert.equal((await assertLastTurn(gateway, 'failed', 'model_error')).message, run.last.message);

  const retry = client.run();
  await model.answer('Hello');
  await retry.endsIn('success');
  await assertLastTurn(gateway, 'completed');
});

test('an answer that reaches the token limit is incomplete, for a run and an ask', async (t) => {
  const { client, model, gateway } = await startDesk(t);
  const run = client.say('Count.');
  await model.answer('One, two, th', LENGTH);
  await run.endsIn('success');

  const lastTurn = await assertLastTurn(gateway, 'incomplete', 'max_tokens');
  assert.deepEqual(run.notices.map((notice) => notice.lastTurn), [lastTurn]);
  assert.deepEqual(cutOf(client.messages.at(-1)), lastTurn);

  const asking = gateway.post('/agent/default/ask', { threadId: 'asked', message: 'Count.' });
  await model.answer('One, tw', LENGTH);
  const { body } = await asking;
  assert.deepEqual(body, { threadId: 'asked', status: 'incomplete', output: 'One, tw' });
});

test('a cut answer that waits for its guard is still incomplete', async (t) => {
  const { client, model, tools, gateway } = await startDesk(t, (mocks) => ({
    agent: { guard: { url: `${mocks.tools.url}/guard`, checks: 'answer' } },
  }));
  const run = client.say('Count.');
  await model.answer('One, tw', LENGTH);
  await tools.answer('guard', { verdict: 'allow' });
  await run.endsIn('success');

  const lastTurn = await assertLastTurn(gateway, 'incomplete', 'max_tokens');
  assert.deepEqual(cutOf(client.messages.at(-1)), lastTurn);
});

test("a member's cut answer makes a composite's incomplete, and a model is told", async (t) => {
  const { client, gateway, answers, calls } = await startTeam(t, {
    default: { sequence: ['boss', 'writer'] },
    boss: { tools: { lookup: { agent: 'clerk', parameters: { type: 'object' } } } },
    clerk: {},
    writer: {},
  });
  const run = client.say('Write.');
  await calls('boss', lookup('c1'));
  await answers('clerk', 'It has sh', LENGTH);
  const told = await answers('boss', 'Say that it is unclear.');
  await answers('writer', 'It is uncl', LENGTH);
  await run.endsIn('success');

  assert.match(told.conversation.at(-1), /^tool: It has sh\n\n.*cut short/);
  const lastTurn = await assertLastTurn(gateway, 'incomplete', 'max_tokens');
  assert.deepEqual(cutOf(client.messages.at(-1)), lastTurn);
});

test("an agent's broken answer stays marked when the agent repeats it", async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway } = upstream;
  const { run, attempt } = await startUpstreamAnswer(upstream);
  attempt.hangUp();
  await run.failsWith('upstream_truncated');
  const lastTurn = await assertLastTurn(gateway, 'failed', 'upstream_truncated');

  const next = client.say('Again');
  const [first, , second] = client.messages;
  await agent.play(messagesSnapshot(first, assistant('m1', 'Hel'), second, assistant('m2', 'Hi')));
  await next.endsIn('success');

  assert.deepEqual(client.messages.map(cutOf), [undefined, lastTurn, undefined, undefined]);
});

test("whatever follows an agent's RUN_ERROR, its own code and message stand", async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway } = upstream;
  const error = { type: 'RUN_ERROR', code: 'QUOTA', message: 'The quota is spent.' };
  const sequels = [
    (attempt) => attempt.finish(),
    (attempt) => attempt.send({ type: 'STEP_FINISHED', stepName: 'none' }, { ...error, code: 'X' }),
    (attempt) => attempt.write('data: Traceback (most recent call last):\n\n'),
  ];

  for (const [index, sequel] of sequels.entries()) {
    const run = client.say('Hi');
    const events = (index === 0 ? text : openText)(`m${index}`, 'Hel');
    sequel(await agent.begin(events, error)).end();
    await run.failsWith('QUOTA');

    const lastTurn = await assertLastTurn(gateway, 'failed', 'QUOTA');
    assert.equal(lastTurn.message, error.message);
    assert.deepEqual(cutOf(client.messages.at(-1)), lastTurn);
  }
  await converse(upstream, 'Hi', 'Hello');
});

test("a denial's reason reaches the model and the transcript", async (t) => {
  const desk = await startDesk(t);
  const { id } = await reachApproval(desk);
  const payload = { approved: false, reason: 'Already "shipped"' };

  const run = desk.client.resume({ interruptId: id, status: 'resolved', payload });
  const request = await desk.model.answer('It has shipped already.');
  await run.endsIn('success');

  for (const messages of [request.body.messages, desk.client.messages]) {
    const { status, reason } = JSON.parse(resultOf(messages, 'c1'));
    assert.deepEqual({ status, reason }, { status: 'denied', reason: payload.reason });
  }
});

test('the reason for which a reviewer denies an answer reaches the model', async (t) => {
  const { client, model, tools } = await startDesk(t, (mocks) => ({
    agent: { guard: { url: `${mocks.tools.url}/guard`, checks: 'answer' } },
  }));
  const asking = client.say('What does it cost?');
  await model.answer('Nothing.');
  await tools.answer('guard', { verdict: 'ask' });
  const [{ id }] = (await asking.endsIn('interrupt')).interrupts;

  const payload = { approved: false, reason: 'It costs 5.' };
  const run = client.resume({ interruptId: id, status: 'resolved', payload });
  const request = await model.answer('Five.');
  await tools.answer('guard', { verdict: 'allow' });
  await run.endsIn('success');

  assert.match(request.conversation.at(-1), /did not approve it: It costs 5\.$/);
});
