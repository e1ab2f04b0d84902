// Clients that come back to a large thread, alone or in crowds.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';

import { moreText, openText, endText } from '../../e2e/support/agui-events.js';
import { threadPath } from '../../e2e/support/gateway.js';
import { readMetrics } from '../../e2e/support/metrics.js';
import { inParallel, residentBytes, runInput } from '../measure.js';
import { startAgentRig } from './agents.js';
import { count, ms, size } from './figures.js';
import {
  ask, importThread, KB, MB, noise, open, photos, readUntil, send, startRig, time,
} from './rig.js';

const THREAD = 'thread';
const RECONNECT = { threadId: THREAD, runId: 'again', messages: [] };
const STALL_MS = 2000;

const scratch = Buffer.alloc(MB);
const lastIdOf = (events) => [...events.matchAll(/^id: ?(.+)$/gm)].at(-1)[1];

function follow(node, lastEventId) {
  const headers = lastEventId && { 'last-event-id': lastEventId };
  return open(node, 'GET', threadPath(THREAD, '/events'), undefined, headers);
}

/** Takes two more turns, and resolves with the id of the last event of the first. */
async function missTurn(rig, agent) {
  const response = await follow(rig.node);
  await readUntil(response, 'RUN_FINISHED');
  await ask(rig.node, THREAD, 'Seen.', agent);
  const lastEventId = lastIdOf(await readUntil(response, 'RUN_FINISHED'));
  response.destroy();
  await ask(rig.node, THREAD, 'Missed.', agent);
  await rig.untilAtRest(rig.node);
  return lastEventId;
}

/** Resumes that many followers at once, and resolves with them when each has had `marker`. */
function resume(node, lastEventId, length, marker) {
  return Promise.all(Array.from({ length }, async () => {
    const response = await follow(node, lastEventId);
    await readUntil(response, marker);
    return response;
  }));
}

/** Resolves with the time that `work` takes on a node that has never seen the thread. */
async function timeOnNewNode(rig, work) {
  const node = await rig.startNode();
  return rig.observe(node, () => time(() => work(node)));
}

const growthOf = (node, beforeBytes) => {
  return `RSS from ${size(beforeBytes)} to ${size(residentBytes(node, 'VmHWM'))} at most`;
};

export async function* resumes(t, scale) {
  const rig = await startRig(t);
  const message = noise(MB);
  for (let turn = 0; turn < 100 * scale; turn++) {
    await ask(rig.node, THREAD, turn + message, 'summarising');
  }
  const lastEventId = await missTurn(rig, 'summarising');
  const tabs = (length) => {
    return timeOnNewNode(rig, (node) => resume(node, lastEventId, length, 'RUN_FINISHED'));
  };
  yield [
    `\`Last-Event-ID\` on a thread of ${count(100 * scale)} MB`,
    `one tab takes ${ms(await tabs(1))}, and six ${ms(await tabs(6))}`,
    rig,
  ];
}

/** The tokens go to two messages in turn, so that a burst of them is not merged. */
export async function* midAnswer(t, scale) {
  const rig = await startAgentRig(t);
  const tokenCount = 30_000 * scale;
  const watcher = await follow(rig.node);
  await readUntil(watcher, 'RUN_FINISHED');
  (await open(rig.node, 'POST', '/agent/remote', runInput(THREAD, 'Go.'))).resume();
  const attempt = await rig.agent.begin(openText('m0', 'One '), openText('m1', 'Two '));
  for (let sent = 0; sent < tokenCount; sent += 1000) {
    const tokens = Array.from({ length: 999 }, (_, index) => moreText(`m${index % 2}`, 'word '));
    attempt.send(tokens, moreText('m1', `${sent}. `));
    await readUntil(watcher, `${sent}. `);
  }
  attempt.send(moreText('m0', 'Seen.'));
  const lastEventId = lastIdOf(await readUntil(watcher, 'Seen.'));
  attempt.send(moreText('m1', 'Missed.'));
  await readUntil(watcher, 'Missed.');

  const resumeMs = await timeOnNewNode(rig, (node) => resume(node, lastEventId, 1, 'Missed.'));
  const reloadMs = await timeOnNewNode(rig, async (node) => {
    await readUntil(await open(node, 'POST', '/agent/remote/connect', RECONNECT), 'Missed.');
  });
  attempt.send(endText('m0'), endText('m1')).finish();
  await readUntil(watcher, 'RUN_FINISHED');
  yield [
    `A reconnect ${count(tokenCount)} tokens into an answer`,
    `${ms(reloadMs)}, and ${ms(resumeMs)} with \`Last-Event-ID\``,
    rig,
  ];
}

