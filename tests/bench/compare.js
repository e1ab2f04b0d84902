// Every system under the standard load.
import { runInScope } from '../e2e/support/program.js';
import { measure, median, warmUp } from './measure.js';
import { FLOOR } from './systems.js';

async function measureAfresh(start, source) {
  let report;
  const failure = await runInScope(async (t) => {
    const system = await start(t, source);
    await warmUp(system);
    report = await measure(system);
  });
  if (failure) throw new Error(failure);
  return report;
}

function summarise(name, reports) {
  const middle = (pick) => median(reports.map(pick));
  return {
    name,
    cpuUs: middle(({ cpuUs }) => cpuUs),
    redisUs: reports[0].sharesUs.length > 1 ? middle(({ sharesUs }) => sharesUs[1]) : null,
    delayP50Ms: middle(({ delayMs }) => delayMs.p50),
    delayP99Ms: middle(({ delayMs }) => delayMs.p99),
    firstTokenMs: middle(({ firstTokenMs }) => firstTokenMs.p50),
    whole: Math.min(...reports.map(({ whole }) => whole)),
    streams: reports[0].streams,
  };
}

/** The systems take turns, so that a slow spell of the machine falls on all of them. */
export async function compare(systems, source, roundCount) {
  const reports = new Map(Object.keys(systems).map((name) => [name, []]));
  for (let round = 0; round < roundCount; round++) {
    for (const [name, start] of Object.entries(systems)) {
      reports.get(name).push(await measureAfresh(start, source));
    }
  }
  return [...reports].map(([name, own]) => summarise(name, own));
}

export function formatNumber(value) {
  if (value >= 100) return Math.round(value).toLocaleString('en');
  return value.toPrecision(value < 10 ? 2 : 3);
}

export function formatComparison(rows) {
  const floorUs = rows.find(({ name }) => name === FLOOR).cpuUs;
  const lines = rows.map((row) => [
    row.name,
    row.cpuUs ? formatNumber(row.cpuUs) : '',
    row.redisUs === null ? '' : formatNumber(row.redisUs),
    row.cpuUs ? (row.cpuUs / floorUs).toFixed(2) : '',
    `${formatNumber(row.delayP50Ms)} / ${formatNumber(row.delayP99Ms)}`,
    formatNumber(row.firstTokenMs),
    `${row.whole} of ${row.streams}`,
  ]);
  const titles = [
    'System', 'CPU µs per token', 'Of that, Redis', `× ${FLOOR}`, 'Delay p50 / p99, ms',
    'First token p50, ms', 'Whole streams',
  ];
  return [titles, titles.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`);
}
