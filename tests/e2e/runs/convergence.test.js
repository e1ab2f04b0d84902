// Every client converges: wherever a connection breaks and whenever the client comes back, it ends
// with the thread's messages, under the same ids and in the same order.
import assert from 'node:assert/strict';

import { approve, Client } from '../support/client.js';
import { startDesk } from '../support/desk.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const QUESTION = 'Check O-1 and cancel O-2.';

const AT_APPROVAL = [
  `user: ${QUESTION}`,
  'reasoning: Two orders.',
  'assistant: One moment.',
  'call: lookup {"orderId":"O-1"}',
  'call: cancel {"orderId":"O-2"}',
  'tool: shipped',
];

const AT_END = [...AT_APPROVAL, 'tool: refunded', 'reasoning: All done.', 'assistant: Cancelled.'];

// A step is an action and the line that it makes every viewer show. The next one waits for that
// line, so deltas are never merged and the turn has the same events each time.

function stepsToApproval({ model, tools }) {
  let completion;
  const begin = async () => (completion = await model.next()).reasoning('Two ');
  const call = (id, name, index) => completion.call({ id, name, input: '{"orderId":' }, index);
  const lookUp = async () => {
    completion.finish();
    await tools.answer('lookup', 'shipped');
  };
  return [
    [begin, 'reasoning: Two '],
    [() => completion.reasoning('orders.'), 'reasoning: Two orders.'],
    [() => completion.text('One '), 'assistant: One '],
    [() => completion.text('moment.'), 'assistant: One moment.'],
    [() => call('c1', 'lookup', 0), 'call: lookup {"orderId":'],
    [() => call('c2', 'cancel', 1), 'call: cancel {"orderId":'],
    [() => completion.moreArguments('"O-1"}', 0), 'call: lookup {"orderId":"O-1"}'],
    [() => completion.moreArguments('"O-2"}', 1), 'call: cancel {"orderId":"O-2"}'],
    [lookUp, 'tool: shipped'],
  ];
}

function stepsAfterApproval({ model, tools }) {
  let completion;
  const begin = async () => (completion = await model.next()).reasoning('All ');
  return [
    [() => tools.answer('cancel', 'refunded'), 'tool: refunded'],
    [begin, 'reasoning: All '],
    [() => completion.reasoning('done.'), 'reasoning: All done.'],
    [() => completion.text('Cancel'), 'assistant: Cancel'],
    [() => completion.text('led.'), 'assistant: Cancelled.'],
    [() => completion.finish(), 'assistant: Cancelled.'],
  ];
}

/**
 * Plays the steps while `first` watches until it is cut. Its client then rejoins on `other`, and
 * so do a fresh client and a copy of the cut one, at once and again after every later step.
 */
async function playWithCut({ first, steps, other, rejoin, outcome, expected }) {
  const { client } = first;
  const viewers = [];
  let held = null;

  async function addViewers() {
    const joining = [];
    if (held === null) {
      await first.ended();
      held = structuredClone(client.messages);
      joining.push(rejoin(client.moveTo(other)));
    }
    joining.push(new Client(other, client.threadId).run());
    joining.push(new Client(other, client.threadId, { messages: held }).connect());
    await Promise.all(joining.map((run) => run.started()));
    viewers.push(...joining);
  }

  await first.started();
  for (const [act, line] of steps) {
    if (first.isCut) await addViewers();
    await act();
    await eventually(line, () => first.isOver || client.outline.includes(line));
    await Promise.all(viewers.map((run) => run.shows(line)));
  }
  if (held === null) await first.ended();
  await addViewers();

  for (const run of viewers) {
    await run.endsIn(outcome);
    assert.deepEqual(run.client.outline, expected);
    assert.deepEqual(run.interrupts, viewers[0].interrupts);
  }
}

/** Calls `play` with 1, 2, ... until its run is read to the end. Resolves with the last count. */
async function cutAfterEachEvent(t, play) {
  let cutAfter = 0;
  t.onFailure(() => `The connection was cut after event ${cutAfter}.`);
  for (;;) {
    cutAfter += 1;
    const run = await play(cutAfter);
    if (run.last.type === 'RUN_FINISHED') return cutAfter;
  }
}

test('clients converge after a cut at each event of a run that ends in an approval', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();

  const events = await cutAfterEachEvent(t, async (cutAfter) => {
    const first = new Client(desk.gateway, `cut-${cutAfter}`).say(QUESTION, { cutAfter });
    await playWithCut({
      first,
      steps: stepsToApproval(desk),
      other,
      rejoin: (client) => client.connect(),
      outcome: 'interrupt',
      expected: AT_APPROVAL,
    });
    return first;
  });

  assert.ok(events >= 19, `The run had only ${events} events.`);
});

test('clients converge after a cut at each event of the run that resumes it', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();

  const events = await cutAfterEachEvent(t, async (cutAfter) => {
    const client = new Client(desk.gateway, `cut-${cutAfter}`);
    const asked = client.say(QUESTION);
    for (const [act] of stepsToApproval(desk)) await act();
    await asked.endsIn('interrupt');

    // A client that never saw the run finish still has its interrupt, and must answer it again.
    const answer = approve(asked.interrupts[0]);
    const first = client.run({ resume: [answer], cutAfter });
    await playWithCut({
      first,
      steps: stepsAfterApproval(desk),
      other,
      rejoin: () => client.resume(answer),
      outcome: 'success',
      expected: AT_END,
    });
    return first;
  });

  assert.ok(events >= 13, `The run had only ${events} events.`);
});
