// Runs the benchmark, or the parts that are named, and prints its tables as Markdown.
import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { dirname, join } from 'node:path';

import { runInScope, runProgram } from '../e2e/support/program.js';
import { printArchive } from './archive.js';
import { formatAudience } from './audience.js';
import { formatCapacity } from './capacity.js';
import { drawChart } from './chart.js';
import { compare, formatComparison } from './compare.js';
import { STANDARD } from './measure.js';
import { PARTS } from './scale.js';
import { formatShortTurn } from './short-turn.js';
import { PEERS, startSource, SYSTEMS } from './systems.js';
import { printThreads, ROWS } from './threads/threads.js';
import { formatVariants } from './variants.js';

const ROUNDS = 5;
const TABLES = {
  variants: formatVariants, audience: formatAudience, shortTurn: formatShortTurn,
  redis: formatCapacity,
};
const NAMES = ['proxy', 'peers', ...Object.keys(TABLES), ...Object.keys(PARTS), 'threads'];
const WITH_ARGUMENTS = new RegExp(
  `^(threads:(${Object.keys(ROWS).join('|')})(:1|:10)?|archive(:[1-9]\\d*){0,3})$`,
);
const USAGE = `usage: ./dev bench [part ...]
The parts are: ${NAMES.join(' ')}
threads:ROW[:1|:10] runs one row, at both sizes or one: ${Object.keys(ROWS).join(' ')}
archive[:THREADS[:HISTORY_MB[:REDIS_MB]]] runs only when named; by default 100000:2500:256`;

async function printComparison(source, hasPeers) {
  const { streams, tokens, intervalMs } = STANDARD;
  console.log(`\n${streams} streams × ${1000 / intervalMs} tokens/s × ${tokens} tokens\n`);
  const rows = await compare(SYSTEMS, source, ROUNDS);
  if (hasPeers) rows.push(...(await compare(PEERS, source, 1)));
  console.log(formatComparison(rows));

  const path = join(dirname(process.env.GATEWAY_BINARY), 'performance.svg');
  writeFileSync(path, drawChart(rows.filter(({ cpuUs }) => cpuUs > 0)));
  console.log(`\nThe chart is in ${path}`);
}

async function printScale(source, parts) {
  console.log('\n| Case | Result |\n| --- | --- |');
  for (const part of parts) {
    const failure = await runInScope(async (t) => {
      for (const row of await part(t, source)) console.log(`| ${row.join(' | ')} |`);
    });
    if (failure) throw new Error(failure);
  }
}

async function printStreaming(t, wanted) {
  const hasPeers = wanted.includes('peers');
  const compares = hasPeers || wanted.includes('proxy');
  const parts = wanted.map((name) => PARTS[name]).filter(Boolean);
  const tables = wanted.map((name) => TABLES[name]).filter(Boolean);
  if (!compares && tables.length + parts.length === 0) return;
  const source = await startSource(t);
  if (compares) await printComparison(source, hasPeers);
  for (const format of tables) console.log(`\n${await format(source)}`);
  if (parts.length > 0) await printScale(source, parts);
}

const wanted = process.argv.length > 2 ? process.argv.slice(2) : NAMES;
const argumentsOf = (part) => {
  const named = wanted.map((name) => name.split(':')).filter(([name]) => name === part);
  return named.map((words) => words.slice(1));
};
if (wanted.every((name) => NAMES.includes(name) || WITH_ARGUMENTS.test(name))) {
  await runProgram(async (t) => {
    console.log(`${cpus().length} cores of ${cpus()[0].model}, Node.js ${process.version}`);
    await printStreaming(t, wanted);
    if (argumentsOf('threads').length > 0) await printThreads(argumentsOf('threads'));
    for (const sizes of argumentsOf('archive')) await printArchive(t, ...sizes.map(Number));
  });
} else {
  console.error(USAGE);
  process.exitCode = 2;
}
