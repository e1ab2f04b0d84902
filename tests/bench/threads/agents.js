// Upstream agents that repeat themselves, or patch something large.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';

import {
  activity, activityDelta, assistant, replace, stateDelta, stateSnapshot, text,
} from '../../e2e/support/agui-events.js';
import { storedBytes } from '../../e2e/support/long.js';
import { AgentMock } from '../../e2e/support/upstream.js';
import { median, runInput } from '../measure.js';
import { count, ms, ratio, size } from './figures.js';
import { KB, MB, noise, open, photos, readUntil, send, startRig } from './rig.js';

const RAW_RETENTION_MS = 2500; // a little more than they stay for readers on other nodes

export async function startAgentRig(t, config) {
  const agent = await new AgentMock().start(t);
  const agents = { remote: { upstream: { url: agent.url } } };
  return Object.assign(await startRig(t, { agents, ...config }), { agent });
}

/** `play` sends the middle of the agent's run. Resolves with the bytes that the client got. */
async function takeTurn({ node, agent }, content, play) {
  const [events] = await Promise.all([
    send(node, 'POST', '/agent/remote', runInput('thread', content)),
    agent.begin().then((attempt) => play(attempt).finish()),
  ]);
  agent.requests.length = 0;
  const ending = events.subarray(events.lastIndexOf('data:')).toString();
  assert.ok(ending.includes('"RUN_FINISHED"'), `The run ended with ${ending.trim()}`);
  return events.length;
}

/** Answers, and then sends the events that `repeat` makes of the whole conversation. */
function repeating(repeat, answerBytes = 40) {
  return (attempt) => {
    const answer = assistant(randomUUID(), noise(answerBytes));
    const messages = [...attempt.body.messages, answer];
    return attempt.send(text(answer.id, answer.content), repeat(messages));
  };
}

const inMessages = (messages) => [{ type: 'MESSAGES_SNAPSHOT', messages }];
const inBoth = (messages) => [stateSnapshot({ messages }), ...inMessages(messages)];
const likeLangGraph = (messages) => [
  { type: 'RAW', event: { messages } },
  { ...stateSnapshot({ messages }), rawEvent: { messages } },
  ...inMessages(messages),
];

/** The memory of all keys, with the events and then without. */
async function measureKeys(rig) {
  await rig.untilAtRest(rig.node);
  const allBytes = await storedBytes(rig.redis);
  await rig.redis.command('DEL', 'none', ...(await rig.redis.threadKeys('events')));
  return { allBytes, lastingBytes: await storedBytes(rig.redis) };
}

export async function* repeats(t, scale) {
  const rig = await startAgentRig(t);
  const messageBytes = 500 * scale;
  await rig.observe(rig.node, async () => {
    for (let turn = 0; turn < 200; turn++) {
      await takeTurn(rig, noise(messageBytes), repeating(inBoth, messageBytes));
    }
  });
  const { allBytes, lastingBytes } = await measureKeys(rig);
  const spokenBytes = JSON.stringify(await rig.node.messages('thread')).length;
  yield [
    `An agent that repeats its messages in both snapshots, for 200 turns of ${scale} KB`,
    `${size(lastingBytes)} for a conversation of ${size(spokenBytes)}, ` +
      `${ratio(lastingBytes, spokenBytes)}; with events ${ratio(allBytes, spokenBytes)}`,
    rig,
  ];
}

export async function* langGraph(t, scale) {
  const rig = await startAgentRig(t);
  const sentBytes = await rig.observe(rig.node, async () => {
    const play = repeating(likeLangGraph);
    for (let turn = 0; turn < 3; turn++) await takeTurn(rig, photos(scale, MB), play);
    return takeTurn(rig, 'hi', play);
  });
  await pause(RAW_RETENTION_MS);
  const { allBytes } = await measureKeys(rig);
  yield [
    `An agent like LangGraph, with ${3 * scale} photos of 1 MB`,
    `${size(allBytes)} in Redis, ${ratio(allBytes, 3 * scale * MB)} the photos; ` +
      `the next "hi" sends the client ${size(sentBytes)}`,
    rig,
  ];
}

export async function* echoes(t, scale) {
  const rig = await startAgentRig(t);
  const echo = (attempt) => {
    const raw = Buffer.from(`data: ${JSON.stringify({ type: 'RAW', event: attempt.body })}\n\n`);
    for (let sent = 0; sent < 38 * scale; sent++) attempt.write(raw);
    return attempt.send(text(randomUUID(), 'A cat.'));
  };
  await rig.observe(rig.node, () => takeTurn(rig, photos(1, 1.5 * MB), echo));
  yield [`A photo of 1.5 MB in ${38 * scale} \`RAW\` events`, 'answered', rig];
}

export async function* album(t, scale) {
  const rig = await startAgentRig(t);
  const photosPerTurn = Math.min(scale, 5);
  await rig.observe(rig.node, async () => {
    for (let sent = 0; sent < 4 * scale; sent += photosPerTurn) {
      await takeTurn(rig, photos(photosPerTurn, 2 * MB), repeating(inMessages));
    }
  });
  yield [`${4 * scale} photos of 2 MB, which come back in \`MESSAGES_SNAPSHOT\``, 'answered', rig];
}

const PATCHED = {
  STATE_DELTA: { start: stateSnapshot, patch: stateDelta },
  ACTIVITY_DELTA: {
    start: (value) => activity('search', value),
    patch: (operation) => activityDelta('search', operation),
  },
};

/** Resolves with the CPU time of a burst of patches, from when the client has their base. */
async function patchBurst(rig, { start, patch }, sizeBytes, patchCount) {
  const { node, agent } = rig;
  const rows = Array.from({ length: sizeBytes / 100 }, (_, id) => ({ id, text: noise(80) }));
  const burst = Array.from({ length: patchCount }, (_, step) => patch(replace('/step', step + 1)));
  const response = await open(node, 'POST', '/agent/remote', runInput(randomUUID(), 'Go.'));
  const attempt = await agent.begin(start({ step: 0, rows }), text('m1', 'Begun.'));
  await readUntil(response, 'Begun.');
  const spentMs = await rig.spend(node, () => {
    attempt.send(burst, text('m2', 'Patched.'));
    return readUntil(response, 'Patched.');
  });
  attempt.finish();
  await readUntil(response, 'RUN_FINISHED');
  return spentMs;
}

export async function* patches(t, scale) {
  const rig = await startAgentRig(t, { limits: { modelEventSize: '16MiB' } });
  const [largeBytes, patchCount] = [850 * KB * scale, 1000 * scale];
  for (const [type, kind] of Object.entries(PATCHED)) {
    const samples = { small: [], large: [] };
    while (samples.large.length < 3) {
      for (const [name, sizeBytes] of [['small', 10 * KB], ['large', largeBytes]]) {
        samples[name].push(await patchBurst(rig, kind, sizeBytes, patchCount));
        await rig.untilAtRest(rig.node);
      }
    }
    await rig.observe(rig.node, () => patchBurst(rig, kind, largeBytes, patchCount));
    const [smallMs, largeMs] = Object.values(samples).map(median);
    yield [
      `${count(patchCount)} one-field \`${type}\` on ${size(largeBytes)}`,
      `${ms(largeMs)} of CPU, ${ratio(largeMs, smallMs)} the same on 10 KB`,
      rig,
    ];
  }
}
