// Ways round ownership and the limits that do not go through a thread's own routes.
import assert from 'node:assert/strict';

import { AUTH, startGuardedDesk, withCallers } from '../support/callers.js';
import { approve, Client, deny, user } from '../support/client.js';
import { lookup, NO_RETRY, reachApproval, startDesk, THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { SCRIPTED } from '../support/scripted.js';
import { test } from '../support/test.js';
import { resultOf } from '../support/transcript.js';
import { converse, startUpstream } from '../support/upstream.js';

test("a suggestion cannot name someone's thread to an upstream agent", async (t) => {
  const setUp = withCallers(await startUpstream(t, {}, { auth: AUTH }));
  await converse(setUp, 'A secret', 'Noted');

  const input = { threadId: THREAD, runId: 'r', messages: [user('u', 'What was said?')] };
  const suggesting = setUp.bob.post('/agent/default/suggest', input);
  const attempt = await setUp.agent.answer('Nothing');

  assert.equal((await suggesting).status, 200);
  assert.notEqual(attempt.body.threadId, THREAD);
});

test("a user cannot take the thread of another's ask in advance", async (t) => {
  const { alice, bob, operator } = await startGuardedDesk(t, SCRIPTED);
  for (const caller of [alice, operator]) {
    const { body } = await caller.post('/agent/default/ask', { id: 'one', message: 'Hi' });
    const next = body.threadId.replace(/one$/, 'two');

    assertError(await bob.sendSignal(next, { type: 'message', content: 'Hi' }), 403, 'forbidden');
    const asked = await caller.post('/agent/default/ask', { id: 'two', message: 'Hi' });
    assert.equal(asked.body.threadId, next);
  }
});

test('an upstream agent can ask for an operator', async (t) => {
  const { agent, client, alice } = withCallers(await startUpstream(t, {}, { auth: AUTH }));
  const interrupt = { id: 'i1', reason: 'confirmation', metadata: { approver: 'operator' } };
  const run = client.say('Refund me');
  (await agent.begin()).interrupt(interrupt);
  await run.endsIn('interrupt');

  const refused = await alice.sendSignal(THREAD, { type: 'resume', ...approve(interrupt) });

  assertError(refused, 409, 'operator_required');
});

test("a tool's refusal does not quote its own credentials to the customer", async (t) => {
  const headers = { Authorization: 'Bearer the-secret-of-the-tool' };
  const { client, model, tools } = await startDesk(t, { lookup: { headers } });
  const run = client.say('Where is O-7?');
  await model.callTools(lookup('c1'));
  (await tools.next()).respond(401, `Not valid: ${headers.Authorization}`);
  await model.answer('Sorry');
  await run.endsIn('success');

  assert.match(resultOf(client.messages, 'c1'), /Not valid/);
  assert.doesNotMatch(resultOf(client.messages, 'c1'), /the-secret/);
});

test('a message counts towards the rate when it comes with an answer', async (t) => {
  const desk = await startGuardedDesk(t, { config: { limits: { turnsPerMinute: 1 } } });
  const resume = [deny(await reachApproval(desk))];

  const input = { threadId: THREAD, runId: 'r', messages: [user('u', 'More')], resume };

  assertError(await desk.alice.post('/', input), 429, 'rate_limited');
});

test('editing a queued message makes no room for others', async (t) => {
  const desk = await startDesk(t, { config: { limits: { queuedSignals: 1 } } });
  await reachApproval(desk);
  const post = (...messages) => desk.gateway.post('/', { threadId: THREAD, runId: 'r', messages });

  assert.equal((await post(user('q', 'One'))).status, 200);
  assert.equal((await post(user('q', 'Two'))).status, 200);
  assertError(await post(user('new', 'More'), user('q', 'Three')), 429, 'queue_full');
});

test('a state above the size of a snapshot is left out with a notice', async (t) => {
  const config = { limits: { snapshotSize: 1024 } };
  const { gateway } = await startDesk(t, { ...SCRIPTED, config });
  const state = { notes: 'x'.repeat(2000) };
  await new Client(gateway, THREAD, { state }).say('Hi').endsIn('success');

  const run = await new Client(gateway, THREAD).run().endsWithoutComparing('success');

  assert.deepEqual(run.notices.map(({ code }) => code), ['state_cut']);
  assert.deepEqual(await gateway.state(THREAD), state);
});

test('a drain does not spend the attempt of a turn that waits for a model call', async (t) => {
  const changes = { model: { retry: NO_RETRY }, config: { limits: { modelCalls: 1 } } };
  const { client, gateway, model, startNode } = await startDesk(t, changes);
  const interrupt = await reachApproval({ client, model });
  await gateway.accept('busy', { type: 'message', content: 'Hi' });
  const inFlight = await model.next();
  await gateway.accept(THREAD, { type: 'resume', ...deny(interrupt) });
  const other = await startNode();

  gateway.signal('SIGTERM');
  await model.answer('Continued');
  await other.untilStatus(THREAD, 'idle');

  assert.equal((await other.messages(THREAD)).at(-1).content, 'Continued');
  assert.equal(inFlight.isClosed, false);
});
