// A client that costs little, and can leave at any stage of a request.
import assert from 'node:assert/strict';
import { Agent, request as httpRequest } from 'node:http';

const SILENCE_MS = 60_000;
const agent = new Agent({ keepAlive: true });

export function closeConnections() {
  agent.destroy();
}

/** Calls `take` with each event of the stream, until it returns false. */
function readEvents(response, take) {
  let pending = '';
  response.setEncoding('utf8').on('data', (text) => {
    const lines = (pending + text).split('\n');
    pending = lines.pop();
    lines.every((line) => !line.startsWith('data:') || take(line.slice('data:'.length)));
  });
}

/**
 * Resolves with the data of the stream's events. `leave` is where the client goes away: `upload`
 * in mid-body, `sent` before the response, `open` at its headers, or after a number of events.
 */
export function stream(node, method, path, input, leave) {
  return new Promise((resolve, reject) => {
    const body = input ? JSON.stringify(input) : '';
    const size = Buffer.byteLength(body);
    const headers = { ...node.headers, 'content-type': 'application/json', 'content-length': size };
    const request = httpRequest(node.url + path, { method, headers, agent, timeout: SILENCE_MS });
    const events = [];
    const goAway = () => {
      resolve(events);
      request.destroy();
    };
    request.on('error', reject).on('timeout', () => reject(new Error(`No answer to ${body}`)));
    request.on('response', (response) => {
      response.on('error', reject).on('end', () => resolve(events));
      if (response.statusCode !== 200) reject(new Error(`${response.statusCode} for ${body}`));
      if (leave === 'open') goAway();
      readEvents(response, (data) => {
        if (events.push(data) === leave) goAway();
        return !request.destroyed;
      });
    });
    if (leave === 'upload') request.write(body.slice(0, size / 2), goAway);
    else request.end(body, leave === 'sent' ? goAway : undefined);
  });
}

/** Reads a whole run, and resolves with its outcome. */
export async function run(node, input) {
  const last = JSON.parse((await stream(node, 'POST', '/', input)).at(-1));
  assert.equal(last.type, 'RUN_FINISHED', `${input.threadId}: ${JSON.stringify(last)}`);
  return last.outcome ?? { type: 'success' };
}
