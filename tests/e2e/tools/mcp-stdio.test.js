// MCP over stdio: the life of the process. Also the configuration, and the example.
import assert from 'node:assert/strict';
import { realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

import { startAimock } from '../support/aimock.js';
import { approve, Client } from '../support/client.js';
import { NO_RETRY } from '../support/desk.js';
import { runCommand, startGateway, writeConfig } from '../support/gateway.js';
import { callFor, offered, startDeskWith, startMcpDesk, text } from '../support/mcp.js';
import { startMcpHttp } from '../support/mcp-server.js';
import { isRunning } from '../support/process.js';
import { test } from '../support/test.js';
import { startTools } from '../support/tool-mock.js';
import { eventually } from '../support/wait.js';

const SECRET = 'key-of-the-server';

test('a process gets little but its own variables, and is started again', async (t) => {
  const cwd = realpathSync(t.directory());
  const desk = await startMcpDesk(t, 'stdio', { env: { TOKEN: SECRET }, cwd, retry: NO_RETRY });

  await callFor(desk, 'refund', { ...text('one'), logs: `Using ${SECRET}` });
  const first = desk.tools.requests[0].body;
  const result = await callFor(desk, 'refund', text('two'), () => {
    process.kill(first.pid, 'SIGKILL');
    return desk.gateway.logged({
      message: 'the process of the MCP server desk was killed by signal 9',
    });
  });

  assert.equal(result, 'two');
  assert.equal(first.cwd, cwd);
  const { TOKEN, PATH, ...rest } = first.env;
  assert.deepEqual([TOKEN, PATH.length > 0], [SECRET, true]);
  for (const name of Object.keys(rest)) {
    assert.match(name, /^(HOME|LANG|LOGNAME|SHELL|TERM|TMPDIR|TZ|USER)$/);
  }
  await desk.gateway.logged({ event: 'mcp_output', server: 'desk', message: 'Using [redacted]' });
});

for (const ending of ['stop', 'kill']) {
  test(`a stubborn server behind a launcher does not outlive a gateway's ${ending}`, async (t) => {
    const desk = await startMcpDesk(t, 'stdio', ({ command }) => ({
      command: ['sh', '-c', 'trap "" TERM; "$@" stubborn; exit', 'sh', ...command],
    }));
    await callFor(desk, 'lookup', text('ok'));
    const { pid } = desk.tools.requests[0].body;
    t.defer(() => isRunning(pid) && process.kill(pid, 'SIGKILL'));

    await desk.gateway[ending]();

    await eventually('the server to end', () => !isRunning(pid));
  });
}

test('a turn goes on without a command that cannot run, or exits at once', async (t) => {
  for (const command of [['/no/such/program'], ['sh', '-c', 'exit 3']]) {
    const desk = await startDeskWith(t, { command });

    const run = desk.client.say('Hi');
    const request = await desk.model.answer('Hello.');

    await run.endsIn('success');
    assert.deepEqual(offered(request), []);
    assert.deepEqual(run.notices.map(({ code }) => code), ['tools_unavailable']);
  }
});

test('a mistake in a server is named', async (t) => {
  const url = 'http://127.0.0.1:1/mcp';
  const model = { api: 'openai-chat', url, name: 'mock' };
  const mistakes = [
    [{}, /desk: needs exactly one of url, command/],
    [{ url, command: ['x'] }, /desk: needs exactly one of url, command/],
    [{ url: 'ws://127.0.0.1' }, /desk\.url: /],
    [{ url, env: {} }, /desk\.env: unknown key/],
    [{ url, headers: { 'a b': 'c' } }, /desk\.headers: /],
    [{ command: 'node server.js' }, /desk\.command: must be a list/],
    [{ command: ['x'], env: { 'A=b': 'c' } }, /desk\.env: a name is empty or holds =/],
    [{ url, prefix: 'a.' }, /desk\.prefix: must be at most 32/],
    [{ url, tools: { a: { idempotent: 'maybe' } } }, /tools\.a\.idempotent: must be true or false/],
  ];
  for (const [desk, message] of mistakes) {
    const config = writeConfig(t, { agents: { default: { model, mcp: { desk } } } });
    const { code, stderr } = await runCommand(t, ['--config', config, '--check']);
    assert.match(stderr, message);
    assert.equal(code, 2);
  }
});

test('examples/mcp.yaml uses a server of each kind', async (t) => {
  const aimock = await startAimock(t);
  const calls = (name, input) => ({ toolCalls: [{ name, arguments: JSON.stringify(input) }] });
  const afterResult = (words) => ({
    predicate: ({ messages }) => messages.at(-1).content === words,
  });
  aimock.on(afterResult('refunded'), calls('notes_add', { note: 'Refunded O-7.' }));
  aimock.on(afterResult('That is note 1.'), { content: 'Done.' });
  aimock.onMessage('Refund O-7.', calls('refund', { orderId: 'O-7' }));
  const tools = await startTools(t);
  const examples = fileURLToPath(new URL('../../../examples', import.meta.url));
  const gateway = await startGateway(t, ['--config', `${examples}/mcp.yaml`], {
    OPENAI_BASE_URL: `${aimock.url}/v1`,
    OPENAI_API_KEY: 'key',
    ORDERS_MCP_URL: (await startMcpHttp(t, tools.url)).url,
    ORDERS_MCP_KEY: SECRET,
    EXAMPLES: examples,
  });
  const client = new Client(gateway, 't1');

  const { interrupts } = await client.say('Refund O-7.').endsIn('interrupt');
  const resumed = client.resume(approve(interrupts[0]));
  const call = await tools.answer('refund', text('refunded'));

  await resumed.endsIn('success');
  assert.deepEqual(call.body.arguments, { orderId: 'O-7' });
  assert.equal(call.body.headers.authorization, `Bearer ${SECRET}`);
  assert.deepEqual(client.outline.slice(-2), ['tool: That is note 1.', 'assistant: Done.']);
  assert.deepEqual(
    offered(aimock.getRequests()[0]),
    ['cancel', 'lookup', 'refund', 'notes_add', 'notes_list'],
  );
});
