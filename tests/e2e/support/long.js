// Long threads, on a model that answers by itself, and what they cost.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';

import { startAutomaticModel } from './automatic.js';
import { AUTH, withCallers } from './callers.js';
import { cancel, deskAgent } from './desk.js';
import { startGateway, threadPath, writeConfig } from './gateway.js';
import { startRedis } from './redis.js';
import { eventually } from './wait.js';

/** A content part with about that many bytes of base64, which do not compress further. */
export function photo(sizeBytes) {
  const value = randomBytes(Math.ceil((sizeBytes * 3) / 4)).toString('base64');
  return { type: 'image', source: { type: 'data', value, mimeType: 'image/png' } };
}

/** Like some providers, it gives every call the same id. */
function answer(messages) {
  const { role, content } = messages.at(-1);
  const order = role === 'user' && /^Cancel (O-\d+)/.exec(content)?.[1];
  if (order) return { calls: [cancel('call_0', order)] };
  return { text: `Answer ${randomBytes(6).toString('hex')}.` };
}

/** As startGuardedDesk(). `changes` may have `env` too. `prompts` has the messages of each. */
export async function startLongDesk(t, changes = {}) {
  const prompts = [];
  const remember = (messages) => answer(prompts[prompts.push(messages) - 1]);
  const modelUrl = await startAutomaticModel(t, remember, () => {});
  const redis = await startRedis(t, changes.redis);
  const agent = deskAgent(modelUrl, '', {
    ...changes,
    lookup: { url: undefined, result: 'packed' },
    cancel: { url: undefined, result: 'cancelled' },
  });
  const startNode = (config = changes.config, url = redis.url) => {
    const limits = { turnsPerMinute: 100000, ...config?.limits };
    const file = writeConfig(t, { agents: { default: agent }, auth: AUTH, ...config, limits });
    return startGateway(t, ['--config', file, '--redis', url], changes.env);
  };
  const desk = withCallers({ redis, prompts, startNode, gateway: await startNode() });

  /** Resolves with the answer. */
  const say = async (threadId, message, { id, node = desk.alice } = {}) => {
    const response = await node.post('/agent/default/ask', { threadId, message, id });
    assert.equal(response.status, 200, response.text);
    return response.body.output;
  };

  /** Resolves with the questions. */
  const talk = async (threadId, turnCount) => {
    const questions = Array.from({ length: turnCount }, () => randomBytes(300).toString('base64'));
    for (const question of questions) await say(threadId, question);
    return questions;
  };

  const untilReleased = () => eventually('every lease to end', async () => {
    const metas = Object.values(await redis.dump('agui:{*}:meta:*'));
    return metas.every((fields) => !fields.includes('lease'));
  });
  return { ...desk, say, talk, untilReleased };
}

export async function readJournal(operator, threadId, afterOffset = 0) {
  const path = threadPath(threadId, `/journal?afterOffset=${afterOffset}`);
  const { records } = await operator.read(path);
  if (records.length === 0) return [];
  return [...records, ...(await readJournal(operator, threadId, records.at(-1).offset))];
}

/** Resolves with the bytes that Redis sent while `action` ran. */
export async function countReadBytes(redis, action) {
  const sentBytes = async () => {
    const statistics = (await redis.command('INFO', 'stats')).join();
    return Number(/total_net_output_bytes:(\d+)/.exec(statistics)[1]);
  };
  const before = await sentBytes();
  await action();
  return (await sentBytes()) - before;
}

/** The memory that all keys take. */
export async function storedBytes(redis) {
  const script = `
    local sum = 0
    for _, key in ipairs(redis.call('KEYS', '*')) do
      sum = sum + redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0)
    end
    return sum`;
  return Number(await redis.command('EVAL', script, '0'));
}

export const questionsOf = (messages) => {
  return messages.filter(({ role }) => role === 'user').map(({ content }) => content);
};

export function assertBelow(actual, limit) {
  assert.ok(actual < limit, `${actual} is not below ${limit}.`);
}
