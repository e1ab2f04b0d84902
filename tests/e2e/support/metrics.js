import assert from 'node:assert/strict';

/** The samples of /metrics by series, without the prefix, as in `runs_total{verdict="repeat"}`. */
export async function readMetrics(gateway) {
  const { status, text } = await gateway.get('/metrics');
  assert.equal(status, 200, text);
  const samples = [...text.matchAll(/^agui_(\S+) (\S+)$/gm)];
  return Object.fromEntries(samples.map(([, series, value]) => [series, Number(value)]));
}
