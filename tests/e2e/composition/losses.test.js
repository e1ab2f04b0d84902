// Families of threads, of which Redis loses a part.
import assert from 'node:assert/strict';

import { approve } from '../support/client.js';
import { cancel, lookup, THREAD } from '../support/desk.js';
import { threadPath } from '../support/gateway.js';
import { boxed, idOf, startTeam } from '../support/team.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const ONE = { default: { sequence: ['b'] }, b: {} };

function untilReleased(redis) {
  return eventually('no lease to be left', async () => {
    return !/leaseNode/.test(JSON.stringify(await redis.dump()));
  });
}

async function reachApproval({ client, calls, redis }) {
  const run = client.say('Go.');
  await calls('b', cancel('c1'));
  await run.endsIn('interrupt');
  await untilReleased(redis);
  return run.interrupts[0];
}

async function remove(gateway, threadId) {
  assert.equal((await gateway.request('DELETE', threadPath(threadId))).status, 200);
}

async function lose(redis, threadId) {
  const keys = await redis.threadKeys();
  await redis.command('DEL', ...keys.filter((key) => key.endsWith(`:${threadId}`)));
}

test('a child whose parent Redis has lost stops, and deletes itself and its own', async (t) => {
  const team = await startTeam(t, {
    default: { sequence: ['inner'] },
    inner: { parallel: ['b', 'c'] },
    b: {},
    c: {},
  });
  await team.gateway.accept(THREAD, { type: 'message', content: 'Go.' });
  const completion = await team.asked('c');
  await lose(team.redis, THREAD);
  await team.calls('b', cancel('c1'));
  await completion.closed();
  await eventually('the journals to go', async () => {
    return (await team.redis.threadKeys('journal')).length === 0;
  });
});

test('an operator can delete one that had finished by then', async (t) => {
  const team = await startTeam(t, ONE);
  const run = team.client.say('Go.');
  await team.answers('b', 'B.');
  await run.endsIn('success');
  await untilReleased(team.redis);
  await lose(team.redis, THREAD);
  await remove(team.gateway, idOf(run, 'b'));
  assert.deepEqual(await team.redis.threadKeys('journal'), []);
});

test('a child that Redis has lost fails its parent, and a retry starts it anew', async (t) => {
  const team = await startTeam(t, ONE);
  const interrupt = await reachApproval(team);
  await lose(team.redis, interrupt.subagentRunId);

  await team.client.resume(approve(interrupt)).failsWith('subagent_lost');
  const run = team.client.run();
  assert.deepEqual((await team.answers('b', 'B.')).conversation, ['user: Go.']);
  await run.endsIn('success');
});

test('one that is lost while it cleans up after a race does not block a deletion', async (t) => {
  const team = await startTeam(t, ({ tools }) => {
    return { default: { race: ['slow', 'fast'] }, slow: boxed(tools), fast: {} };
  });
  const run = team.client.say('Go.');
  await team.calls('slow', lookup('c1'));
  await team.tools.answer('open', { id: 'box-1' });
  await team.tools.called('lookup');
  await team.answers('fast', 'First.');
  await team.tools.called('close');
  await eventually('its report', async () => {
    return (await team.redis.journal(THREAD)).some(({ payload }) => payload.status === 'resting');
  });
  await lose(team.redis, idOf(run, 'slow'));
  await remove(team.gateway, THREAD);
});

test('a root that has lost its last order asks again, and runs no tool twice', async (t) => {
  const team = await startTeam(t, ONE);
  const { redis, gateway } = team;
  const interrupt = await reachApproval(team);
  const keys = (await redis.threadKeys()).filter((key) => key.endsWith(`:${THREAD}`));
  for (const key of keys) await redis.command('COPY', key, key, 'DB', '5');
  const run = team.client.resume(approve(interrupt));
  await team.tools.answer('cancel', 'ok');
  await team.answers('b', 'B.');
  await run.endsIn('success');
  await untilReleased(redis);
  for (const key of keys) await redis.command('-n', '5', 'COPY', key, key, 'DB', '0', 'REPLACE');

  await gateway.accept(THREAD, { type: 'resume', ...approve(interrupt) });
  await gateway.untilStatus(THREAD, 'idle');
  assert.equal((await gateway.messages(THREAD)).at(-1).content, 'B.');
});
