// examples/sandbox.yaml, on a mock of its server and then on the real one.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test as nodeTest } from 'node:test';

import { assertFailure } from '../support/call.js';
import { Process } from '../support/process.js';
import { test } from '../support/test.js';
import { examplePath, startToolExample } from '../support/tool-example.js';
import { startTools } from '../support/tool-mock.js';
import { eventually } from '../support/wait.js';

const SANDBOX_KEY = 'the-sandbox-key';
const SCRIPT = { path: 'src/sum.sh', content: 'echo $((6 * 7)) >sum.txt; echo é\n' };
const STEPS = [
  ['writeFile', SCRIPT],
  ['runCommand', { command: 'sh src/sum.sh' }],
  ['readFile', { path: 'sum.txt' }],
  'It is 42.',
];

const TRIAL = ['--unshare-all', '--unshare-user', '--ro-bind', '/', '/', '--proc', '/proc', 'true'];
const trial = spawnSync('bwrap', TRIAL, { encoding: 'utf8' });

/** A bubblewrap that is not installed is a failure, not a reason to skip. */
function commandTest(name, body) {
  if (!trial.status) test(name, body);
  else nodeTest(name, { skip: `bubblewrap cannot make namespaces: ${trial.stderr}` }, () => {});
}

function spawnServer(t, env) {
  const folder = t.directory();
  const settings = { SANDBOX_KEY, SANDBOX_PORT: '0', TMPDIR: folder, ...env };
  const args = [examplePath('sandbox/server.js')];
  return { folder, server: new Process(t, process.execPath, args, { env: settings }) };
}

async function startServer(t, env) {
  const { folder, server } = spawnServer(t, env);
  const [url] = await server.until('it listens', () => server.stdout.match(/http:\S+(?=\n)/));
  const post = async (route, headers, body = {}) => {
    const response = await fetch(`${url}/${route}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${SANDBOX_KEY}`, ...headers },
      body: JSON.stringify(body),
    });
    return { status: response.status, ...(await response.json()) };
  };
  const open = async (key) => {
    const { id } = await post('open', { 'idempotency-key': key });
    const call = (route, body) => post(route, { 'x-resource-id': id }, body);
    return { id, call, run: (command) => call('runCommand', { command }) };
  };
  const emptied = () => eventually('no sandbox', () => readdirSync(folder).length === 0);
  return { url, post, open, emptied };
}

test('the example opens one sandbox, tries a command once, and closes it', async (t) => {
  const mock = await startTools(t);
  const env = { SANDBOX_URL: mock.url, SANDBOX_KEY };
  const { client, prompts, results } = await startToolExample(t, 'sandbox.yaml', env, STEPS);

  const run = client.say('What is 6 times 7?');
  await mock.answer('open', { id: 'box-1' });
  const write = await mock.answer('writeFile', { bytes: 34 });
  (await mock.called('runCommand')).hangUp();
  await mock.answer('readFile', { content: '42\n' });
  await mock.answer('close', {});
  await run.endsIn('success');

  assert.deepEqual(write.body, SCRIPT);
  const ids = mock.requests.map(({ headers }) => headers['x-resource-id']);
  assert.deepEqual(ids, [undefined, 'box-1', 'box-1', 'box-1', 'box-1']);
  assert.ok(mock.requests.every(({ headers }) => headers.authorization.endsWith(SANDBOX_KEY)));
  assertFailure(results()[1], 'tool_outcome_unknown', /may have acted/);
  assert.ok(!JSON.stringify(prompts()).includes(SANDBOX_KEY));
});

test('the server says so and exits if bubblewrap cannot make namespaces', async (t) => {
  const bin = t.directory();
  const script = '#!/bin/sh\necho "bwrap: No permissions" >&2\nexit 1\n';
  writeFileSync(join(bin, 'bwrap'), script, { mode: 0o755 });

  const { server, folder } = spawnServer(t, { PATH: `${bin}:${process.env.PATH}` });

  assert.equal((await server.ended()).code, 1);
  assert.match(server.stderr, /cannot make namespaces on this machine: bwrap: No permissions/);
  assert.deepEqual(readdirSync(folder), []);
});

commandTest('runCommand runs what the model wrote, and nothing outlasts the turn', async (t) => {
  const { url, emptied } = await startServer(t);
  const env = { SANDBOX_URL: url, SANDBOX_KEY };
  const { client, results } = await startToolExample(t, 'sandbox.yaml', env, STEPS);

  await client.say('What is 6 times 7?').endsIn('success');

  assert.deepEqual(results().map((result) => JSON.parse(result)), [
    { bytes: Buffer.byteLength(SCRIPT.content) },
    { exitCode: 0, stdout: 'é\n', stderr: '' },
    { content: '42\n' },
  ]);
  await emptied();
});

commandTest('runCommand has no network, no key and no files but its own', async (t) => {
  const { open, post } = await startServer(t);
  const outside = join(t.directory(), 'outside.txt');
  writeFileSync(outside, 'untouched');
  const [box, again, other] = [await open('k1'), await open('k1'), await open('k2')];

  assert.equal(again.id, box.id);
  assert.deepEqual((await box.run('cat /proc/net/dev')).stdout.match(/\w+(?=:)/g), ['lo']);
  assert.doesNotMatch((await box.run('env')).stdout, /SANDBOX/);
  assert.equal((await box.run(`ln -s ${outside} link`)).exitCode, 0);
  assert.equal((await box.call('readFile', { path: 'link' })).status, 422);
  assert.equal((await box.call('writeFile', { path: 'link', content: 'changed' })).status, 422);
  assert.equal(readFileSync(outside, 'utf8'), 'untouched');
  assert.equal((await other.run('ls -A')).stdout, '');
  assert.equal((await box.call('runCommand', { command: 7 })).status, 400);
  assert.equal((await post('open', { authorization: 'Bearer wrong' })).status, 401);
});

commandTest('runCommand is stopped by its output limit, and by a close', async (t) => {
  const { open, emptied } = await startServer(t);
  const box = await open('k1');

  const flood = await box.run('yes');
  assert.deepEqual([flood.stdout.length, flood.stopped], [65536, 'The output passed 65536 bytes.']);
  const waiting = box.run('touch started; sleep 600 & sleep 600');
  await eventually('it to start', async () => (await box.run('ls')).stdout === 'started\n');
  assert.equal((await box.call('close')).status, 200);

  assert.equal((await waiting).stopped, 'The sandbox was closed.');
  assert.equal((await box.call('close')).status, 200);
  assert.equal((await box.run('true')).status, 410);
  await emptied();
});

commandTest('runCommand has a time limit, and a sandbox has a lifetime', async (t) => {
  const [hasty, brief] = await Promise.all([
    startServer(t, { SANDBOX_COMMAND_SECONDS: '1' }),
    startServer(t, { SANDBOX_LIFETIME_SECONDS: '1' }),
  ]);
  const forgotten = await brief.open('k1');

  const { stopped } = await (await hasty.open('k1')).run('sleep 600');

  assert.equal(stopped, 'It ran for more than 1 s.');
  await brief.emptied();
  assert.equal((await forgotten.run('true')).status, 410);
});
