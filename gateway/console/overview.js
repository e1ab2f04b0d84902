// Turns, failures, latency and spend of the whole service, over time.
import { readText } from './api.js';
import { showChart } from './chart.js';
import { formatCost, page } from './common.js';

/**
 * @typedef {{start: string, turns: Record<string, number>, firstTokens: number[]}} Hour
 * @typedef {{label: string, hours: Hour[]}} Period
 * @typedef {import('./chart.js').Data} Data
 */

const DAY_COUNT = 14;
const DAY_MS = 86_400_000;
const HOUR = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' });
const PERCENT = new Intl.NumberFormat(undefined, { style: 'percent', maximumSignificantDigits: 2 });
const OUTCOMES = [
  { outcome: 'completed', name: 'Completed', tone: 'plain' },
  { outcome: 'cancelled', name: 'Stopped', tone: 'pale' },
  { outcome: 'incomplete', name: 'Incomplete', tone: 'warning' },
  { outcome: 'failed', name: 'Failed', tone: 'problem' },
];

/** @type {(values: number[]) => number} */
const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

/** @type {(value: number) => string} */
const formatCount = (value) => value.toLocaleString();

/** @type {(hours: Hour[], outcome?: string) => number} */
const countTurns = (hours, outcome) =>
  sumOf(hours.flatMap(({ turns }) => (outcome ? turns[outcome] : Object.values(turns))));

/** @type {(periods: Period[]) => string[]} */
const labelsOf = (periods) => periods.map(({ label }) => label);

/** @type {(periods: Period[], hours: Hour[]) => Data} */
const chartTurns = (periods, hours) => ({
  summary: `${formatCount(countTurns(hours))} in all`,
  labels: labelsOf(periods),
  series: OUTCOMES.map(({ outcome, name, tone }) => {
    return { name, tone, values: periods.map((period) => countTurns(period.hours, outcome)) };
  }),
  format: formatCount,
});

/** @type {(periods: Period[], hours: Hour[]) => Data} */
function chartFailures(periods, hours) {
  const count = countTurns(hours, 'failed');
  const share = count && PERCENT.format(count / countTurns(hours));
  const values = periods.map((period) => countTurns(period.hours, 'failed'));
  return {
    summary: count ? `${formatCount(count)} in all, ${share} of turns` : 'None',
    labels: labelsOf(periods),
    series: [{ name: 'Failed turns', tone: 'problem', values }],
    format: formatCount,
  };
}

/**
 * The least bound within which that share of first tokens came. Beyond the last, a little more.
 * @type {(hours: Hour[], boundsMs: number[], share: number) => ?number}
 */
function findPercentile(hours, boundsMs, share) {
  let remaining = Math.ceil(share * sumOf(hours.flatMap(({ firstTokens }) => firstTokens)));
  if (remaining === 0) return null;
  for (const [index, boundMs] of boundsMs.entries()) {
    remaining -= sumOf(hours.map(({ firstTokens }) => firstTokens[index]));
    if (remaining <= 0) return boundMs;
  }
  return boundsMs.at(-1) + 1;
}

/** @type {(periods: Period[], hours: Hour[], boundsMs: number[]) => Data} */
function chartLatency(periods, hours, boundsMs) {
  /** @type {(ms: number) => string} */
  const format = (ms) => {
    if (ms === boundsMs.at(-1) + 1) return `over ${format(ms - 1)}`;
    return ms < 1000 ? `${ms} ms` : `${formatCount(ms / 1000)} s`;
  };
  const valuesOf = (share) => periods.map((it) => findPercentile(it.hours, boundsMs, share));
  const [median, most] = [0.5, 0.95].map((share) => findPercentile(hours, boundsMs, share));
  return {
    summary: median ? `Median ${format(median)}, 95th percentile ${format(most)}` : 'No answers',
    labels: labelsOf(periods),
    series: [
      { name: 'Median', tone: 'plain', values: valuesOf(0.5) },
      { name: '95th percentile', tone: 'pale', values: valuesOf(0.95) },
    ],
    overlaps: true,
    format,
  };
}

/** @type {(days: string[], report: {usage: any[], total: any}) => Data} */
function chartSpend(days, { usage, total }) {
  const [member, name] = total.cost === undefined ? ['totalTokens', 'Tokens'] : ['cost', 'Cost'];
  const values = days.map((day) => usage.find((row) => row.day === day)?.[member] ?? 0);
  return {
    summary: `${name}: ${formatCost(total[member])} in ${DAY_COUNT} days`,
    labels: days.map((day) => DAY.format(new Date(day))),
    series: [{ name, tone: 'plain', values }],
    format: formatCost,
  };
}

export class OverviewView {
  closing = new AbortController();
  title = 'Overview';
  link = '#view=overview';
  panel = page.overview;
  refreshMs = 5000;

  /** @param {boolean} isByDay */
  constructor(isByDay) {
    this.isByDay = isByDay;
    page['by-day'].ariaCurrent = String(isByDay);
    page['by-hour'].ariaCurrent = String(!isByDay);
    for (const chart of page.overview.querySelectorAll('.chart')) chart.remove();
  }

  /** @type {(path: string) => Promise<any>} Charts need numbers, and not their exact digits. */
  async read(path) {
    return JSON.parse(await readText(path, { signal: this.closing.signal }));
  }

  async refresh() {
    const activity = await this.read(`/activity?hours=${this.isByDay ? DAY_COUNT * 24 : 24}`);
    const nowMs = Date.parse(activity.hours.at(-1).start);
    const days = Array.from({ length: DAY_COUNT }, (_, index) => {
      return new Date(nowMs - (DAY_COUNT - 1 - index) * DAY_MS).toISOString().slice(0, 10);
    });
    /** @type {Period[]} */
    const periods = this.isByDay
      ? days.map((day) => ({
        label: DAY.format(new Date(day)),
        hours: activity.hours.filter(({ start }) => start.startsWith(day)),
      }))
      : activity.hours.map((hour) => ({ label: HOUR.format(new Date(hour.start)), hours: [hour] }));
    const hours = periods.flatMap((period) => period.hours);
    showChart(page['turns-chart'], chartTurns(periods, hours));
    showChart(page['failures-chart'], chartFailures(periods, hours));
    showChart(page['latency-chart'], chartLatency(periods, hours, activity.firstTokenBoundsMs));
    const usage = await this.read(`/usage?groupBy=day&from=${days[0]}&to=${days.at(-1)}`);
    showChart(page['spend-chart'], chartSpend(days, usage));
  }
}
