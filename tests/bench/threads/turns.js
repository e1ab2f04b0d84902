// What a long or heavy thread adds to a short turn, and to reading its status.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';

import { tokenOf } from '../../e2e/support/callers.js';
import { assertError, threadPath } from '../../e2e/support/gateway.js';
import { countReadBytes } from '../../e2e/support/long.js';
import { median } from '../measure.js';
import { count, ms, ratio, size } from './figures.js';
import {
  ask, importThread, MB, noise, photos, scripted, send, startRig, SUMMARIES, time,
} from './rig.js';

const MESSAGES = 20_000;
const MESSAGE_BYTES = 32;
const WARM_SAMPLES = 15;
const COLD_SAMPLES = 3;

/** A model that takes in the prompt without looking at it. */
async function startSink(t) {
  const choice = { index: 0, delta: { content: 'Noted.' }, finish_reason: 'stop' };
  const server = createServer((request, response) => request.resume().on('end', () => {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(`data: ${JSON.stringify({ choices: [choice] })}\n\ndata: [DONE]\n\n`);
  }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.defer(() => server.close().closeAllConnections());
  return { api: 'openai-chat', url: `http://127.0.0.1:${server.address().port}`, name: 'sink' };
}

/** Learns of the turn's end from the node's log, since asking would cost as much as the turn. */
async function signalTurn(node, threadId, agent) {
  const ended = new Promise((resolve) => node.child.stderr.on('data', function look(text) {
    const [line] = text.match(new RegExp(`"event":"turn".*"${threadId}".*`)) ?? [];
    if (!line) return;
    node.child.stderr.off('data', look);
    resolve(line);
  }));
  const signal = { type: 'message', id: randomUUID(), content: 'And now?', agent };
  await send(node, 'POST', threadPath(threadId, '/signals'), signal);
  assert.match(await ended, /"outcome":"completed"/);
}

/** The median CPU time of a turn on `threadId` against that on a thread of two messages. */
async function compareTurns(rig, threadId, agent, sampleCount, getNode) {
  const samples = { short: [], long: [] };
  while (samples.long.length < sampleCount) {
    const node = await getNode();
    const threads = { short: randomUUID(), long: threadId };
    await ask(node, threads.short, 'Hi', agent);
    for (const [name, id] of Object.entries(threads)) {
      await rig.untilAtRest(node);
      samples[name].push(await rig.spend(node, () => signalTurn(node, id, agent)));
    }
    await rig.untilAtRest(node);
    if (node !== rig.node) await node.stop();
  }
  const [shortMs, longMs] = [median(samples.short), median(samples.long)];
  return `${ms(longMs)}, ${ratio(longMs, shortMs)}`;
}

async function measureTurns(rig, threadId, agent) {
  const startNode = () => rig.startNode();
  await rig.observe(rig.node, () => signalTurn(rig.node, threadId, agent));
  const warm = await compareTurns(rig, threadId, agent, WARM_SAMPLES, () => rig.node);
  const cold = await compareTurns(rig, threadId, agent, COLD_SAMPLES, startNode);
  const node = await startNode();
  await rig.observe(node, () => signalTurn(node, threadId, agent));
  await rig.untilAtRest(node);
  return `warm ${warm}; on a new node ${cold}`;
}

/** The scripted model is given the messages but prints no prompt, which sets that cost apart. */
async function* measureThread(t, how, build) {
  const model = await startSink(t);
  const rig = await startRig(t, {
    agents: { prompted: { model }, summarised: { model, compaction: SUMMARIES } },
  });
  const row = async (what, threadId, agent) => {
    const result = await measureTurns(rig, threadId, agent);
    return [`A short turn's CPU time after ${how}, ${what}`, result, rig];
  };
  await Promise.all([
    build(rig.node, 'plain', 'default'), build(rig.node, 'summarised', 'summarising'),
  ]);
  await rig.untilAtRest(rig.node);
  yield row('with no summary and no prompt sent', 'plain', 'default');
  yield row('with no summary, all in the prompt', 'plain', 'prompted');
  yield row('with a summary', 'summarised', 'summarised');
}

/** An import takes 20,000 messages at most, so the larger one has longer messages. */
export function imported(t, scale) {
  const how = `importing ${count(MESSAGES)} messages of ${MESSAGE_BYTES * scale} bytes`;
  return measureThread(t, how, (node, threadId) => {
    return importThread(node, threadId, MESSAGES, MESSAGE_BYTES * scale);
  });
}

/** The larger one has longer questions too, since 100,000 turns in a row would take minutes. */
export function talked(t, scale) {
  const how = `${count(MESSAGES / 2)} turns with questions of ${MESSAGE_BYTES * scale} bytes`;
  return measureThread(t, how, async (node, threadId, agent) => {
    for (let sent = 0; sent < MESSAGES; sent += 2) {
      await ask(node, threadId, noise(MESSAGE_BYTES * scale), agent);
    }
  });
}

export async function* status(t, scale) {
  const photoCount = 20 * scale;
  const compaction = { ...SUMMARIES, after: '1KiB' };
  const rig = await startRig(t, { agents: { album: { model: scripted('Nice.'), compaction } } });
  const alice = rig.node.as(tokenOf('alice'));
  await ask(alice, 'short', 'Hi');
  for (let added = 0; added < photoCount; added += 2) {
    await ask(alice, 'photos', photos(2, 2 * MB), 'album');
  }
  await rig.untilAtRest(rig.node);

  const node = await rig.startNode();
  const read = (threadId) => send(node.as(tokenOf('alice')), 'GET', threadPath(threadId));
  const refuse = async () => {
    assertError(await node.as(tokenOf('bob')).get(threadPath('photos')), 403, 'forbidden');
  };
  const refusedBytes = await countReadBytes(rig.redis, refuse);
  const samples = { none: [], short: [], photos: [] };
  while (samples.photos.length < 5) {
    for (const id of Object.keys(samples)) samples[id].push(await rig.spend(node, () => read(id)));
  }
  const other = await rig.startNode();
  const firstMs = await rig.observe(other, () => time(() => other.thread('photos')));
  const [noneMs, shortMs, photosMs] = Object.values(samples).map(median);
  yield [
    `\`GET /threads/{id}\` on ${photoCount} photos of 2 MB`,
    `${ms(photosMs)} of CPU, ${ratio(photosMs, noneMs)} an empty thread and ` +
      `${ratio(photosMs, shortMs)} one of two messages; a node's first takes ${ms(firstMs)}; ` +
      `a stranger's reads ${size(refusedBytes)}`,
    rig,
  ];
}
