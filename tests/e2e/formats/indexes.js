// Enough threads and streams for several slices of a conversion, and what a node wrote after them.
import { isDeepStrictEqual } from 'node:util';

import { callersOf, startGuardedDesk } from '../support/callers.js';
import { deny } from '../support/client.js';
import { threadPath } from '../support/gateway.js';
import { complete, park, SCRIPTED } from '../support/scripted.js';
import { dumpStore } from '../support/store-dump.js';
import { append, range, readStream } from '../support/streams.js';
import { eventually } from '../support/wait.js';

const ODD_IDS = ['a b/{c}%', 'é "🙂"\\', 'zero\0byte'];

export const INDEXED = { ...SCRIPTED, cancel: { ...SCRIPTED.cancel, approvalTimeout: '3650d' } };

/** What the routes that use an index give. */
export async function readIndexes(gateway) {
  const { alice, bob, operator } = callersOf(gateway);
  const idsOf = async (caller, query = '') => {
    return (await caller.read(`/threads${query}`)).threads.map(({ id }) => id);
  };
  const events = await readStream(operator, '/', { includeChildren: true });
  const firsts = events.filter(({ offset }) => offset === 1);
  return {
    all: await idsOf(operator),
    alice: await idsOf(alice),
    bob: await idsOf(bob),
    waiting: await idsOf(operator, '?status=waiting'),
    threadPaths: (await operator.read('/api/paths/threads')).paths,
    orderPaths: (await operator.read('/api/paths/orders')).paths,
    changed: firsts.map(({ streamPath }) => streamPath).sort(),
    eventCount: events.length,
  };
}

async function snapshot({ gateway, redis }) {
  await eventually('every lease to end', async () => {
    return !JSON.stringify(await redis.dump()).includes('leaseNode');
  });
  const keys = Object.entries(await dumpStore(redis));
  const lasting = keys.filter(([, { expiresInMs }]) => expiresInMs === undefined);
  return { reads: await readIndexes(gateway), keys: Object.fromEntries(lasting) };
}

export async function writeIndexes(t) {
  const desk = await startGuardedDesk(t, INDEXED);
  const { alice, bob, operator } = desk;
  for (const id of ODD_IDS) await complete(alice, id);
  for (const number of range(1, 4)) await complete(number % 2 ? bob : operator, `t${number}`);
  await park(bob, 'parked');
  const interrupt = await park(alice, 'answered');
  for (const number of range(1, 90)) await append(operator, `/orders/${number}`, { type: 'paid' });
  const first = await snapshot(desk);

  await alice.accept('answered', { type: 'resume', ...deny(interrupt) });
  await alice.untilStatus('answered', 'idle');
  await bob.request('PATCH', threadPath('t1'), { name: 'Renamed' });
  await park(alice, 'new');
  for (const path of ['/orders/1', '/orders/new']) await append(operator, path, { type: 'sent' });
  const { reads, keys } = await snapshot(desk);
  const changed = Object.entries(keys).filter(([key, value]) => {
    return !isDeepStrictEqual(value, first.keys[key]);
  });
  return { ...first, laterReads: reads, laterKeys: Object.fromEntries(changed) };
}
