// Primaries and replicas, as Sentinel and a cluster both have them.
import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';

import { startRedis } from '../../e2e/support/redis.js';
import { eventually } from '../../e2e/support/wait.js';

export const PASSWORD = 'for-the-data';

/** Long enough that a busy machine causes no failover of its own. */
export const DOWN_AFTER_MS = 2000;

const UNREPLICATED_MS = 1200;

export function startMember(t, settings = []) {
  return startRedis(t, {
    password: PASSWORD,
    settings: ['--masterauth', PASSWORD, '--repl-diskless-sync-delay', '0', ...settings],
  });
}

export function hostsOf(servers) {
  return servers.map(({ port }) => `127.0.0.1:${port}`).join();
}

/** The `name:value` lines of INFO or CLUSTER INFO. */
export async function readFields(redis, ...command) {
  const lines = await redis.command(...command);
  return Object.fromEntries(lines.map((line) => line.trim().split(/:(.*)/, 2)));
}

/** Adds up a counter of INFO, such as `cmdstat_wait` or `errorstat_ASK`. */
export async function countOf(servers, name) {
  const infos = await Promise.all(servers.map((redis) => readFields(redis, 'INFO', 'ALL')));
  return infos.reduce((sum, info) => sum + Number(info[name]?.match(/\d+/)[0] ?? 0), 0);
}

export function untilReplicating(replica) {
  return eventually(`${replica.port} to follow its primary`, async () => {
    return (await readFields(replica, 'INFO', 'replication')).master_link_status === 'up';
  });
}

export async function startReplica(t, primary) {
  const replica = await startMember(t, ['--replicaof', '127.0.0.1', String(primary.port)]);
  await untilReplicating(replica);
  return replica;
}

async function offsetOf(redis) {
  return Number((await readFields(redis, 'INFO', 'replication')).master_repl_offset);
}

/** Frozen alone is not enough, since a replica would find the writes in its socket on waking. */
export async function cutOff(primary, replicas) {
  for (const replica of replicas) replica.process.signal('SIGSTOP');
  await primary.command('CLIENT', 'KILL', 'TYPE', 'replica');
  return offsetOf(primary);
}

/** Kills a primary under load, with writes that no replica has. `recover` awaits the failover. */
export async function losePrimary(workload, primary, replicas, recover) {
  const fromMs = Date.now();
  const replicatedOffset = await cutOff(primary, replicas);
  await pause(UNREPLICATED_MS);
  assert.ok((await offsetOf(primary)) > replicatedOffset, 'The primary had nothing to lose.');
  await primary.kill();
  for (const replica of replicas) replica.process.signal('SIGCONT');
  await recover();
  workload.unreplicatedSpells.push({ fromMs, toMs: Date.now() });
}
