// A Redis with its nodes, a cheap client, and what a load costs them and everyone else.
import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { setTimeout as pause } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

import { AUTH, OPERATOR_KEY } from '../../e2e/support/callers.js';
import { startGateway, threadPath, writeConfig } from '../../e2e/support/gateway.js';
import { photo, readJournal } from '../../e2e/support/long.js';
import { eventually } from '../../e2e/support/wait.js';
import { exactCpuMs, runInput } from '../measure.js';
import { startStore } from '../systems.js';

export const KB = 1000;
export const MB = 1000 * KB;
export const TOKEN_INTERVAL_MS = 5;
const SLOW_US = 200;

const agent = new Agent({ keepAlive: true });

export const scripted = (text, pace = 0) => ({ api: 'script', pace, rules: [{ text }] });
export const SUMMARIES = { after: '16KiB', keepTurns: 1, model: scripted('It went well.') };

/** Text that compresses less than any language does. */
export const noise = (sizeBytes) => randomBytes(sizeBytes * 0.75).toString('base64');

/** Content parts for files of that size, which grow by a third in base64. */
export const photos = (length, sizeBytes) => Array.from({ length }, () => photo(sizeBytes / 0.75));

/** Resolves with the response, before its body. */
export async function open(node, method, path, body, ownHeaders) {
  const headers = { ...node.headers, ...ownHeaders };
  const sending = request(node.url + path, { method, headers, agent });
  const [response] = await once(sending.end(body && JSON.stringify(body)), 'response');
  return response.on('error', () => {}); // a reader learns of it by the end
}

/** Has no deadline, and resolves with the bytes of a response that has to be a success. */
export async function send(...args) {
  const response = await open(...args);
  const chunks = [];
  for await (const chunk of response) chunks.push(chunk);
  const bytes = Buffer.concat(chunks);
  if (response.statusCode !== 200) assert.fail(`${response.statusCode} ${bytes}`);
  return bytes;
}

/** Reads on until `marker` has come, and resolves with the text that ends with its chunk. */
export function readUntil(response, marker) {
  let recent = '';
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error(`A stream ended before ${marker}: ${recent.slice(-300)}`));
    response.on('close', fail).on('data', function look(chunk) {
      recent = recent.slice(-KB) + chunk.latin1Slice();
      if (!recent.includes(marker)) return;
      response.pause().off('data', look).off('close', fail);
      resolve(recent);
    }).resume();
  });
}

export async function ask(node, threadId, message, agentId = 'default') {
  return JSON.parse(await send(node, 'POST', `/agent/${agentId}/ask`, { threadId, message }));
}

export function importThread(node, threadId, messageCount, sizeBytes) {
  const messages = Array.from({ length: messageCount }, (_, index) => {
    return { id: `m${index}`, role: index % 2 ? 'assistant' : 'user', content: noise(sizeBytes) };
  });
  return send(node, 'POST', '/', { threadId, runId: 'import', messages });
}

export async function readNumber(redis, section, name) {
  const info = (await redis.command('INFO', section)).join();
  return Number(new RegExp(`\\b${name}:(\\d+)`).exec(info)[1]);
}

/** Resolves with the milliseconds that `work` takes. */
export async function time(work) {
  const startedMs = performance.now();
  await work();
  return performance.now() - startedMs;
}

class Rig {
  /** For each observed load, `{longestMs, p99Ms, busiestMs, keptLease, scriptMs, commandMs}`. */
  observations = [];

  constructor(t, redis, config) {
    Object.assign(this, { scope: t, redis, config });
  }

  /** An operator's view of a new node, which has run one turn so that its scripts are loaded. */
  async startNode(changes) {
    const file = writeConfig(this.scope, { ...this.config, ...changes });
    const node = (await startGateway(this.scope, ['--config', file])).as(OPERATOR_KEY);
    await node.untilReadiness(200);
    const threadId = randomUUID();
    await ask(node, threadId, 'Hi');
    await send(node, 'DELETE', threadPath(threadId));
    return node;
  }

  /** Waits until the node holds no thread, which is after it has sealed them. */
  untilAtRest(node) {
    return eventually('every lease to end', async () => {
      return (await send(node, 'GET', '/metrics')).includes('\nagui_held_threads 0\n');
    });
  }

  /** Resolves with the CPU time that the node and Redis spend during `work`. */
  async spend(node, work) {
    const read = () => exactCpuMs(node) + exactCpuMs(this.redis.process);
    const beforeMs = read();
    await work();
    await pause(2); // the kernel adds a thread's time when it goes to sleep
    return read() - beforeMs;
  }

  /** Runs `work` beside a bystander's answer on that node, and resolves with its result. */
  async observe(node, work) {
    const input = runInput(randomUUID(), 'Tell me a story.');
    const { headers, child: { pid } } = node;
    const workerData = { url: `${node.url}/agent/bystander`, headers, pid, input };
    const bystander = new Worker(new URL('bystander.js', import.meta.url), { workerData });
    try {
      await once(bystander, 'message');
      await this.redis.command('CONFIG', 'SET', 'slowlog-log-slower-than', String(SLOW_US));
      const result = await work();
      await pause(10 * TOKEN_INTERVAL_MS);
      bystander.postMessage('report');
      const [pauses] = await once(bystander, 'message');
      const slowest = await this.#readSlowest();
      const keptLease = await this.#dismiss(node, input.threadId);
      this.observations.push({ ...pauses, ...slowest, keptLease });
      return result;
    } finally {
      await bystander.terminate();
    }
  }

  /** Leaves the log off and empty, since it takes memory. */
  async #readSlowest() {
    await this.redis.command('CONFIG', 'SET', 'slowlog-log-slower-than', '-1');
    const entries = JSON.parse(await this.redis.command('--json', 'SLOWLOG', 'GET', '-1'));
    await this.redis.command('SLOWLOG', 'RESET');
    const longestMs = (some) => Math.max(SLOW_US, ...some.map((entry) => entry[2])) / 1000;
    const scripts = entries.filter(([, , , [name]]) => /^(EVAL|FCALL)/i.test(name));
    return { scriptMs: longestMs(scripts), commandMs: longestMs(entries) };
  }

  /** Whoever takes a lost lease records the end of its model call. */
  async #dismiss(node, threadId) {
    const isRunning = (await node.thread(threadId)).status === 'running';
    const records = await readJournal(node, threadId);
    await send(node, 'DELETE', threadPath(threadId));
    return isRunning && !records.some(({ type }) => type === 'gateway.model_failed');
  }
}

/** The agents `default` and `summarising` answer at once. `node` is the rig's first. */
export async function startRig(t, { agents, ...config } = {}, redisSettings = []) {
  const slowLog = ['--slowlog-log-slower-than', '-1', '--slowlog-max-len', '100000'];
  const redis = await startStore(t, [...slowLog, ...redisSettings]);
  const rig = new Rig(t, redis, {
    redis: redis.url,
    auth: AUTH,
    agents: {
      default: { model: scripted('Noted.') },
      summarising: { model: scripted('Noted.'), compaction: SUMMARIES },
      bystander: { model: scripted('a '.repeat(30_000), `${TOKEN_INTERVAL_MS}ms`) },
      ...agents,
    },
    ...config,
  });
  rig.node = await rig.startNode();
  return rig;
}
