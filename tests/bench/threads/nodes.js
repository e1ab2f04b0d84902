// What a node asks of Redis for work that is no single thread's, and while a replica is away.
import { setTimeout as pause } from 'node:timers/promises';

import { countOf } from '../../chaos/support/replication.js';
import { untilCounted } from '../../e2e/support/activity.js';
import { startRedis } from '../../e2e/support/redis.js';
import { eventually } from '../../e2e/support/wait.js';
import { formatNumber } from '../compare.js';
import { inParallel } from '../measure.js';
import { count, ms, ratio } from './figures.js';
import { ask, open, send, startRig } from './rig.js';

const WINDOW_MS = 2000;

export async function* commands(t, scale) {
  const rig = await startRig(t);
  const { node, redis } = rig;
  const [threadCount, readerCount] = [300 * scale, 10 * scale];
  await inParallel(threadCount, 16, (number) => ask(node, `thread-${number}`, 'Hi'));
  await rig.untilAtRest(node);
  await untilCounted(node, threadCount + 1); // with the turn that every new node takes
  const countEachSecond = async () => {
    const { total, seconds } = await redis.countCommands(() => pause(WINDOW_MS));
    return formatNumber(total / seconds);
  };
  const list = () => send(node, 'GET', '/threads');

  const idle = await countEachSecond();
  const { total: listing } = await redis.countCommands(list);
  await inParallel(readerCount, 1, async () => {
    (await open(node, 'GET', '/api/streams/orders?includeChildren=true')).resume();
  });
  await pause(200);
  const reading = await countEachSecond();
  await rig.observe(node, () => list().then(() => pause(WINDOW_MS / 2)));
  yield [
    `Commands to Redis, with ${count(threadCount)} threads`,
    `${idle} a second when idle; ${listing} for a page of the list; ` +
      `${reading} a second with ${readerCount} idle \`includeChildren\` readers`,
    rig,
  ];
}

export async function* replica(t, scale) {
  const rig = await startRig(t, {}, ['--repl-diskless-sync-delay', '0']);
  const settings = ['--replicaof', '127.0.0.1', String(rig.redis.port)];
  const { process: server } = await startRedis(t, { settings });
  await eventually('the replica', async () => Number(await rig.redis.command('WAIT', '1', '100')));
  const node = await rig.startNode({ waitReplicas: 1 });

  await rig.observe(node, () => pause(WINDOW_MS));
  const quiet = rig.observations.pop();
  await rig.observe(node, async () => {
    const countWaits = () => countOf([rig.redis], 'cmdstat_wait');
    const waitCount = await countWaits();
    server.signal('SIGSTOP');
    const sending = inParallel(scale, scale, (number) => {
      return node.accept(`t${number}`, { type: 'message', content: 'Hi' });
    });
    await eventually('a wait', async () => (await countWaits()) > waitCount);
    await pause(WINDOW_MS);
    server.signal('SIGCONT');
    await sending;
  });
  const { p99Ms } = rig.observations.at(-1);
  yield [
    `${scale} × a signal that waits for a paused replica`,
    `the bystander's p99 is ${ms(p99Ms)}, ${ratio(p99Ms, quiet.p99Ms)} that without`,
    rig,
  ];
}
