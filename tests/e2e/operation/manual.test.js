// The commands that the README and the docs show, run by a shell as they are written.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

import { approve, Client } from '../support/client.js';
import { interruptsOf } from '../support/event-stream.js';
import { startGateway } from '../support/gateway.js';
import { blocksOf, runShell } from '../support/manual.js';
import { startModel } from '../support/model-mock.js';
import { test } from '../support/test.js';
import { startTools } from '../support/tool-mock.js';

function commandsOf(page, program) {
  return blocksOf(page).flat().filter((line) => line.startsWith(`${program} `));
}

function shell(gateway, command, cwd) {
  return runShell(command.replace('localhost:9081', new URL(gateway.url).host), cwd);
}

function eventsOf(body) {
  return [...body.matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json));
}

test("the README's approval survives kill -9, and its journal reads as documented", async (t) => {
  const [ask, reconnect, answer] = commandsOf('README.md', 'curl');
  const folder = t.directory();
  const start = () => startGateway(t, ['--demo', '--data', join(folder, 'agui-gateway-data')]);

  const first = await start();
  const asked = eventsOf(await shell(first, ask)).at(-1);
  const { outcome } = asked;
  assert.equal(outcome.type, 'interrupt');
  await first.kill();

  const second = await start();
  const restored = eventsOf(await shell(second, reconnect));
  assert.equal(restored[1].type, 'MESSAGES_SNAPSHOT');
  assert.equal(restored.at(-1).outcome.type, 'interrupt');
  assert.deepEqual(interruptsOf(restored.at(-1)), interruptsOf(asked));

  const resumed = eventsOf(await shell(second, answer.replace('<id>', outcome.interrupts[0].id)));
  assert.ok(resumed.some(({ type }) => type === 'TOOL_CALL_RESULT'));
  assert.deepEqual(resumed.at(-1).outcome, { type: 'success' });

  const [readJournal] = commandsOf('docs/stored-format.md', 'redis-cli');
  const lines = (await shell(second, readJournal, folder)).split('\n');
  const records = lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  assert.equal(records.at(-1).type, 'gateway.rested');
  for (const [index, record] of records.entries()) {
    assert.deepEqual(Object.keys(record), ['type', 'payload', 'offset', 'createdAt']);
    assert.equal(record.offset, index + 1);
  }
});

test("the API page's ask and signal work", async (t) => {
  const [ask, signal] = commandsOf('docs/http-api.md', 'curl');
  const gateway = await startGateway(t, ['--demo', '--data', t.directory()]);

  assert.equal(JSON.parse(await shell(gateway, ask)).status, 'completed');
  assert.equal(JSON.parse(await shell(gateway, signal)).verdict, 'accepted');
  assert.equal(JSON.parse(await shell(gateway, signal)).verdict, 'repeat');
});

test("the streams page's append and read work", async (t) => {
  const [append, read] = commandsOf('docs/streams.md', 'curl');
  const gateway = await startGateway(t, ['--demo', '--data', t.directory()]);

  const { event } = JSON.parse(await shell(gateway, append));

  assert.deepEqual([event.streamPath, event.offset, event.type], ['/orders/O-7', 1, 'shipped']);
  assert.deepEqual(eventsOf(await shell(gateway, read)), [event]);
});

test("the import and the usage report of the tenants' pages work", async (t) => {
  const create = commandsOf('docs/tenants.md', 'curl').at(-1);
  const report = commandsOf('docs/cost.md', 'curl').at(-1);
  const gateway = await startGateway(t, ['--demo', '--data', t.directory()]);

  const { id } = JSON.parse(await shell(gateway, create));
  await gateway.post('/agent/default/ask', { threadId: id, message: 'Hi' });

  assert.equal((await gateway.messages(id)).length, 4);
  assert.equal(JSON.parse(await shell(gateway, report)).usage[0].tenant, 'acme');
});

test('the curl line that the gateway prints works', async (t) => {
  const gateway = await startGateway(t, ['--demo', '--data', t.directory()]);
  const [line] = await gateway.until('it prints the line', () => gateway.stdout.match(/curl .*\n/));

  assert.equal(eventsOf(await shell(gateway, line)).at(-1).outcome.type, 'interrupt');
});

test('examples/openai.yaml cancels an order once it is approved', async (t) => {
  const model = await startModel(t);
  const tools = await startTools(t);
  const config = fileURLToPath(new URL('../../../examples/openai.yaml', import.meta.url));
  const env = { OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: 'key', ORDERS_URL: tools.url };
  const client = new Client(await startGateway(t, ['--config', config], env), 't1');

  const asked = client.say('Cancel order O-7.');
  await model.callTools({ id: 'c1', name: 'cancelOrder', input: { orderId: 'O-7' } });
  const resumed = client.resume(approve((await asked.endsIn('interrupt')).interrupts[0]));
  const call = await tools.next();
  call.respond(200, { cancelled: true });
  await model.answer('Done.');

  await resumed.endsIn('success');
  assert.deepEqual([call.url, call.body], ['/cancel', { orderId: 'O-7' }]);
});
