// Bounded waiting. A deadline only turns a hang into a failure; no test passes because of one.
import { setTimeout as pause } from 'node:timers/promises';

export const DEADLINE_MS = 20_000;
const POLL_MS = 5;

/** Resolves with the first truthy value of `condition`. `what` completes "waiting for ...". */
export async function eventually(what, condition) {
  const deadline = performance.now() + DEADLINE_MS;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
    await pause(POLL_MS);
  }
}

export async function bounded(what, promise, deadlineMs = DEADLINE_MS) {
  const late = new Error(`Gave up waiting for ${what}.`);
  let timer;
  const deadline = new Promise((_, reject) => {
    timer = setTimeout(reject, deadlineMs, late);
  });
  try {
    return await Promise.race([promise, deadline]);
  } finally {
    clearTimeout(timer);
  }
}
