// The workload on one Redis, under rounds of faults that overlap.
import assert from 'node:assert/strict';

import { startRedis } from '../../e2e/support/redis.js';
import { check } from './checker.js';
import { MODEL_FAULTS, NODE_FAULTS, REDIS_FAULTS } from './faults.js';
import { timeTakeover } from './takeover.js';
import { startWorkload } from './workload.js';

const TAKEOVER_MS_MAX = 5000;
const ROUNDS_PER_TIMED_KILL = 4;
const STAGGER_MS = 2000;

/** Deals every fault of a family before it repeats one. */
function* deal(family, random) {
  for (;;) yield* random.shuffled(Object.entries(family));
}

/** A round has a fault of each family. Resolves with the counts by name, and takeover times. */
async function injectFaults(workload, faultCount) {
  const random = workload.random.branch('faults');
  const decks = [NODE_FAULTS, REDIS_FAULTS, MODEL_FAULTS].map((family) => deal(family, random));
  const history = [];
  const takeoversMs = [];
  const note = (name, detail) => history.push({ name, detail, at: new Date().toISOString() });
  workload.scope.onFailure(() => history.map((each) => JSON.stringify(each)).join('\n'));

  for (let round = 1; history.length < faultCount; round++) {
    const victim = random.pick(workload.fleet.names);
    await Promise.all(decks.map(async (deck) => {
      const [name, inject] = deck.next().value;
      const own = random.branch(`${round}/${name}`);
      await own.pause(0, STAGGER_MS);
      note(name, name in NODE_FAULTS ? workload.fleet.node(victim).child.pid : undefined);
      await inject(workload, own, victim);
    }));
    if (round % ROUNDS_PER_TIMED_KILL === 0) {
      takeoversMs.push(...(await timeTakeover(workload, random.pick(workload.fleet.names))));
      note('kill -9, timed');
    }
  }
  return { names: history.map(({ name }) => name), takeoversMs };
}

/** Takes startWorkload()'s settings and `faultCount`. Resolves with figures if all was well. */
export async function runChaos(t, { faultCount, ...settings }) {
  const redis = await startRedis(t, { persistent: true });
  const store = Object.assign(redis, { primaries: () => [redis] });
  const workload = await startWorkload(t, store, settings);
  // Node's first fetch() calls can hang for ever if their server dies while they connect.
  await workload.untilMoreTurns(1);
  const { names, takeoversMs } = await injectFaults(workload, faultCount);
  const figures = { ...(await check(workload)), faults: names.length };

  for (const name of names.sort()) figures[`  ${name}`] = (figures[`  ${name}`] ?? 0) + 1;
  takeoversMs.sort((left, right) => left - right);
  assert.ok(takeoversMs.at(-1) <= TAKEOVER_MS_MAX, `A takeover took ${takeoversMs.at(-1)} ms.`);
  return {
    ...figures,
    'takeovers timed': takeoversMs.length,
    '  median (ms)': takeoversMs[takeoversMs.length >> 1],
    '  longest (ms)': takeoversMs.at(-1),
  };
}
