// One load on one system, and what its processes spent on it.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as pause } from 'node:timers/promises';
import { promisify } from 'node:util';

import { runInScope } from '../e2e/support/program.js';
import { programPath } from './systems.js';

const execute = promisify(execFile);

const TICK_US = 10_000; // Linux reports CPU time in hundredths of a second
const SETTLING_MS = 100; // for what a system does after a response has ended
export const STANDARD = { streams: 500, tokens: 250, intervalMs: 20, rampMs: 1000 };

let loadCount = 0;

/** To the nanosecond, but only of the threads that still exist. */
export function exactCpuMs({ child }) {
  const tasks = `/proc/${child.pid}/task`;
  const read = (task) => parseInt(readFileSync(`${tasks}/${task}/schedstat`, 'utf8')) / 1e6;
  return readdirSync(tasks).reduce((sum, task) => sum + read(task), 0);
}

/** The same, with children that have ended, such as those that rewrite Redis's log. */
export function cpuUs(process) {
  const fields = readFileSync(`/proc/${process.child.pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return exactCpuMs(process) * 1000 + (Number(fields[13]) + Number(fields[14])) * TICK_US;
}

export function residentBytes({ child }, field = 'VmRSS') {
  const status = readFileSync(`/proc/${child.pid}/status`, 'utf8');
  return status.match(new RegExp(`${field}:\\s*(\\d+)`))[1] * 1024;
}

export function runInput(threadId, content) {
  const id = `run-${++loadCount}`;
  const messages = [{ id: `${id}-question`, role: 'user', content }];
  return { threadId, runId: id, messages, tools: [], context: [], state: {}, forwardedProps: {} };
}

/** Runs bench_load. Without a `body` the streams only follow. */
export async function openStreams({ port }, { streams, tokens, rampMs }, path, body) {
  const args = [port, streams, tokens, rampMs, path, ...(body ? [JSON.stringify(body)] : [])];
  const { stdout, stderr } = await execute(programPath('bench_load'), args.map(String));
  process.stderr.write(stderr);
  return { ...JSON.parse(stdout), streams };
}

/** Resolves with the load's report, and the CPU time for each token, in all and by process. */
export async function measure(system, changes = {}) {
  const load = { ...STANDARD, threadId: `load-${loadCount}-#`, ...changes };
  const { makeInput = runInput } = system;
  const input = makeInput(load.threadId, `${load.tokens} tokens every ${load.intervalMs} ms`);
  const before = system.processes.map(cpuUs);
  const report = await openStreams(system, load, system.path, input);
  await pause(SETTLING_MS);
  const sharesUs = system.processes.map((each, index) => {
    return (cpuUs(each) - before[index]) / report.tokens;
  });
  return { ...report, sharesUs, cpuUs: sharesUs.reduce((sum, share) => sum + share, 0) };
}

/** Fills caches, pools of connections and JIT compilers. */
export function warmUp(system, load) {
  return measure(system, { ...load, tokens: 25, rampMs: 400 });
}

/** Resolves with what `action` makes of a system that is new, and has been warmed up. */
export async function withSystem(start, source, action, load) {
  let result;
  const failure = await runInScope(async (t) => {
    const system = await start(t, source);
    await warmUp(system, load);
    result = await action(system);
  });
  if (failure) throw new Error(failure);
  return result;
}

export function median(values) {
  return [...values].sort((left, right) => left - right)[values.length >> 1];
}

export async function inParallel(count, width, action) {
  let next = 0;
  await Promise.all(Array.from({ length: width }, async () => {
    while (next < count) await action(next++);
  }));
}