export async function* followers(t, scale) {
  const rig = await startRig(t);
  const followerCount = 200 * scale;
  for (let turn = 0; turn < 100; turn++) await ask(rig.node, THREAD, noise(20 * KB));
  const lastEventId = await missTurn(rig);
  const node = await rig.startNode();
  const beforeBytes = residentBytes(node);
  await rig.observe(node, () => resume(node, lastEventId, followerCount, 'RUN_FINISHED'));
  const eachBytes = (residentBytes(node, 'VmHWM') - beforeBytes) / followerCount;
  yield [
    `${count(followerCount)} resumed followers of a thread of 2 MB`,
    `${growthOf(node, beforeBytes)}, ${size(eachBytes)} each`,
    rig,
  ];
}

/** A reconnect that keeps nothing of what it reads. `take` gets each size, and false stops it. */
function reconnect(t, { url, headers }, take) {
  const body = JSON.stringify(RECONNECT);
  const onread = { buffer: scratch, callback: take };
  const socket = connect({ host: '127.0.0.1', port: new URL(url).port, onread });
  t.defer(() => socket.destroy());
  socket.write(
    `POST / HTTP/1.1\r\nHost: localhost\r\nAuthorization: ${headers.authorization}\r\n` +
      `Connection: close\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
  );
  return socket;
}

export async function* crowd(t, scale) {
  const rig = await startRig(t);
  const clientCount = 500 * scale;
  for (let turn = 0; turn < 1000; turn++) await ask(rig.node, THREAD, noise(400));
  await rig.untilAtRest(rig.node);
  const node = await rig.startNode();
  const beforeBytes = residentBytes(node);
  const spentMs = await rig.observe(node, () => rig.spend(node, () => {
    return inParallel(clientCount, clientCount, async () => {
      let readBytes = 0;
      await once(reconnect(t, node, (sizeBytes) => void (readBytes += sizeBytes)), 'close');
      assert.ok(readBytes > 400 * KB, `A reconnect gave only ${readBytes} bytes.`);
    });
  }));
  yield [
    `${count(clientCount)} reconnects at once to 1,000 turns`,
    `${ms(spentMs / clientCount)} of CPU each, ${growthOf(node, beforeBytes)}`,
    rig,
  ];
}

/** The readers come one by one, since the kernel has too little memory for all of their sockets. */
export async function* stalls(t, scale) {
  const rig = await startRig(t);
  const readerCount = 100 * scale;
  await importThread(rig.node, THREAD, 2000, 3600);
  await rig.untilAtRest(rig.node);
  // An earlier release has no such key.
  const limits = { stallTimeout: `${STALL_MS}ms` };
  const node = await rig.startNode({ limits }).catch(() => rig.startNode());
  const beforeBytes = residentBytes(node);
  const { connections: beforeCount } = await readMetrics(node);
  await rig.observe(node, async () => {
    for (let opened = 0; opened < readerCount; opened++) {
      reconnect(t, node, () => false).on('error', () => {});
      await pause(5);
    }
    await pause(2 * STALL_MS);
  });
  const leftCount = Math.max(0, (await readMetrics(node)).connections - beforeCount);
  yield [
    `${count(readerCount)} readers of 7 MB that stop reading`,
    `${growthOf(node, beforeBytes)}; ${leftCount} are left after twice \`stallTimeout\``,
    rig,
  ];
}

export async function* reload(t, scale) {
  const rig = await startRig(t);
  for (let turn = 0; turn < 10; turn++) await ask(rig.node, THREAD, 'Hi');
  for (let turn = 0; turn < scale; turn++) await ask(rig.node, THREAD, photos(1, 7.5 * MB));
  await rig.untilAtRest(rig.node);
  const node = await rig.startNode();
  const events = await rig.observe(node, () => send(node, 'POST', '/', RECONNECT));
  yield [
    `A reload after ten turns and ${scale} × a photo of 7.5 MB`,
    `shows ${events.toString().split('"role":').length - 1} of ${20 + 2 * scale} messages`,
    rig,
  ];
}
