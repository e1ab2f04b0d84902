// The key `ca`, against servers that speak only TLS.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { assertFailure, callTool } from '../support/call.js';
import { checkEach } from '../support/cases.js';
import { certify, secure } from '../support/certificates.js';
import { Client } from '../support/client.js';
import { deskAgent, NO_RETRY, THREAD } from '../support/desk.js';
import { runCommand, startGateway, writeConfig } from '../support/gateway.js';
import { callFor, text } from '../support/mcp.js';
import { startMcpHttp } from '../support/mcp-server.js';
import { MockServer } from '../support/mock-server.js';
import { startModel } from '../support/model-mock.js';
import { test } from '../support/test.js';
import { startTools } from '../support/tool-mock.js';
import { AgentMock, converse } from '../support/upstream.js';

function writeFile(t, contents) {
  const path = join(t.directory(), 'ca.pem');
  writeFileSync(path, contents);
  return path;
}

test('every outgoing request trusts the authorities in ca, and checks the rest', async (t) => {
  const [first, second, stranger] = await Promise.all(['a', 'b', 'c'].map((n) => certify(t, n)));
  const issue = (authority, name = 'IP:127.0.0.1') => certify(t, 'server', authority, name);
  const [good, other] = [await issue(first), await issue(second)];
  const [model, tools] = [await startModel(t), await startTools(t)];
  const [agent, app] = [await new AgentMock().start(t), await new MockServer('the app').start(t)];
  const mcp = await startMcpHttp(t, tools.url);
  const toolAt = async (files) => ({ url: `${await secure(t, tools, files)}/t`, retry: NO_RETRY });
  const changes = {
    tools: {
      trusted: await toolAt(other),
      stranger: await toolAt(await issue(stranger)),
      misnamed: await toolAt(await issue(first, 'DNS:orders.invalid')),
    },
    mcp: { desk: { url: `${await secure(t, mcp, good)}/mcp` } },
  };
  const config = writeConfig(t, {
    ca: writeFile(t, `# Ours\r\n${readFileSync(first.cert)}\n${readFileSync(second.cert)}`),
    auth: { url: await secure(t, app, good) },
    agents: {
      default: deskAgent(await secure(t, model, good), tools.url, { agent: changes }),
      outside: { upstream: { url: await secure(t, agent, good) } },
    },
  });
  app.receive = (request) => request.respond(200, { user: 'ann' });
  const gateway = (await startGateway(t, ['--config', config])).as('token-of-ann');
  const desk = { model, tools, gateway, client: new Client(gateway, THREAD) };

  assert.equal(await callTool(desk, 'trusted', {}, () => tools.answer('t', 'paid')), 'paid');
  for (const result of ['one', 'two']) {
    assert.equal(await callFor(desk, 'refund', text(result)), result);
  }
  const client = new Client(gateway, 't2', { path: '/agent/outside' });
  await converse({ agent, client }, 'Hi', 'Hello.');
  for (const name of ['stranger', 'misnamed']) {
    assertFailure(await callTool(desk, name, {}), 'tool_failed', /TLS certificate .*`ca`/);
  }
});

test('a ca that is of no use stops the start, and --check', async (t) => {
  const { cert, key } = await certify(t, 'authority');
  const pem = readFileSync(cert, 'utf8');
  const cases = {
    absent: [`${cert}.absent`, /:2: ca: the file cannot be read: No such file/],
    'a key': [key, /ca: the file holds no PEM certificate/],
    damaged: [writeFile(t, pem + pem.slice(0, 200)), /ca: the file is damaged at certificate 2/],
  };

  await checkEach(cases, async ([ca, message]) => {
    const agents = { default: { upstream: { url: 'https://127.0.0.1:1' } } };
    const config = writeConfig(t, { ca, agents });
    const { code, stderr } = await runCommand(t, ['--check', '--config', config]);
    assert.match(stderr, message);
    assert.equal(code, 2);
  });
});
