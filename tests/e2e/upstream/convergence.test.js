// Every client converges on an upstream agent's run too, wherever in it the client comes back.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';

import { by, call, result, text } from '../support/agui-events.js';
import { Client } from '../support/client.js';
import { THREAD } from '../support/desk.js';
import { readRunDirectly } from '../support/reference.js';
import { QUESTION, RICH_RUN } from '../support/rich-run.js';
import { test } from '../support/test.js';
import { startUpstream } from '../support/upstream.js';

const holdings = ({ messages, state }) => structuredClone({ messages, state });

/** Starts a turn on one node, which a witness watches from start to end, and a second node. */
async function startTurn(t) {
  const upstream = await startUpstream(t);
  const other = await upstream.startNode();
  const witness = new Client(upstream.gateway, THREAD, { messages: [QUESTION] }).run();
  const attempt = await upstream.agent.begin();
  await witness.started();

  // RAW changes nothing and ends no chunk, so it can mark how far each viewer has come.
  let marks = 0;
  async function deliver(events, viewers) {
    const mark = (marks += 1);
    attempt.send(events, { type: 'RAW', event: mark });
    const hasMark = (run) => run.ofType('RAW').some(({ event }) => event === mark);
    await Promise.all([witness, ...viewers].map((run) => run.until('a mark', () => hasMark(run))));
  }
  return { attempt, deliver, other, witness };
}

/** The client applies events a moment after it has read them. */
async function assertReaches(run, expected) {
  const held = () => holdings(run.client.agent);
  await run.until('to the thread', () => isDeepStrictEqual(held(), expected)).catch((error) => {
    assert.deepEqual(held(), expected);
    throw error;
  });
}

async function stored(gateway) {
  return { messages: await gateway.messages(THREAD), state: await gateway.state(THREAD) };
}

async function assertAllEndAs(direct, runs) {
  for (const run of runs) {
    await run.endsIn('success');
    assert.deepEqual(holdings(run.client.agent), holdings(direct));
  }
}

test('the same client and a fresh one converge when they join after any event', async (t) => {
  const direct = await readRunDirectly(RICH_RUN, [QUESTION]);
  const { attempt, deliver, other, witness } = await startTurn(t);
  const returning = new Client(other, THREAD);
  const viewers = [];
  const pasts = [];
  t.onFailure(() => `The last event was ${JSON.stringify(RICH_RUN[pasts.length])}.`);

  let current = returning.connect();
  await current.started();
  for (const event of RICH_RUN) {
    await deliver([event], [current]);
    const expected = await stored(other);
    await Promise.all([witness, current].map((run) => assertReaches(run, expected)));

    await current.disconnect();
    current = returning.connect();
    const fresh = new Client(other, THREAD).connect();
    const longAway = new Client(other, THREAD, pasts[Math.floor(pasts.length / 2)]).connect();
    const joined = [current, fresh, longAway];
    await Promise.all(joined.map((run) => run.started()));
    await deliver([], joined);
    await Promise.all(joined.map((run) => assertReaches(run, expected)));
    await longAway.disconnect();
    viewers.push(fresh);
    pasts.push(expected);
  }
  attempt.finish();

  await assertAllEndAs(direct, [witness, current, ...viewers]);
  await assertAllEndAs(direct, pasts.map((past) => new Client(other, THREAD, past).connect()));
});

test('a client converges after a cut at each event of its catch-up', async (t) => {
  const direct = await readRunDirectly(RICH_RUN, [QUESTION]);
  const { attempt, deliver, other, witness } = await startTurn(t);
  const busiest = RICH_RUN.findIndex(({ type }) => type === 'SUBAGENT_ERROR');
  await deliver(RICH_RUN.slice(0, busiest), []);
  const whole = new Client(other, THREAD).connect();
  await whole.started();
  await deliver([], [whole]);

  const opened = (type, field) => whole.ofType(type).map((event) => event[field]);
  assert.deepEqual(opened('SUBAGENT_STARTED', 'name'), ['Trains', 'Fares']);
  assert.deepEqual(opened('STEP_STARTED', 'subagentRunId'), [undefined, 'trains']);
  const rejoined = [];
  for (let cutAfter = 1; cutAfter < whole.events.length; cutAfter += 1) {
    const { client } = await new Client(other, THREAD).connect({ cutAfter }).ended();
    rejoined.push(client.connect());
  }
  await Promise.all(rejoined.map((run) => run.started()));
  attempt.send(RICH_RUN.slice(busiest)).finish();

  await assertAllEndAs(direct, [witness, whole, ...rejoined]);
});

/** A client joins between the two parts of a run, and must end as the thread does. */
async function assertJoinerConverges(t, before, after) {
  const { attempt, deliver, other, witness } = await startTurn(t);
  await deliver(before.flat(2), []);
  const joined = new Client(other, THREAD).connect();
  await joined.started();
  attempt.send(...after).finish();
  await witness.endsIn('success');
  await assertAllEndAs(await stored(other), [witness, joined]);
}

test('clients agree on the place of a result that came before its call', async (t) => {
  await assertJoinerConverges(t, [result('c', 'ok'), call('c', 'find')], text('a', 'Done'));
});

test('a subagent may reuse the call id of an earlier run', async (t) => {
  const next = { threadId: THREAD, runId: 'next' };
  const earlier = [call('c', 'find'), result('c', 'ok'), { type: 'RUN_FINISHED', ...next }];
  const later = [by('trains', text('a', 'Looking')), call('c', 'find', '{}', 'a')];
  await assertJoinerConverges(t, [earlier, { type: 'RUN_STARTED', ...next }], later);
});
