// Whatever was said, attached, called or stopped, the next plain message is answered. Seeded
// histories are played against mocks that refuse what the real providers refuse.
// HISTORY_SEEDS=7,100-400 plays those seeds in place of the usual ones.
import assert from 'node:assert/strict';

import { checkEach } from '../support/cases.js';
import { startGateway, writeConfig } from '../support/gateway.js';
import { History } from '../support/histories/history.js';
import { play } from '../support/histories/steps.js';
import { PROVIDERS } from '../support/providers/index.js';
import { startProvider } from '../support/providers/provider.js';
import { startRedis } from '../support/redis.js';
import { test } from '../support/test.js';

// Enough for each provider to come first in every kind of step.
const USUAL_SEEDS = '0-39';
// Few enough for a test's deadline on a busy machine.
const SEEDS_PER_GATEWAY = 20;
const HISTORIES_AT_ONCE = 4;

function parseSeeds(list) {
  assert.match(list, /^\d+(-\d+)?(,\d+(-\d+)?)*$/, 'HISTORY_SEEDS is a list such as 7,100-400.');
  return list.split(',').flatMap((range) => {
    const [low, high = low] = range.split('-').map(Number);
    return Array.from({ length: high - low + 1 }, (_, index) => low + index);
  });
}

async function playAll(t, seeds) {
  const histories = seeds.map((seed) => new History(seed));
  const agents = {};
  for (const history of histories) agents[history.name] = await history.startProviders(t);
  const redis = await startRedis(t);
  const config = writeConfig(t, { agents });
  const gateway = await startGateway(t, ['--config', config, '--redis', redis.url]);

  const failures = [];
  const playRest = async () => {
    while (histories.length > 0) {
      const history = histories.shift();
      history.open(gateway);
      await play(history).catch((error) => failures.push(history.explain(error)));
    }
  };
  await Promise.all(Array.from({ length: HISTORIES_AT_ONCE }, playRest));
  const summary = `${failures.length} of ${seeds.length} histories failed.`;
  assert.ok(failures.length === 0, [summary, ...failures].join('\n\n'));
}

test("each mock takes a valid request, and refuses each rule's example by that rule", async (t) => {
  const providers = Object.fromEntries(PROVIDERS.map((provider) => [provider.name, provider]));
  await checkEach(providers, async (provider) => {
    const reply = () => ({ text: 'Accepted', ending: 'whole' });
    const server = await startProvider(t, provider, { reply });
    const post = async (changes) => {
      const body = JSON.stringify({ ...provider.wire.valid, ...changes });
      const response = await fetch(server.url + provider.path, { method: 'POST', body });
      const isAccepted = (await response.text()).includes('Accepted');
      return { isAccepted, rule: server.requests.at(-1).refusal?.rule };
    };
    assert.deepEqual(await post({}), { isAccepted: true, rule: undefined });
    await checkEach(provider.rules, async ({ example }, rule) => {
      assert.deepEqual(await post(example), { isAccepted: false, rule });
    });
  });
});

const seeds = parseSeeds(process.env.HISTORY_SEEDS ?? USUAL_SEEDS);
for (let start = 0; start < seeds.length; start += SEEDS_PER_GATEWAY) {
  const some = seeds.slice(start, start + SEEDS_PER_GATEWAY);
  const name = `a plain message is answered after any history: seeds ${some[0]} to ${some.at(-1)}`;
  test(name, (t) => playAll(t, some));
}
