// The first thing that a new user runs: --demo on the gateway's own Redis.
import assert from 'node:assert/strict';
import { join } from 'node:path';

import { approve, Client, deny } from '../support/client.js';
import { ANY_PORT, runCommand, startGateway } from '../support/gateway.js';
import { childrenOf, isRunning } from '../support/process.js';
import { test } from '../support/test.js';
import { resultOf, toolCalls } from '../support/transcript.js';
import { eventually } from '../support/wait.js';

function startDemo(t, data) {
  return startGateway(t, ['--demo', '--data', data]);
}

function privateRedisOf(gateway) {
  const children = childrenOf(gateway.child.pid);
  assert.equal(children.length, 1);
  assert.match(children[0].name, /redis/);
  return children[0].pid;
}

test('the demo keeps its approval through kill -9 and then finishes the turn', async (t) => {
  const data = t.directory();
  const first = await startDemo(t, data);
  const client = new Client(first, 't1');
  const asked = await client.say('Cancel order O-7.').endsIn('interrupt');
  const [interrupt] = asked.interrupts;
  const call = toolCalls(client.messages).find(({ id }) => id === interrupt.toolCallId);
  assert.match(call.function.arguments, /O-7/);

  await first.kill();
  const second = await startDemo(t, data);

  const fresh = new Client(second, 't1');
  const restored = await fresh.run().endsIn('interrupt');
  assert.equal(restored.events[1].type, 'MESSAGES_SNAPSHOT');
  assert.deepEqual(restored.interrupts, [interrupt]);
  assert.deepEqual(fresh.messages, client.messages);

  const resumed = await new Client(second, 't1').resume(approve(interrupt)).endsIn('success');
  const types = resumed.events.map(({ type }) => type);
  assert.equal(resumed.ofType('TOOL_CALL_RESULT')[0].toolCallId, call.id);
  assert.ok(types.indexOf('TOOL_CALL_RESULT') < types.indexOf('TEXT_MESSAGE_CONTENT'));
  assert.ok(resumed.ofType('TEXT_MESSAGE_CONTENT').length > 1, 'The answer came in one piece.');
});

test('the demo answers a denial', async (t) => {
  const client = new Client(await startDemo(t, t.directory()), 't1');
  const [interrupt] = (await client.say('Cancel order O-7.').endsIn('interrupt')).interrupts;

  await client.resume(deny(interrupt)).endsIn('success');

  assert.equal(JSON.parse(resultOf(client.messages, interrupt.toolCallId)).status, 'denied');
  assert.match(client.outline.at(-1), /^assistant: /);
});

test('the demo says that it is scripted', async (t) => {
  const client = new Client(await startDemo(t, t.directory()), 't1');

  await client.say('Who are you?').endsIn('success');

  assert.match(client.outline.at(-1), /scripted/);
});

test('at start the gateway names its data folder and a curl line to try', async (t) => {
  const data = join(t.directory(), 'not yet made');
  const gateway = await startDemo(t, data);
  await gateway.read('/threads/t1');
  await gateway.stop();

  assert.ok(gateway.stdout.includes(data), gateway.stdout);
  assert.match(gateway.stdout, new RegExp(`curl .*${new URL(gateway.url).port}`));
  assert.doesNotMatch(gateway.stderr, /persistence|evict/);
});

test('the private Redis dies with a gateway that is killed', async (t) => {
  const gateway = await startDemo(t, t.directory());
  const redis = privateRedisOf(gateway);
  t.defer(() => isRunning(redis) && process.kill(redis, 'SIGKILL'));
  assert.ok(isRunning(redis));

  await gateway.kill();

  await eventually('the private Redis to end', () => !isRunning(redis));
});

test('the private Redis has ended by the time a stopped gateway exits', async (t) => {
  const gateway = await startDemo(t, t.directory());
  const redis = privateRedisOf(gateway);

  await gateway.stop();

  assert.equal(isRunning(redis), false);
});

test('a second gateway on the same data folder gets an error and harms nothing', async (t) => {
  const data = t.directory();
  const first = await startDemo(t, data);

  const second = await runCommand(t, ['--demo', '--data', data, ...ANY_PORT]);

  assert.notEqual(second.code, 0);
  assert.ok(second.stderr.includes(data), second.stderr);
  assert.doesNotMatch(second.stdout, /listening/);
  await new Client(first, 't1').say('Cancel order O-7.').endsIn('interrupt');
});
