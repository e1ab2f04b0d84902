// Waiting for an archive that has many threads to move.
import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';

const STUCK_MS = 60_000;

/** Waits until at most that many threads have something to archive, while they get fewer. */
export async function untilArchived(redis, warmCount = 0) {
  let least = { count: Infinity };
  for (let now; (now = Number(await redis.command('ZCARD', 'agui:resting'))) > warmCount; ) {
    if (now < least.count) least = { count: now, atMs: Date.now() };
    assert.ok(Date.now() - least.atMs < STUCK_MS, `Archiving is stuck with ${now} threads left.`);
    await pause(100);
  }
}
