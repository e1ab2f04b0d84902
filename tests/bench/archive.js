// More history than Redis can hold: fills a small Redis through a folder archive, and then uses a
// sample of the cold threads.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';

import { untilArchived } from '../e2e/support/archiving.js';
import { tokenOf } from '../e2e/support/callers.js';
import { threadPath } from '../e2e/support/gateway.js';
import { readMetrics } from '../e2e/support/metrics.js';
import { eventually } from '../e2e/support/wait.js';
import { inParallel, median, residentBytes } from './measure.js';
import { count, ms, sideEffects, size } from './threads/figures.js';
import { ask, MB, readNumber, send, startRig, time } from './threads/rig.js';

const USERS = 1000;
const SAMPLE = 200;
const DISK_BYTES_PER_THREAD = 32_000; // its folder and small files, in whole blocks
const WARM_SHARE_MAX = 0.1; // of Redis, in history that is not archived yet

const threadOf = (number) => `00000000-0000-4000-8000-${String(number).padStart(12, '0')}`;
const ownerOf = (node, number) => node.as(tokenOf(`user-${number % USERS}`));

/** The same text for the same number, which hardly compresses. */
function questionOf(number, sizeBytes) {
  const outputLength = Math.ceil(sizeBytes * 0.75);
  return createHash('shake256', { outputLength }).update(String(number)).digest('base64');
}

/** The writers wait for the archive, since a month of history comes here in minutes. */
async function fill({ node, redis }, threadCount, threadBytes, redisBytes) {
  const batch = Math.ceil((redisBytes * WARM_SHARE_MAX) / 2 / threadBytes);
  for (let first = 0; first < threadCount; first += batch) {
    await inParallel(Math.min(batch, threadCount - first), 16, (index) => {
      const number = first + index;
      return ask(ownerOf(node, number), threadOf(number), questionOf(number, threadBytes));
    });
    await untilArchived(redis, batch);
  }
  await untilArchived(redis);
}

/** All that Redis holds, its own tables included. */
async function readDataBytes(redis) {
  const names = ['used_memory', 'mem_clients_normal', 'mem_aof_buffer'];
  const read = (name) => readNumber(redis, 'memory', name);
  const [used, clients, log] = await Promise.all(names.map(read));
  return used - clients - log;
}

const listFolders = (path) => readdirSync(path, { withFileTypes: true })
  .filter((entry) => entry.isDirectory()).map(({ name }) => join(path, name));

async function* useSample(rig, folder, threadCount, threadBytes) {
  const length = Math.min(SAMPLE, threadCount);
  const numbers = Array.from({ length }, (_, index) => Math.floor((index * threadCount) / length));
  const assertHolds = async (node, number, ...later) => {
    const contents = (await node.messages(threadOf(number))).map(({ content }) => content);
    assert.deepEqual(contents, [questionOf(number, threadBytes), 'Noted.', ...later]);
  };
  const timeEach = async (action) => {
    const node = await rig.startNode();
    const timesMs = [];
    await rig.observe(node, async () => {
      for (const number of numbers) {
        timesMs.push(await time(() => action(ownerOf(node, number), number)));
      }
    });
    const [bystander, lease] = sideEffects(rig.observations.splice(0));
    return `${ms(median(timesMs))} at the median and ${ms(Math.max(...timesMs))} at most; ` +
      `a bystander paused ${bystander}, and its lease was ${lease}`;
  };

  yield [`Opening ${length} cold threads`, await timeEach(assertHolds)];
  const goOn = (node, number) => ask(node, threadOf(number), 'More.');
  yield ['Another turn on each', await timeEach(goOn)];
  await untilArchived(rig.redis);
  for (const number of numbers) await assertHolds(rig.node, number, 'More.', 'Noted.');

  const folders = listFolders(folder).flatMap(listFolders);
  const remove = (node, number) => send(node, 'DELETE', threadPath(threadOf(number)));
  yield ['Deleting each, once it is cold again', await timeEach(remove)];
  await eventually('their files to go', async () => {
    await pause(500);
    return folders.filter((path) => existsSync(path)).length === folders.length - length;
  });
}

export async function printArchive(t, threadCount = 100_000, historyMb = 2500, redisMb = 256) {
  const threadBytes = (historyMb * MB) / threadCount;
  const folder = t.directory();
  const { bavail, bsize } = statfsSync(folder);
  // Redis's own file may hold much of the history for a while.
  const neededBytes = 2 * historyMb * MB + threadCount * DISK_BYTES_PER_THREAD;
  assert.ok(bavail * bsize > neededBytes, `${folder} needs ${size(neededBytes)} of free space.`);

  const config = { archive: { url: folder, after: '200ms' }, limits: { turnsPerMinute: 100_000 } };
  const rig = await startRig(t, config, ['--maxmemory', String(redisMb * MB)]);
  const { node, redis } = rig;
  node.child.stderr.removeAllListeners('data').resume();
  const emptyBytes = await readDataBytes(redis);
  const startedMs = performance.now();
  const spentMs = await rig.spend(node, () => fill(rig, threadCount, threadBytes, redisMb * MB));
  const fillMs = performance.now() - startedMs;
  await rig.untilAtRest(node);
  const coldBytes = (await readDataBytes(redis)) - emptyBytes;
  const peakBytes = await readNumber(redis, 'memory', 'used_memory_peak');
  const failures = (await readMetrics(node))['archivings_total{outcome="failed"}'] ?? 0;
  const diskBytes = parseInt(execFileSync('du', ['-sk', folder])) * 1024;

  const print = (...cells) => console.log(`| ${cells.join(' | ')} |`);
  console.log('\n| Archive | Result |\n| --- | --- |');
  print(
    `${count(threadCount)} threads with ${count(historyMb)} MB, on a Redis of ${redisMb} MB`,
    `written and archived in ${count(fillMs / 1000)} s, with ${failures} failed moves; Redis ` +
      `peaked at ${size(peakBytes)} and the node at ${size(residentBytes(node, 'VmHWM'))}`,
  );
  print('CPU time of the node and Redis', `${ms(spentMs / threadCount)} for each thread`);
  print('Redis', `${count(coldBytes / threadCount)} bytes a cold thread, ${size(coldBytes)} total`);
  print('The folder', `${size(diskBytes)} of disk`);
  for await (const cells of useSample(rig, folder, threadCount, threadBytes)) print(...cells);
}
