// Runs the benchmark, or the parts that are named, and prints its tables as Markdown.
import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { dirname, join } from 'node:path';

import { runInScope, runProgram } from '../e2e/support/program.js';
import { drawChart } from './chart.js';
import { compare, formatComparison } from './compare.js';
import { STANDARD } from './measure.js';
import { PARTS } from './scale.js';
import { PEERS, startSource, SYSTEMS } from './systems.js';

const ROUNDS = 5;
const NAMES = ['proxy', 'peers', ...Object.keys(PARTS)];

async function printComparison(source, hasPeers) {
  const { streams, tokens, intervalMs } = STANDARD;
  console.log(`\n${streams} streams × ${1000 / intervalMs} tokens/s × ${tokens} tokens\n`);
  const rows = await compare(SYSTEMS, source, ROUNDS);
  if (hasPeers) rows.push(...(await compare(PEERS, source, 1)));
  console.log(formatComparison(rows).join('\n'));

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

const wanted = process.argv.length > 2 ? process.argv.slice(2) : NAMES;
if (wanted.every((name) => NAMES.includes(name))) {
  await runProgram(async (t) => {
    console.log(`${cpus().length} cores of ${cpus()[0].model}, Node.js ${process.version}`);
    const source = await startSource(t);
    const hasPeers = wanted.includes('peers');
    if (hasPeers || wanted.includes('proxy')) await printComparison(source, hasPeers);
    const parts = wanted.map((name) => PARTS[name]).filter(Boolean);
    if (parts.length > 0) await printScale(source, parts);
  });
} else {
  console.error(`usage: ./dev bench [part ...]\nThe parts are: ${NAMES.join(' ')}`);
  process.exitCode = 2;
}
