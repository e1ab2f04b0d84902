// An agent from another project, CopilotKit's BuiltInAgent over aimock, behind `--upstream`.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';

import { startAimock } from '../support/aimock.js';
import { Tab } from '../support/copilotkit.js';
import { PICK, THREAD } from '../support/desk.js';
import { startGateway } from '../support/gateway.js';
import { Process } from '../support/process.js';
import { test } from '../support/test.js';

const SERVER = fileURLToPath(new URL('../outside-agent/server.js', import.meta.url));
const NO_TELEMETRY = { COPILOTKIT_TELEMETRY_DISABLED: 'true', DO_NOT_TRACK: '1' };

async function startOutsideAgent(t) {
  const aimock = await startAimock(t);
  const agent = new Process(t, process.execPath, [SERVER, `${aimock.url}/v1`], {
    env: NO_TELEMETRY,
  });
  t.onFailure(() => agent.stderr);
  await agent.until('the agent listens', () => agent.stdout.includes('\n'));
  const args = ['--upstream', agent.stdout.trim(), '--data', t.directory()];
  return { aimock, start: () => startGateway(t, args) };
}

const calling = (name, input) => ({ toolCalls: [{ name, arguments: input }] });

test("BuiltInAgent's tools, state and frontend calls outlast kill -9", async (t) => {
  const { aimock, start } = await startOutsideAgent(t);
  const delta = [{ op: 'replace', path: '/status', value: 'shipped' }];
  aimock.on({ toolResultContains: 'teal' }, { content: 'Your parcel is wrapped in teal.' });
  aimock.on({ toolResultContains: 'success' }, calling('pick', {}));
  aimock.on({ toolResultContains: 'shipped' }, calling('AGUISendStateDelta', { delta }));
  aimock.onMessage('Wrap', { content: 'Let me look.', ...calling('lookup', { orderId: 'O-7' }) });
  const first = await start();
  const tab = new Tab(first, THREAD, { state: { status: 'unknown' } });
  await tab.say('Wrap O-7.', { tools: [PICK] }).endsIn('success');

  await first.kill();
  const reloaded = new Tab(await start(), THREAD);
  const restored = await reloaded.connect().endsIn('success');
  assert.deepEqual(reloaded.messages, tab.messages);
  const [callId] = restored.last.outcome.pendingToolCallIds;
  await reloaded.addResult(callId, 'teal').run({ tools: [PICK] }).endsIn('success');

  assert.deepEqual(reloaded.agent.state, { status: 'shipped' });
  assert.ok(reloaded.outline.includes('tool: {"orderId":"O-7","status":"shipped"}'));
  assert.equal(reloaded.outline.at(-1), 'assistant: Your parcel is wrapped in teal.');
  assert.equal(aimock.getRequests().length, 4);
});

test("BuiltInAgent's failure ends the run, and it remembers through the gateway", async (t) => {
  const { aimock, start } = await startOutsideAgent(t);
  aimock.onMessage('Hello?', { content: 'Here I am, Ada.' });
  aimock.nextRequestError(500);
  const gateway = await start();

  await new Tab(gateway, THREAD).say('I am Ada.').failsWith('upstream_error');
  const { client } = await new Tab(gateway, THREAD).say('Hello?').endsIn('success');

  const heard = aimock.getRequests().at(-1).body.messages.map(({ content }) => content);
  assert.deepEqual(heard, ['I am Ada.', 'Hello?']);
  assert.equal(client.outline.at(-1), 'assistant: Here I am, Ada.');
});
