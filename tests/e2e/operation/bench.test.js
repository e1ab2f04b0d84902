// The benchmark's own programs work, and its load notices a stream that is not whole.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';

import { follow } from '../../bench/audience.js';
import { measure } from '../../bench/measure.js';
import { measureTurns } from '../../bench/short-turn.js';
import { DIRECT, startOurs, startSource, SYSTEMS } from '../../bench/systems.js';
import { VARIANTS } from '../../bench/variants.js';
import { test } from '../support/test.js';

const LOAD = { streams: 20, tokens: 3, intervalMs: 5, rampMs: 20 };

for (const [name, start] of Object.entries(Object.assign({}, SYSTEMS, ...VARIANTS))) {
  test(`every token of the benchmark arrives through ${name}`, async (t) => {
    const { whole, tokens } = await measure(await start(t, await startSource(t)), LOAD);
    assert.deepEqual({ whole, tokens }, { whole: 20, tokens: 60 });
  });
}

test('the bare loop writes every token to every follower', async (t) => {
  const { whole, tokens } = await follow(SYSTEMS[DIRECT](t, await startSource(t)), LOAD);
  assert.deepEqual({ whole, tokens }, { whole: 20, tokens: 60 });
});

test('the commands of short turns are counted, and those in scripts among them', async (t) => {
  const { scripts, commands } = await measureTurns(await startOurs(t, await startSource(t)), LOAD);
  assert.ok(scripts > 0 && commands > scripts, `${commands} commands and ${scripts} scripts`);
});

test('a stream with a token missing, repeated or out of order is not whole', async (t) => {
  const sequences = [[0, 1, 2], [0, 2], [0, 1], [0, 1, 1, 2], [1, 0, 2], [0, 1, 2, 3]];
  const server = createServer((request, response) => {
    for (const number of sequences.pop()) response.write(`data: {"delta":"~${number}:1~"}\n\n`);
    response.end('data: {"type":"RUN_FINISHED"}\n\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.defer(() => server.close());

  const system = { port: server.address().port, path: '/', processes: [] };
  assert.equal((await measure(system, { ...LOAD, streams: sequences.length })).whole, 1);
});
