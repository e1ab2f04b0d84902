// Runs many turns over two nodes, and fails if anything but the threads' own data grows.
//
//     GATEWAY_BINARY=build/agui-gateway node tests/soak/soak.js [turns]
//
// The binary has to be built without sanitizers, which hold on to freed memory.
import assert from 'node:assert/strict';

import { untilArchived } from '../e2e/support/archiving.js';
import { AUTH, tokenOf } from '../e2e/support/callers.js';
import { startGateway, writeConfig } from '../e2e/support/gateway.js';
import { readMetrics } from '../e2e/support/metrics.js';
import { runProgram } from '../e2e/support/program.js';
import { startRedis } from '../e2e/support/redis.js';
import { eventually } from '../e2e/support/wait.js';
import { closeConnections } from './client.js';
import { takeSample } from './sample.js';
import { TURNS_PER_CONVERSATION, Workload } from './workload.js';

const TURNS_DEFAULT = 100_000;
const TURNS_MIN = 5000;
const ROUNDS = 10;
const WARM_UP_ROUNDS = 2;
const USERS = 32; // each in one conversation at a time

// How far each figure may rise above its highest during the warm-up.
const MEASURES = {
  // The heap keeps the size of its busiest moment.
  residentKiB: { title: 'RSS KiB', slack: 1024 },
  // So does the pool of connections to the model and the tools.
  descriptors: { title: 'descriptors', slack: USERS },
  channels: { title: 'channels', slack: 0 },
  // Each user's count of turns comes and goes.
  otherKeys: { title: 'other keys', slack: USERS },
  strays: { title: 'stray data', slack: 0 },
};

async function startNodes(t, redis, folder, agent) {
  const config = writeConfig(t, {
    agents: { default: agent },
    auth: AUTH,
    archive: { url: folder, after: '2s' },
    limits: { turnsPerMinute: 100_000, segmentSize: '4KiB' },
  });
  const start = () => startGateway(t, ['--config', config, '--redis', redis.url]);
  const nodes = [await start(), await start()];
  await Promise.all(nodes.map((node) => node.untilReadiness(200)));
  return nodes;
}

function runRound(workload, nodes, conversationsInAll) {
  const users = Array.from({ length: USERS }, async (_, index) => {
    const views = nodes.map((node) => node.as(tokenOf(`user-${index}`)));
    while (workload.conversations < conversationsInAll) await workload.converse(views);
  });
  return Promise.all(users);
}

function forgetProgress(node) {
  node.printed.stderr = node.stderr.replace(/^.*"level":"info".*\n/gm, '');
}

/** Waits until the node holds no thread, and no connection but the one that asks. */
async function settle(node) {
  await eventually('a node to come to rest', async () => {
    const metrics = await readMetrics(node.as(AUTH.keys[0]));
    return metrics.held_threads === 0 && metrics.connections === 1;
  });
  forgetProgress(node);
  assert.deepEqual(node.log.filter(({ level }) => level !== 'info'), []);
}

function printRow(cells) {
  console.log(cells.map((cell) => String(cell).padStart(13)).join(''));
}

function findGrowth(samples) {
  return Object.entries(MEASURES).flatMap(([name, { title, slack }]) => {
    const highest = (some, index) => Math.max(...some.map((sample) => sample[name][index]));
    return samples[0][name].flatMap((_, index) => {
      const before = highest(samples.slice(0, WARM_UP_ROUNDS), index);
      const after = highest(samples.slice(WARM_UP_ROUNDS), index);
      return after > before + slack ? [`${title} rose from ${before} to ${after}`] : [];
    });
  });
}

async function soak(t, turns) {
  const redis = await startRedis(t, { settings: ['--appendonly', 'yes'] });
  const workload = new Workload();
  const folder = t.directory();
  const nodes = await startNodes(t, redis, folder, await workload.startAgent(t));
  t.defer(closeConnections);
  t.defer(() => nodes.forEach(forgetProgress));

  const samples = [];
  const startedAt = performance.now();
  printRow(['turns', 'seconds', ...Object.values(MEASURES).map(({ title }) => title)]);
  for (let round = 1; round <= ROUNDS; round++) {
    await runRound(workload, nodes, (turns * round) / ROUNDS / TURNS_PER_CONVERSATION);
    closeConnections();
    await untilArchived(redis);
    await Promise.all(nodes.map(settle));
    const sample = await takeSample(nodes, redis, folder, workload.keptThreads);
    samples.push(sample);
    printRow([
      workload.conversations * TURNS_PER_CONVERSATION,
      Math.round((performance.now() - startedAt) / 1000),
      ...Object.keys(MEASURES).map((name) => sample[name].join(' ')),
    ]);
  }

  workload.assertEachToolRanOnce();
  assert.deepEqual(findGrowth(samples), []);
  assert.deepEqual(samples.at(-1).strays, [0]);
  const { toolCalls, departures } = workload;
  console.log(`Flat, with ${toolCalls} tool calls and ${departures} disconnects.`);
}

const turns = Number(process.argv[2] ?? TURNS_DEFAULT);
if (Number.isInteger(turns) && turns >= TURNS_MIN) {
  await runProgram((t) => soak(t, turns));
} else {
  console.error(`usage: soak.js [turns]   (at least ${TURNS_MIN}; by default ${TURNS_DEFAULT})`);
  process.exitCode = 2;
}
