import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';

import { freePort, Process } from './process.js';
import { restoreStore } from './store-dump.js';
import { DEADLINE_MS } from './wait.js';

const execute = promisify(execFile);

export const USAGE_KEY =
  /^agui:(\{\d+\}:)?(usage:[\d-]+|usageDays|charges:\w+|spent:\w+|activity:\d+)$/;

const DUMP = `
  local readers = {
    string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1},
    zset = {'ZRANGE', 0, -1}, stream = {'XRANGE', '-', '+'},
  }
  local contents = {}
  for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
    local reader = readers[redis.call('TYPE', key).ok]
    contents[key] = redis.call(reader[1], key, unpack(reader, 2))
  end
  return cjson.encode(contents)`;

class Redis {
  constructor(t, port, { persistent = false, password, settings = [] }) {
    const directory = t.directory();
    this.port = port;
    this.socket = join(directory, 'redis.sock');
    this.url = `redis://127.0.0.1:${port}`;
    this.password = password;
    this.args = [
      ...['--bind', '127.0.0.1', '--port', String(port), '--unixsocket', this.socket],
      ...['--dir', directory, '--save', ''],
      ...(persistent ? ['--appendonly', 'yes', '--appendfsync', 'always'] : []),
      ...(password ? ['--requirepass', password] : []),
      ...settings,
    ];
    this.scope = t;
  }

  /** Also starts it again, on the same port and data, after kill(). */
  async start() {
    const server = new Process(this.scope, 'redis-server', this.args);
    this.process = server;
    await server.until('Redis is ready', () => /ready to accept connections/i.test(server.stdout));
  }

  async kill() {
    this.process.signal('SIGKILL');
    await this.process.ended();
  }

  /** Runs redis-cli and resolves with the lines of the reply. */
  async command(...args) {
    const env = { ...process.env, REDISCLI_AUTH: this.password };
    const options = { env, timeout: DEADLINE_MS, maxBuffer: Infinity };
    const { stdout } = await execute('redis-cli', ['-e', '-s', this.socket, ...args], options);
    return stdout.split('\n').filter(Boolean);
  }

  /** The keys of threads, of one kind (journal, events, signals, meta) or of all. */
  async threadKeys(kind = '*', database = 0) {
    const keys = await this.command('-n', String(database), 'KEYS', `agui:{*}:${kind}:*`);
    return keys.filter((key) => !USAGE_KEY.test(key));
  }

  /** The number of entries in the journal or events of the only thread. */
  async length(kind) {
    const keys = await this.threadKeys(kind);
    assert.equal(keys.length, 1, `Expected one ${kind} stream.`);
    return Number(await this.command('XLEN', keys[0]));
  }

  /** The contents of the keys that match, by key. */
  async dump(pattern = '*') {
    return JSON.parse(await this.command('EVAL', DUMP, '0', pattern));
  }

  /** The records of a thread whose id needs no encoding. */
  async journal(threadId) {
    const [entries = []] = Object.values(await this.dump(`agui:{*}:journal:${threadId}`));
    return entries.map(([, [, record]]) => JSON.parse(record));
  }

  /** The commands that run during `work`, those in scripts too, as `{total, calls, seconds}`. */
  async countCommands(work) {
    const began = performance.now();
    await this.command('CONFIG', 'RESETSTAT');
    await work();
    const stats = (await this.command('INFO', 'commandstats')).join();
    const calls = [...stats.matchAll(/cmdstat_([^:]+):calls=(\d+)/g)]
      .map(([, name, count]) => [name, Number(count)])
      .filter(([name]) => !name.startsWith('config'));
    const total = calls.reduce((sum, [, count]) => sum + count, 0);
    return { total, calls: Object.fromEntries(calls), seconds: (performance.now() - began) / 1000 };
  }

  /** All but those of usage and activity, which outlast the threads that they were for. */
  async keys() {
    return (await this.command('KEYS', '*')).filter((key) => !USAGE_KEY.test(key));
  }

  async assertEmpty() {
    assert.deepEqual(await this.keys(), []);
  }
}

/**
 * A redis-server for this test alone, since gateways on one Redis take over each other's turns.
 * It starts with `options.keys`, which are those of a dump.
 */
export async function startRedis(t, options = {}) {
  const redis = new Redis(t, await freePort(), options);
  await redis.start();
  await restoreStore(redis, options.keys ?? {});
  return redis;
}
