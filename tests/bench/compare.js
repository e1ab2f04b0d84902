// Every system under the standard load.
import { measure, median, residentBytes, withSystem } from './measure.js';
import { DIRECT, FLOOR } from './systems.js';

async function measureWithMemory(system, load) {
  const report = await measure(system, load);
  const [server] = system.processes;
  return { ...report, peakBytes: server ? residentBytes(server, 'VmHWM') : 0 };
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
    peakBytes: middle(({ peakBytes }) => peakBytes),
    whole: Math.min(...reports.map(({ whole }) => whole)),
    streams: reports[0].streams,
  };
}

/** The systems take turns, so that a slow spell of the machine falls on all of them. */
export async function compare(systems, source, roundCount, load = {}) {
  const action = (system) => measureWithMemory(system, load);
  const reports = new Map(Object.keys(systems).map((name) => [name, []]));
  for (let round = 0; round < roundCount; round++) {
    for (const [name, start] of Object.entries(systems)) {
      reports.get(name).push(await withSystem(start, source, action, load));
    }
  }
  return [...reports].map(([name, own]) => summarise(name, own));
}

export function formatNumber(value) {
  if (Math.abs(value) >= 99.95) return Math.round(value).toLocaleString('en');
  return value.toPrecision(Math.abs(value) < 10 ? 2 : 3);
}

export const formatPair = (...values) => values.map(formatNumber).join(' / ');

export function formatTable(titles, rows) {
  const lines = [titles, titles.map(() => '---'), ...rows];
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export function formatComparison(rows) {
  const [direct, floor] = [DIRECT, FLOOR].map((wanted) => rows.find(({ name }) => name === wanted));
  const formatCosts = (row) => [
    formatNumber(row.cpuUs),
    row.redisUs === null ? '' : formatNumber(row.redisUs),
    (row.cpuUs / floor.cpuUs).toFixed(2),
    formatNumber(row.peakBytes / 1e6),
    (row.peakBytes / floor.peakBytes).toFixed(2),
    formatPair(row.delayP50Ms - direct.delayP50Ms, row.delayP99Ms - direct.delayP99Ms),
  ];
  const costs = [
    'CPU µs per token', 'Of that, Redis', `× ${FLOOR}`, 'Peak MB, Redis aside', `× ${FLOOR}`,
    'Delay added p50 / p99, ms',
  ];
  const others = ['Delay p50 / p99, ms', 'First token p50, ms', 'Whole streams'];
  return formatTable(['System', ...costs, ...others], rows.map((row) => [
    row.name,
    ...(row === direct ? costs.map(() => '') : formatCosts(row)),
    formatPair(row.delayP50Ms, row.delayP99Ms),
    formatNumber(row.firstTokenMs),
    `${row.whole} of ${row.streams}`,
  ]));
}
