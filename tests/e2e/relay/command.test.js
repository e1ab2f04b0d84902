// The relay's flags and signals.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

import { runCommand } from '../support/gateway.js';
import { Caller, leave, startRelay, startRelayed, startRun } from '../support/relay.js';
import { test } from '../support/test.js';
import { AgentMock } from '../support/upstream.js';
import { eventually } from '../support/wait.js';

const read = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');

function drain(relay) {
  relay.signal('SIGTERM');
  return eventually('the relay to drain', () => relay.stderr.includes('draining on SIGTERM'));
}

test('--help and the manual give the same bounds, which the relay takes', async (t) => {
  const { code, stdout } = await runCommand(t, ['relay', '--help']);
  const pairs = (text, pattern) => [...text.matchAll(pattern)].map((match) => match.slice(1));

  const defaults = pairs(stdout, /^ {2}(--\S+) .*; default (\S+)$/gm);

  assert.equal(code, 0);
  assert.equal(defaults.length, 7);
  const [, section] = read('docs/configuration.md').split('### The relay');
  assert.deepEqual(pairs(section, /^\| `(--\S+)` \| `(\S+)` \|/gm), defaults);
  await startRelayed(t, defaults.flat());
  assert.match((await runCommand(t, ['--help'])).stdout, /agui-gateway relay --help/);
});

test('a wrong command line names the flag, and never its value', async (t) => {
  const upstream = ['--upstream', (await new AgentMock().start(t)).url];

  for (const [args, message] of [
    [[], /give --upstream URL/],
    [['--upstream'], /--upstream: needs a value/],
    [['--upstream', 'secret:8000'], /--upstream: must start with http:\/\//],
    [[...upstream, '--redis=secret'], /--redis: unknown flag/],
    [[...upstream, 'secret'], /argument 4 is not a flag/],
    [[...upstream, '--listen', '9082'], /--listen: must be HOST:PORT/],
    [[...upstream, '--keep', '5'], /--keep: must be a whole number and a unit/],
    [[...upstream, '--run-size', '1MB'], /--run-size: must be a size/],
    [[...upstream, '--runs', '0'], /--runs: must be a whole number from 1/],
  ]) {
    const { code, stderr } = await runCommand(t, ['relay', ...args]);
    assert.equal(code, 2);
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /secret/);
  }
});

test('a port that is taken is an error', async (t) => {
  const { agent, relay } = await startRelayed(t);
  const listen = ['--listen', new URL(relay.url).host];

  const { code, stderr } = await runCommand(t, ['relay', '--upstream', agent.url, ...listen]);

  assert.equal(code, 1);
  assert.match(stderr, /in use/);
});

test("the systemd unit's command relays, with the manual's variables", async (t) => {
  const agent = await new AgentMock().start(t);
  const unit = read('packaging/agui-gateway-relay@.service');
  const [, flags] = read('docs/relay.md').match(/^RELAY_FLAGS=(.*)$/m);
  const [, line] = unit.match(/^ExecStart=agui-gateway relay (.*)$/m);

  const args = line.replace('${AGENT_URL}', agent.url).replace('$RELAY_FLAGS', flags).split(' ');

  await startRun({ agent, caller: new Caller(t, await startRelay(t, agent.url, args)) });
});

test('after SIGTERM no run starts, and it exits once the others have been read', async (t) => {
  const setup = await startRelayed(t);
  const { agent, relay, caller } = setup;
  const other = caller.with({ 'x-thread-id': 'other' });
  const [live, unread] = [await startRun(setup), await startRun({ agent, caller: other })];
  await leave(relay, unread.reading);
  unread.attempt.send(2).end();

  await drain(relay);
  await caller.start().refuses(503, 'draining', 'unsent');
  live.attempt.send(2).end();

  assert.deepEqual((await live.reading.gives(200)).data, ['1', '2']);
  await relay.read('/healthz');
  assert.deepEqual((await other.resume(unread.id).gives(200)).data, ['2']);
  assert.deepEqual(await relay.ended(), { code: 0, signal: null });
});

for (const signal of ['SIGTERM', 'SIGINT']) {
  test(`SIGHUP is ignored, and ${signal} during a drain stops it at once`, async (t) => {
    const setup = await startRelayed(t);
    const { reading, attempt } = await startRun(setup);
    setup.relay.signal('SIGHUP');
    await drain(setup.relay);
    attempt.send(2);
    await reading.until(2);

    setup.relay.signal(signal);

    assert.deepEqual(await setup.relay.ended(), { code: 0, signal: null });
    await reading.ends('broken');
    await attempt.closed();
  });
}
