// Whatever was said, attached, called or stopped, the next plain message is answered. Seeded
// histories are played against mocks that refuse what the real providers refuse.
// HISTORY_SEEDS=7,100-400 plays those seeds in place of the usual ones.
import assert from 'node:assert/strict';

import { checkEach } from './support/cases.js';
import { startGateway, writeConfig } from './support/gateway.js';
import { History } from './support/histories/history.js';
import { play } from './support/histories/steps.js';
import { PROVIDERS } from './support/providers/index.js';
import { judge } from './support/providers/provider.js';
import { startRedis } from './support/redis.js';
import { test } from './support/test.js';

const USUAL_SEEDS = '0-99';
const SEEDS_PER_GATEWAY = 50;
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

test("each mock takes a valid request, and refuses each rule's example by that rule", async () => {
  await checkEach(Object.fromEntries(PROVIDERS.map((each) => [each.name, each])), (provider) => {
    const { read, valid } = provider.wire;
    const refusalOf = (changes) => {
      return judge(provider, read(JSON.parse(JSON.stringify({ ...valid, ...changes }))));
    };
    assert.equal(refusalOf({}), undefined);
    return checkEach(provider.rules, ({ example }, rule) => {
      assert.equal(refusalOf(example)?.rule, rule);
    });
  });
});

const seeds = parseSeeds(process.env.HISTORY_SEEDS ?? USUAL_SEEDS);
for (let start = 0; start < seeds.length; start += SEEDS_PER_GATEWAY) {
  const some = seeds.slice(start, start + SEEDS_PER_GATEWAY);
  const name = `a plain message is answered after any history: seeds ${some[0]} to ${some.at(-1)}`;
  test(name, (t) => playAll(t, some));
}
