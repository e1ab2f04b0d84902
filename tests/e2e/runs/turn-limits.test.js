// The limits on work: queued messages, turns per user and model calls.
import assert from 'node:assert/strict';

import { callersOf, startGuardedDesk } from '../support/callers.js';
import { approve, Client, user } from '../support/client.js';
import { Tab } from '../support/copilotkit.js';
import { chat, lookup, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { ask, complete, park, SCRIPTED } from '../support/scripted.js';
import { test } from '../support/test.js';

const message = (content) => ({ type: 'message', content });

/** Each way to bring a message is refused, with the limit's name and a time to come back. */
async function assertRefusesMessages(caller, threadId, status, code, limit) {
  const input = { threadId, runId: 'refused', messages: [user('refused', 'Refused')] };
  const responses = [
    await caller.post('/', input),
    await caller.post('/agent/default/run', input),
    await ask(caller, threadId, 'Refused'),
    await caller.sendSignal(threadId, message('Refused')),
  ];
  for (const response of responses) {
    assertError(response, status, code, new RegExp(`limits\\.${limit}`));
    const seconds = Number(response.headers['retry-after']);
    assert.ok(seconds >= 1 && seconds <= 60, `Retry-After is ${response.headers['retry-after']}.`);
  }
}

function startLimited(t, limits) {
  return startGuardedDesk(t, { ...SCRIPTED, config: { limits } });
}

test('a full queue refuses messages and takes an answer, which frees it', async (t) => {
  const { alice, redis } = await startLimited(t, { queuedSignals: 2 });
  const interrupt = await park(alice, THREAD);
  await alice.accept(THREAD, message('One'));
  await alice.accept(THREAD, message('Two'));

  await assertRefusesMessages(alice, THREAD, 429, 'queue_full', 'queuedSignals');
  await alice.accept(THREAD, { type: 'resume', ...approve(interrupt) });
  await alice.untilStatus(THREAD, 'idle');

  await complete(alice, THREAD);
  assert.doesNotMatch(JSON.stringify(await redis.journal(THREAD)), /Refused/);
});

test('signals do not pile up past the limit while the holder is frozen', async (t) => {
  const desk = await startDesk(t, { config: { limits: { queuedSignals: 2 } } });
  const other = await desk.startNode();
  await startAnswer(desk);

  desk.gateway.signal('SIGSTOP');
  const sending = ['A', 'B', 'C'].map((content) => other.sendSignal(THREAD, message(content)));
  const first = await Promise.race(sending);
  desk.gateway.signal('SIGCONT');

  assertError(first, 429, 'queue_full', /limits\.queuedSignals/);
  const statuses = (await Promise.all(sending)).map(({ status }) => status);
  assert.deepEqual(statuses.sort(), [200, 200, 429]);
});

test('a user\'s turns are counted across nodes, and no one else is held back', async (t) => {
  const desk = await startLimited(t, { turnsPerMinute: 3 });
  const other = callersOf(await desk.startNode());
  await complete(desk.alice, 'a1');
  await new Client(other.alice, 'a2').say('Hi').endsIn('success');
  await desk.alice.accept('a3', message('Hi'));

  await assertRefusesMessages(desk.alice, 'a1', 429, 'rate_limited', 'turnsPerMinute');
  await assertRefusesMessages(other.alice, 'a4', 429, 'rate_limited', 'turnsPerMinute');

  assert.equal((await desk.alice.messages('a1')).length, 2);
  assert.deepEqual(await desk.redis.dump('*:a4'), {});
  await complete(other.bob, 'b1');
  for (let turn = 0; turn < 4; turn++) await complete(desk.operator, 'a1');
});

test('a burst on two nodes gets exactly as many turns as the limit', async (t) => {
  const desk = await startLimited(t, { turnsPerMinute: 3 });
  const nodes = [desk.alice, callersOf(await desk.startNode()).alice];

  const burst = Array.from({ length: 8 }, (_, index) => ask(nodes[index % 2], `t${index}`));

  const statuses = (await Promise.all(burst)).map(({ status }) => status);
  assert.deepEqual(statuses.sort(), [200, 200, 200, 429, 429, 429, 429, 429]);
});

test('answers, stops and reconnects are not counted, and work at the limit', async (t) => {
  const { alice } = await startLimited(t, { turnsPerMinute: 3 });
  const approveTurn = async (threadId) => {
    const client = new Client(alice, threadId);
    const { interrupts } = await client.say('Cancel O-7.').endsIn('interrupt');
    await client.connect({ resume: [] }).endsIn('interrupt');
    await client.resume(approve(interrupts[0])).endsIn('success');
    await client.run().endsIn('success');
  };
  await park(alice, 'stopped');

  await approveTurn('first');
  await approveTurn('second');
  await alice.accept('stopped', { type: 'stop' });

  assertError(await ask(alice, 'third'), 429, 'rate_limited');
});

test('an edit and a regenerated answer are turns, and a repeated request is not', async (t) => {
  const { alice } = await startLimited(t, { turnsPerMinute: 4 });
  const tab = new Tab(alice, THREAD);
  const askOnce = () => alice.post('/agent/default/ask', { id: 'hook-1', message: 'Hi' });
  const first = await askOnce();
  await askOnce();

  await tab.say('Hi', { id: 'u1' }).endsIn('success');
  await tab.runFrom('u1').endsIn('success');
  await tab.runFrom('u1', { content: 'Edited' }).endsIn('success');

  assertError(await ask(alice, THREAD), 429, 'rate_limited');
  assert.deepEqual((await askOnce()).body, first.body);
});

test('a suggestion takes a place among the model calls, and is refused without one', async (t) => {
  const { gateway, model } = await startDesk(t, { config: { limits: { modelCalls: 1 } } });
  const input = { threadId: 'second', runId: 'r1', messages: [user('u1', 'Suggest.')] };
  const suggesting = gateway.post('/agent/default/suggest', { ...input, threadId: 'first' });
  const completion = await model.next();

  assertError(await gateway.post('/agent/default/suggest', input), 503, 'overloaded');
  assertError(await ask(gateway, THREAD), 503, 'overloaded');
  completion.text('Ask about O-7.').finish();

  assert.equal((await suggesting).status, 200);
  await chat({ client: new Client(gateway, THREAD), model }, 'Hi', 'Hello');
});

test('a node with all its model calls in flight refuses new turns, and only those', async (t) => {
  const desk = await startDesk(t, { config: { limits: { modelCalls: 1 } } });
  const { gateway, model, redis } = desk;
  const { run, completion } = await startAnswer(desk);

  await assertRefusesMessages(gateway, 'other', 503, 'overloaded', 'modelCalls');
  assert.deepEqual(await redis.dump('*:other'), {});
  const viewer = new Client(gateway, THREAD).run();
  await viewer.shows('assistant: Hel');
  await gateway.accept(THREAD, { type: 'stop' });
  await completion.closed();
  await run.endsIn('cancelled');
  await viewer.endsIn('cancelled');

  await chat({ client: new Client(gateway, 'other'), model }, 'Hi', 'Hello');
});

test('a turn in progress waits for a place among the model calls', async (t) => {
  const { client, gateway, model, tools } = await startDesk(t, {
    config: { limits: { modelCalls: 1 }, heartbeat: '50ms' },
  });
  const waiting = client.say('Where is O-7?');
  await model.callTools(lookup('c1'));
  const call = await tools.called('lookup');
  const { run, completion } = await startAnswer({ client: new Client(gateway, 'other'), model });

  call.respond(200, 'shipped');
  await waiting.shows('tool: shipped');
  await waiting.untilHeartbeats(3);
  assert.equal(model.requests.length, 2);
  completion.finish();
  await model.answer('It has shipped.');

  await run.endsIn('success');
  await waiting.endsIn('success');
});
