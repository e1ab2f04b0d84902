// Kills a node of a healthy fleet, and times how long each of its leases stays unclaimed.
import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';

import { eventually } from '../../e2e/support/wait.js';

export const LEASE_MS = 3000;
const POLL_MS = 50;

// The time comes with the leases, so that a delay in this process is not counted.
const READ_LEASES = `
  local leases, time = {}, redis.call('TIME')
  for _, meta in ipairs(redis.call('KEYS', 'agui:{*}:meta:*')) do
    leases[string.match(meta, ':meta:(.*)')] = redis.call('HGET', meta, 'leaseNode') or nil
  end
  return cjson.encode({holders = leases, atMs = time[1] * 1000 + math.floor(time[2] / 1000)})`;

async function readLeases(redis) {
  return JSON.parse(await redis.command('EVAL', READ_LEASES, '0'));
}

/** Resolves with a time for each thread, which is too long by up to one poll. */
export async function timeTakeover({ store, agent, fleet }, name) {
  // A node takes no one's lease until it has been connected for as long as one lasts.
  await fleet.untilReady();
  await pause(LEASE_MS);
  const detained = await agent.detainNextCall(name);
  const victim = (await readLeases(store)).holders[detained];
  assert.ok(victim, `No one holds ${detained} during its model call.`);

  const killedAtMs = Date.now();
  await fleet.node(name).kill();
  const orphans = new Set([detained]);
  const timesMs = [];
  await eventually(`the threads of ${name} to be claimed`, async () => {
    await pause(POLL_MS);
    const { holders, atMs } = await readLeases(store);
    for (const [threadId, holder] of Object.entries(holders)) {
      if (holder === victim) orphans.add(threadId);
    }
    for (const threadId of orphans) {
      if (holders[threadId] === victim) continue;
      orphans.delete(threadId);
      timesMs.push(atMs - killedAtMs);
    }
    return orphans.size === 0;
  });
  await fleet.start(name);
  return timesMs;
}
