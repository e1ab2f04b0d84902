// An answer counts by when it was given, and not by when some node gets to judge it.
import assert from 'node:assert/strict';

import { approve } from '../support/client.js';
import { cancel, lookup, THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { startTeam } from '../support/team.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const DESK = { cancel: { approvalTimeout: '3s' } };

const untilPast = ({ metadata }) => {
  return eventually('the deadline', () => Date.now() > Date.parse(metadata.deadline));
};

/** Leaves a running call beside the approval, so that the first node goes on holding the desk. */
async function reachApproval(team, desk) {
  await team.gateway.accept(THREAD, { type: 'message', content: 'Cancel.' });
  await team.calls(desk, cancel('c1'), lookup('c2'));
  await team.tools.called('lookup');
  return eventually('the approval', async () => (await team.gateway.thread(THREAD)).interrupts[0]);
}

for (const [desk, agents] of [
  ['default', { default: DESK }],
  ['desk', { default: { sequence: ['desk'] }, desk: DESK }],
]) {
  test(`an approval for ${desk} that is given in time outlasts a takeover`, async (t) => {
    const team = await startTeam(t, agents);
    const other = await team.startNode();
    const interrupt = await reachApproval(team, desk);

    await team.gateway.kill();
    const answering = other.sendSignal(THREAD, { type: 'resume', ...approve(interrupt) });
    await untilPast(interrupt);

    await team.tools.answer('cancel', 'refunded');
    assert.deepEqual((await answering).body, { verdict: 'accepted' });
    await team.tools.answer('lookup', 'shipped');
    const { conversation } = await team.answers(desk, 'Done.');
    assert.deepEqual(conversation.slice(-2), ['tool: refunded', 'tool: shipped']);
    await other.untilStatus(THREAD, 'idle');
  });
}

test('an answer cannot say for itself that it was in time', async (t) => {
  const team = await startTeam(t, { default: { cancel: { approvalTimeout: '1s' } } });
  const other = await team.startNode();
  const interrupt = await reachApproval(team, 'default');
  await team.gateway.kill();
  await untilPast(interrupt);

  const input = { threadId: THREAD, runId: 'late', messages: [], resume: [approve(interrupt)] };
  const late = other.post('/', { ...input, receivedAtMs: 1 });
  await team.tools.answer('lookup', 'shipped');
  const { conversation } = await team.answers('default', 'No one answered.');

  assert.equal(conversation.at(-2), 'tool: <denied>');
  assert.match((await late).text, /interrupt_expired/);
  const again = await other.sendSignal(THREAD, { type: 'resume', ...approve(interrupt) });
  assertError(again, 409, 'interrupt_expired');
});
