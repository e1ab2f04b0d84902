// What goes wrong. Each fault resolves once it has been undone.
import { renameSync } from 'node:fs';
import { join } from 'node:path';

import { LEASE_MS } from './takeover.js';

const CALLS_SPOILED = 3;

export const NODE_FAULTS = {
  async 'kill -9'({ fleet }, random, name) {
    await fleet.node(name).kill();
    await random.pause(0, LEASE_MS);
    await fleet.start(name);
  },

  async 'SIGSTOP past the lease'({ fleet }, random, name) {
    const node = fleet.node(name);
    node.isFrozen = true;
    node.signal('SIGSTOP');
    await random.pause(LEASE_MS + 1000, LEASE_MS + 2500);
    node.signal('SIGCONT');
    node.isFrozen = false;
  },
};

export const REDIS_FAULTS = {
  async 'Redis killed'({ store }, random) {
    await store.kill();
    await random.pause(0, LEASE_MS + 1000);
    await store.start();
  },

  async 'connections to Redis reset'({ store }, random) {
    for (const type of random.shuffled(['normal', 'normal', 'pubsub', 'pubsub'])) {
      await store.command('CLIENT', 'KILL', 'TYPE', type);
      await random.pause(0, 300);
    }
  },

  async 'Redis out of memory'({ store }, random) {
    await store.command('CONFIG', 'SET', 'maxmemory', '1');
    await random.pause(500, LEASE_MS + 1000);
    await store.command('CONFIG', 'SET', 'maxmemory', '0');
  },

  async 'SCRIPT FLUSH'({ store }) {
    await store.command('SCRIPT', 'FLUSH');
  },
};

export const ARCHIVE_FAULTS = {
  // Without its marker the folder counts as unmounted. Without the folder no node could restart.
  async 'archive away'({ fleet }, random) {
    const marker = join(fleet.config.archive.url, 'agui-gateway-archive');
    renameSync(marker, `${marker}.away`);
    await random.pause(500, LEASE_MS);
    renameSync(`${marker}.away`, marker);
  },
};

function spoiling(spoil) {
  return ({ agent }) => {
    return Promise.all(Array.from({ length: CALLS_SPOILED }, () => agent.spoilNextCall(spoil)));
  };
}

export const MODEL_FAULTS = {
  'model stalls': spoiling((completion) => completion.text('Let me')),
  'model drops': spoiling((completion) => {
    completion.text('Sure').call({ id: 'half', name: 'cancel', input: '{"orderId":"' }).hangUp();
  }),
  'model answers 429': spoiling((completion) => completion.fail(429, { 'retry-after': '2' })),
};
