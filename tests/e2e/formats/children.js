// A composite that waits for a grandchild's approval, for a dump and for the test that loads it.
import { Client } from '../support/client.js';
import { cancel, THREAD } from '../support/desk.js';
import { dumpStore } from '../support/store-dump.js';
import { startTeam, typed, USAGE } from '../support/team.js';
import { eventually } from '../support/wait.js';

export const AGENTS = {
  default: { sequence: ['planner', 'workers'] },
  planner: typed({ orders: { type: 'array' } }),
  workers: { each: { of: 'orders', agent: 'desk', max: 1 } },
  desk: {},
};

export async function writeChildren(t) {
  const { gateway, redis, answers, calls } = await startTeam(t, AGENTS);
  const client = new Client(gateway, THREAD);
  const run = client.say('Cancel them.');
  await answers('planner', { orders: ['O-1', 'O-2', 'O-3'] }, USAGE);
  await answers('desk', 'O-1 has shipped.', USAGE);
  await calls('desk', cancel('c1', 'O-2'));
  const { interrupts } = await run.endsIn('interrupt');
  await eventually('nothing to be due', async () => {
    return (await redis.command('KEYS', '*:due')).length === 0;
  });
  await gateway.stop();
  return { interrupts, messages: client.messages, keys: await dumpStore(redis) };
}
