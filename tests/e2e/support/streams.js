// The stream routes, as a program would use them.
import assert from 'node:assert/strict';

import { readFrames } from './event-stream.js';
import { bounded, eventually } from './wait.js';

export const SECRET = 'a secret that only processors know';

/** Resolves with the stored event, or with the events of an array. */
export async function append(gateway, path, body) {
  const response = await gateway.post(`/api/streams${path}`, body);
  assert.equal(response.status, 200, response.text);
  return Array.isArray(body) ? response.body.events : response.body.event;
}

async function open(gateway, path, query, headers, signal) {
  const url = `${gateway.url}/api/streams${path}?${new URLSearchParams(query)}`;
  const opening = fetch(url, { headers: { ...gateway.headers, ...headers }, signal });
  const response = await bounded('the stream to open', opening);
  assert.equal(response.status, 200);
  return response.body;
}

async function collect(body, frames) {
  for await (const frame of readFrames(body)) if (frame.event) frames.push(frame);
  return frames;
}

/** The events of a read that ends. */
export async function readStream(gateway, path, query = {}, headers = {}) {
  const body = await open(gateway, path, { beforeOffset: 'end', ...query }, headers);
  return (await bounded('the stream to end', collect(body, []))).map(({ event }) => event);
}

/** A live reader. `until(count)` resolves with its events once it has that many. */
export async function followStream(t, gateway, path, query = {}) {
  const abort = new AbortController();
  t.defer(() => abort.abort());
  const frames = [];
  let ending;
  collect(await open(gateway, path, query, {}, abort.signal), frames).then(
    () => (ending = new Error('The stream ended.')),
    (error) => (ending = error),
  );
  const until = async (count) => {
    await eventually(`${count} events of ${path}`, () => {
      if (frames.length < count && ending) throw ending;
      return frames.length >= count;
    });
    return frames.map(({ event }) => event);
  };
  return { frames, until };
}

/** Resolves with the status of the processor `slug` on `path` once it satisfies `condition`. */
export function untilProcessor(gateway, path, slug, condition) {
  return eventually(`${slug} on ${path} to satisfy ${condition}`, async () => {
    const { processors } = await gateway.read(`/api/processors${path}`);
    return processors.find((status) => status.slug === slug && condition(status));
  });
}

export const isCaughtUp = ({ lag, unsent }) => lag === 0 && unsent === 0;
export const range = (first, count) => Array.from({ length: count }, (_, index) => first + index);
export const offsetsOf = (events) => events.map(({ offset }) => offset);
export const typesOf = (events) => events.map(({ type }) => type);
