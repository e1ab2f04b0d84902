// The threads of format 1 that the chaos run starts on, and nodes that die while converting them.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

import { untilReleased } from '../../e2e/formats/long.js';
import { deskAgent } from '../../e2e/support/desk.js';
import { ANY_PORT, spawnGateway, writeConfig } from '../../e2e/support/gateway.js';
import { partitionOf } from '../../e2e/support/partition.js';
import { startRedis } from '../../e2e/support/redis.js';
import { startScriptProxy } from '../../e2e/support/script-proxy.js';
import { dumpStore } from '../../e2e/support/store-dump.js';
import { TURNS } from './turns.js';
import { startWorkload } from './workload.js';

export const CONVERSION_KILL = 'kill -9 during the conversion';
const DUMP = new URL('../../e2e/formats/chaos/format-1.json', import.meta.url);
const THREAD_COUNT = 8;
const TURNS_PER_THREAD = 3;
const NOWHERE = 'http://127.0.0.1:9';

/** For formats/write-dump.js. It leaves out the events, as their expiry would. */
export async function writeConversations(t) {
  const redis = await startRedis(t);
  const workload = await startWorkload(t, redis, { seed: 'past', userCount: 0, paceMs: 4 });
  for (let number = 0; number < THREAD_COUNT; number++) {
    const conversation = workload.addConversation(`old${number}`);
    const kinds = conversation.random.shuffled(Object.keys(TURNS));
    for (const kind of kinds.slice(0, TURNS_PER_THREAD)) await conversation.takeTurn(kind);
  }
  await untilReleased(redis);
  const keys = Object.entries(await dumpStore(redis));
  const { toolRuns, modelCallCount } = workload.agent;
  return {
    agent: { toolRuns, modelCallCount },
    conversations: workload.conversations.map((conversation) => conversation.describe()),
    keys: Object.fromEntries(keys.filter(([, { expiresInMs }]) => expiresInMs === undefined)),
  };
}

/** The dump, with each conversation's `records`. */
export function readPast() {
  const past = JSON.parse(readFileSync(DUMP));
  for (const conversation of past.conversations) {
    const { threadId } = conversation;
    const key = `agui:{${partitionOf(threadId)}}:journal:${threadId}`;
    conversation.records = past.keys[key].contents.map(([, { record }]) => record);
  }
  return past;
}

async function countUnsealed(redis) {
  const metas = Object.values(await redis.dump('agui:{*}:meta:*'));
  return metas.filter((fields) => !fields.includes('sealed')).length;
}

/**
 * Starts nodes one by one, and kills each after a few of its scripts: the first among the indexes,
 * and the others among the threads. Resolves with a fault's name for each.
 */
export async function killConverters(t, redis, config, random, killCount) {
  const agents = { default: deskAgent(NOWHERE, NOWHERE) };
  const names = [];
  while (names.length < killCount) {
    const counts = names.length === 0 ? () => true : (word) => /^old\d+$/.test(word);
    let leftCount = names.length === 0 ? random.between(1, 4) : random.between(1, 4 * THREAD_COUNT);
    const proxy = await startScriptProxy(t, redis, async (words, run) => {
      const reply = await run();
      const isLast = words.some(counts) && !reply.includes('NOSCRIPT') && --leftCount === 0;
      return isLast ? proxy.cut() : reply;
    });
    const file = writeConfig(t, { ...config, agents, redis: proxy.url, lease: '1s' });
    const victim = spawnGateway(t, ['--config', file, ...ANY_PORT]);
    await victim.until('the cut', () => proxy.isCut);
    await victim.kill();
    assert.ok((await countUnsealed(redis)) > 0, 'The conversion ended before the kill.');
    names.push(CONVERSION_KILL);
  }
  return names;
}
