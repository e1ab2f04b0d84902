// LangGraph's default pause: CUSTOM on_interrupt, a plain RUN_FINISHED, and command.resume.
import assert from 'node:assert/strict';

import { call, result, text } from '../support/agui-events.js';
import { Client } from '../support/client.js';
import { THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { startTeam } from '../support/team.js';
import { test } from '../support/test.js';
import { AgentMock, startUpstream } from '../support/upstream.js';

const PATH = { path: '/agent/default/run' };
const PAY = '{"message": "Pay 5?", "cents": 500}';

const pause = (value) => ({ type: 'CUSTOM', name: 'on_interrupt', value });
const cardsOf = (run) => run.events.flatMap((it) => (it.name === 'on_interrupt' ? [it.value] : []));
const codesOf = (run) => run.notices.map(({ code }) => code);

/** As CopilotKit's useInterrupt answers. */
const answer = (client, resume, interruptEvent, more) => {
  return client.run({ forwardedProps: { command: { resume, interruptEvent } }, ...more });
};

async function reachPause({ agent, gateway }, ...events) {
  const client = new Client(gateway, THREAD, PATH);
  const run = client.say('Pay.');
  await agent.play(...events, pause(PAY));
  await run.endsIn('success');
  assert.deepEqual(cardsOf(run), [PAY]);
  return client;
}

async function reload(gateway) {
  const client = new Client(gateway, THREAD, PATH);
  return { client, cards: cardsOf(await client.connect().endsIn('success')) };
}

test('a pause survives a restart, and of two tabs only one answers it', async (t) => {
  const upstream = await startUpstream(t);
  const first = await reachPause(upstream, call('c1', 'check'), result('c1', 'fine'));
  await upstream.gateway.kill();
  const gateway = await upstream.startNode();
  const { client: second, cards } = await reload(gateway);
  assert.deepEqual(cards, [PAY]);

  const run = answer(first.moveTo(gateway), false, PAY);
  const { body } = await upstream.agent.answer('Not paid.');
  await run.endsIn('success');
  const late = await answer(second, true, PAY).endsIn('success');

  assert.deepEqual(body.forwardedProps, { command: { interruptEvent: PAY, resume: false } });
  assert.deepEqual([body.runId, body.resume], [run.runId, undefined]);
  assert.deepEqual([codesOf(late), cardsOf(late)], [['already_answered'], []]);
  assert.deepEqual((await reload(gateway)).cards, []);
});

test('a pause is in the inbox and the webhook, and a signal answers it', async (t) => {
  const hook = await new AgentMock().start(t);
  const upstream = await startUpstream(t, {}, { webhook: { url: hook.url } });
  const { agent, gateway } = upstream;
  await reachPause(upstream);
  const announced = await hook.next();
  announced.respond(200, {});

  const [{ status, interrupts }] = (await gateway.read('/threads?status=waiting')).threads;
  assert.deepEqual([status, interrupts], ['waiting', [announced.body.interrupt]]);
  assert.deepEqual([interrupts[0].reason, interrupts[0].message], ['on_interrupt', 'Pay 5?']);

  const interruptId = interrupts[0].id;
  const signal = { type: 'resume', interruptId, status: 'resolved', payload: 'yes' };
  await gateway.accept(THREAD, signal);
  const { body } = await agent.answer('Paid.');
  assert.deepEqual(body.forwardedProps, { command: { resume: 'yes' } });
  const late = await gateway.sendSignal(THREAD, { ...signal, payload: 'no' });
  assertError(late, 409, 'already_answered');
  await gateway.untilStatus(THREAD, 'idle');
});

test("a late answer is not taken for that of the agent's next question", async (t) => {
  const upstream = await startUpstream(t);
  const { agent, gateway } = upstream;
  const client = await reachPause(upstream);
  const { client: other } = await reload(gateway);
  const { client: third } = await reload(gateway);
  const run = answer(client, true, PAY);
  await agent.play(pause('And the tip?'));
  await run.endsIn('success');

  const refusals = [
    await answer(other, true, PAY).endsIn('success'),
    await answer(client, true, undefined, { runId: run.runId }).endsIn('success'),
  ];
  for (const refused of refusals) {
    assert.deepEqual(codesOf(refused), ['already_answered']);
    assert.deepEqual(cardsOf(refused), ['And the tip?']);
  }

  const tip = answer(client, 1, 'And the tip?');
  await agent.play(text('m1', 'Paid. One more:'), pause(PAY));
  await tip.endsIn('success');
  const behind = await answer(third, true, PAY).endsIn('success');
  assert.deepEqual([codesOf(behind), cardsOf(behind)], [['already_answered'], [PAY]]);
});

test('a message waits for the answer, and a stop gives the agent no answer at all', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, gateway } = upstream;
  const client = await reachPause(upstream);
  assert.deepEqual(cardsOf(await client.say('Hello?').endsIn('success')), [PAY]);

  await gateway.accept(THREAD, { type: 'stop' });
  const run = client.say('Forget it.', { forwardedProps: { command: { resume: true } } });
  const { body } = await agent.play(pause(PAY));
  await run.endsIn('success');

  assert.deepEqual([body.forwardedProps, body.resume], [{ command: {} }, undefined]);
  assert.deepEqual([codesOf(run), cardsOf(run)], [['interrupt_cancelled'], [PAY]]);
});

test('an answer that the agent did not take can be given again', async (t) => {
  const upstream = await startUpstream(t);
  const client = await reachPause(upstream);
  const refused = answer(client, true, PAY);
  await upstream.agent.refuse(503);
  await refused.failsWith('upstream_unavailable');
  assert.deepEqual(cardsOf(refused), [PAY]);

  const run = answer(client, true, PAY);
  assert.equal((await upstream.agent.answer('Paid.')).body.forwardedProps.command.resume, true);
  await run.endsIn('success');
});

test("beside the agent's own interrupts the event is only an event", async (t) => {
  const { agent, client } = await startUpstream(t);
  const run = client.say('Pay.');
  (await agent.begin(pause(PAY))).interrupt({ id: 'i1', reason: 'confirmation' });
  await run.endsIn('interrupt');

  assert.deepEqual([cardsOf(run), run.interrupts], [[PAY], [{ id: 'i1', reason: 'confirmation' }]]);
});

test("a member's pause is the client's, and its answer reaches no other member", async (t) => {
  const agent = await new AgentMock().start(t);
  const remote = { upstream: { url: agent.url } };
  const { gateway } = await startTeam(t, { default: { sequence: ['remote', 'remote'] }, remote });
  const client = await reachPause({ agent, gateway });

  const run = answer(client, true, PAY);
  const [resumed, next] = [await agent.answer('Paid.'), await agent.answer('Noted.')];
  await run.endsIn('success');

  assert.equal(resumed.body.forwardedProps.command.resume, true);
  assert.equal(next.body.forwardedProps.command.resume, undefined);
});
