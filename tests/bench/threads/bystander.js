// Reads one slow answer, on a thread of its own so that the load's client does not delay it.
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { parentPort, workerData } from 'node:worker_threads';

const { url, headers, pid, input } = workerData;
const pausesMs = [];
let busiestMs = 0;
let last;

/** Only the node's loop, so that the wait for a shared core does not count. */
const readBusyMs = () => parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8')) / 1e6;

function note() {
  const now = { atMs: performance.now(), busyMs: readBusyMs() };
  if (last) {
    pausesMs.push(now.atMs - last.atMs);
    busiestMs = Math.max(busiestMs, now.busyMs - last.busyMs);
  } else {
    parentPort.postMessage('streaming');
  }
  last = now;
}

request(url, { method: 'POST', headers }, (response) => response.on('data', note))
  .end(JSON.stringify(input));

parentPort.once('message', () => {
  note();
  pausesMs.sort((left, right) => left - right);
  const p99Ms = pausesMs[Math.floor(pausesMs.length * 0.99)];
  parentPort.postMessage({ longestMs: pausesMs.at(-1), p99Ms, busiestMs });
});
