// A primary, its replicas and the sentinels that watch them.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

import { freePort, Process } from '../../e2e/support/process.js';
import { DEADLINE_MS, eventually } from '../../e2e/support/wait.js';
import { DOWN_AFTER_MS, hostsOf, PASSWORD, startMember, startReplica } from './replication.js';

const execute = promisify(execFile);

export const PRIMARY_NAME = 'threads';
export const SENTINEL_PASSWORD = 'for-the-sentinels';

/** `linesFor(port)` gives the rest of its configuration. */
export async function startSentinel(t, primaryPort, quorum, linesFor) {
  const directory = t.directory();
  const [file, socket] = ['sentinel.conf', 'sentinel.sock'].map((name) => join(directory, name));
  const port = await freePort();
  writeFileSync(file, [
    'bind 127.0.0.1',
    `port ${port}`,
    `unixsocket ${socket}`,
    `dir ${directory}`,
    `requirepass ${SENTINEL_PASSWORD}`,
    `sentinel monitor ${PRIMARY_NAME} 127.0.0.1 ${primaryPort} ${quorum}`,
    ...linesFor(port),
  ].join('\n'));
  const server = new Process(t, 'redis-server', [file, '--sentinel']);
  await server.until('the sentinel watches', () => server.stdout.includes('+monitor'));

  const env = { ...process.env, REDISCLI_AUTH: SENTINEL_PASSWORD };
  const command = async (...args) => {
    const options = { env, timeout: DEADLINE_MS };
    return (await execute('redis-cli', ['-e', '-s', socket, ...args], options)).stdout.split('\n');
  };
  return { port, process: server, command };
}

class WatchedRedis {
  constructor(servers, sentinels) {
    Object.assign(this, { servers, sentinels });
    const query = `sentinelPassword=${SENTINEL_PASSWORD}`;
    this.url = `redis+sentinel://:${PASSWORD}@${hostsOf(sentinels)}/${PRIMARY_NAME}?${query}`;
  }

  /** The one primary, as the last sentinel sees it. */
  async primaries() {
    const question = ['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', PRIMARY_NAME];
    const [, port] = await this.sentinels.at(-1).command(...question);
    return this.servers.filter((server) => server.port === Number(port));
  }

  /** Resolves with the new primary. */
  untilReplaced(primary) {
    return eventually('a failover', async () => {
      return (await this.primaries()).find((server) => server !== primary);
    });
  }
}

export async function startWatchedRedis(t, { replicaCount, sentinelCount }) {
  const several = (length, start) => Promise.all(Array.from({ length }, start));
  const primary = await startMember(t);
  const replicas = await several(replicaCount, () => startReplica(t, primary));
  const sentinels = await several(sentinelCount, async () => {
    const sentinel = await startSentinel(t, primary.port, (sentinelCount >> 1) + 1, () => [
      `sentinel auth-pass ${PRIMARY_NAME} ${PASSWORD}`,
      `sentinel down-after-milliseconds ${PRIMARY_NAME} ${DOWN_AFTER_MS}`,
      `sentinel failover-timeout ${PRIMARY_NAME} ${2 * DOWN_AFTER_MS}`,
    ]);
    const met = (event) => sentinel.process.stdout.split(`${event} `).length - 1;
    await sentinel.process.until('the sentinel knows the others', () => {
      return met('+slave') >= replicaCount && met('+sentinel') >= sentinelCount - 1;
    });
    await eventually('the sentinel to hear from the replicas', async () => {
      const lines = await sentinel.command('SENTINEL', 'REPLICAS', PRIMARY_NAME);
      return lines.join().split('master-link-status,ok').length > replicaCount;
    });
    return sentinel;
  });
  return new WatchedRedis([primary, ...replicas], sentinels);
}
