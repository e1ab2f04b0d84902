// The command line and the configuration file.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

import { Client } from '../support/client.js';
import { chat, THREAD } from '../support/desk.js';
import { ANY_PORT, runCommand, startGateway, writeConfig } from '../support/gateway.js';
import { startModel } from '../support/model-mock.js';
import { startRedis } from '../support/redis.js';
import { test } from '../support/test.js';

const YAML = `agents:
  default:
    instructions: \${DESK_INSTRUCTIONS:-Be brief.}
    model:
      api: openai-chat
      url: \${DESK_MODEL_URL}/v1
      name: mock
      retry: {maxAttempts: 2, initialInterval: 250ms}
`;

/** --check on YAML, with a model that would fail the test if it were called. */
async function check(t, text, args = []) {
  const env = { DESK_MODEL_URL: (await startModel(t)).url };
  return runCommand(t, ['--config', writeConfig(t, text), '--check', ...args], env);
}

function assertFails({ code, stdout, stderr }, ...messages) {
  assert.notEqual(code, 0);
  assert.doesNotMatch(stdout, /listening/);
  for (const message of messages) assert.match(stderr, message);
}

test('--version prints the name and the version', async (t) => {
  const { code, stdout } = await runCommand(t, ['--version']);

  assert.equal(code, 0);
  assert.match(stdout, /^agui-gateway \d+\.\d+\.\d+\S*\n$/);
});

test('--help describes every flag', async (t) => {
  const { code, stdout } = await runCommand(t, ['--help']);

  assert.equal(code, 0);
  for (const flag of ['demo', 'config', 'check', 'listen', 'redis', 'data', 'version']) {
    assert.match(stdout, new RegExp(`--${flag}\\b`));
  }
});

test('a wrong flag is an error that names it', async (t) => {
  assertFails(await runCommand(t, ['--demo', '--check', '--colour']), /--colour/);
  assertFails(await runCommand(t, ['--check', '--config']), /--config/);
  assertFails(await runCommand(t, ['--demo', '--check', '--listen', '127.0.0.1:x']), /--listen/);
});

test('with no agent to serve, the error says how to get one', async (t) => {
  assertFails(await runCommand(t, ANY_PORT), /--demo/, /--config/);
});

test('--check accepts a good file and starts nothing', async (t) => {
  const data = join(t.directory(), 'data');

  const { code, stdout, stderr } = await check(t, YAML, ['--data', data]);

  assert.equal(code, 0, stderr);
  assert.doesNotMatch(stdout, /listening/);
  assert.equal(existsSync(data), false);
});

test('--check names the line of an unknown key and the nearest known one', async (t) => {
  const result = await check(t, YAML.replace('instructions', 'instrctions'));

  assertFails(result, /gateway\.yaml\D+3\b/, /instrctions/, /instructions/);
});

test('--check names the line and the key of a bad value', async (t) => {
  const changed = (from, to) => check(t, YAML.replace(from, to));

  assertFails(await changed('250ms', 'soon'), /gateway\.yaml\D+8\b/, /initialInterval/);
  assertFails(await changed('openai-chat', 'telepathy'), /gateway\.yaml\D+5\b/, /api/);
  assertFails(await changed('DESK_MODEL_URL', 'DESK_UNSET'), /gateway\.yaml\D+6\b/, /DESK_UNSET/);
});

test('a file that is missing or is not YAML is an error that names it', async (t) => {
  const missing = join(t.directory(), 'missing.yaml');

  assertFails(await runCommand(t, ['--config', missing, '--check']), /missing\.yaml/);
  assertFails(await check(t, 'agents: {default: [\n'), /gateway\.yaml/);
});

test('values come from the environment, or from their defaults', async (t) => {
  const [model, redis] = [await startModel(t), await startRedis(t)];
  const config = writeConfig(t, `redis: \${DESK_REDIS}\n${YAML}`);
  const env = { DESK_MODEL_URL: model.url, DESK_REDIS: redis.url };
  const gateway = await startGateway(t, ['--config', config], env);

  const request = await chat({ client: new Client(gateway, THREAD), model }, 'Hi', 'Hello');

  assert.equal(request.system, 'Be brief.');
  assert.equal((await redis.threadKeys('journal')).length, 1);
});

test('a flag overrides the file', async (t) => {
  const model = await startModel(t);
  const [inFile, inFlag] = [await startRedis(t), await startRedis(t)];
  const config = writeConfig(t, `redis: ${inFile.url}\n${YAML}`);
  const args = ['--config', config, '--redis', inFlag.url];
  const gateway = await startGateway(t, args, { DESK_MODEL_URL: model.url });

  await chat({ client: new Client(gateway, THREAD), model }, 'Hi', 'Hello');

  assert.equal((await inFlag.threadKeys('journal')).length, 1);
  await inFile.assertEmpty();
});

test('an address that is taken is an error that names it', async (t) => {
  const { host } = new URL((await startModel(t)).url);

  const result = await runCommand(t, ['--demo', '--data', t.directory(), '--listen', host]);

  assertFails(result, new RegExp(host));
});

test('an address that other machines can reach needs auth', async (t) => {
  const everywhere = ['--listen', '0.0.0.0:0'];

  assertFails(await check(t, YAML, everywhere), /not a loopback address/, /auth: none/);
  assertFails(await runCommand(t, ['--demo', '--check', ...everywhere]), /--config/);
  assert.equal((await check(t, `auth: none\n${YAML}`, everywhere)).code, 0);
});

test('Ctrl-C stops the gateway cleanly', async (t) => {
  const gateway = await startGateway(t, ['--demo', '--data', t.directory()]);

  gateway.signal('SIGINT');

  assert.deepEqual(await gateway.ended(), { code: 0, signal: null });
});
