// The example that opens each guide, with mocks in place of the servers that it names. The guides
// that are missing here are run beside the tests of their feature.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

import { startAimock } from '../support/aimock.js';
import { startCollector } from '../support/collector.js';
import { runCommand, startGateway, writeConfig } from '../support/gateway.js';
import { blocksOf, runShell } from '../support/manual.js';
import { startMcpHttp } from '../support/mcp-server.js';
import { startModel } from '../support/model-mock.js';
import { startIssuers } from '../support/sign-in.js';
import { test } from '../support/test.js';
import { makeSigner } from '../support/tokens.js';
import { startTools } from '../support/tool-mock.js';
import { AgentMock } from '../support/upstream.js';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const AGENT = 'http://127.0.0.1:8000';
const ISSUER = 'https://login.example.com';
const OPENAI = 'https://api.openai.com';

const read = (page) => readFileSync(join(ROOT, page), 'utf8');

/**
 * Saves the page's first YAML and starts the gateway as its `sh` block says, in an empty folder.
 * `servers` maps each address in them to a mock. `curls` runs the block's requests.
 */
async function follow(t, page, { servers = {}, env = {}, block = 0 } = {}) {
  const aim = (text) => Object.entries(servers)
    .reduce((aimed, [address, { url }]) => aimed.replaceAll(address, url), text);
  const folder = t.directory();
  symlinkSync(join(ROOT, 'examples'), join(folder, 'examples'));
  const [, name, yaml] = read(page).match(/ave this as `(\S+yaml)`.*?^```yaml\n(.*?)^```/ms) ?? [];
  if (name) writeFileSync(join(folder, name), aim(yaml));

  const lines = blocksOf(page)[block].map(aim);
  const at = lines.findIndex((line) => /^(\w+=\S+ )*agui-gateway /.test(line));
  const variables = { ...env };
  for (const line of lines.slice(0, at).filter((each) => !each.startsWith('npm '))) {
    const [, exported] = line.match(/^export (\w+)=/) ?? [];
    const output = await runShell(exported ? `${line}; printf %s $${exported}` : line, folder);
    if (exported) variables[exported] = output;
  }
  const words = lines[at].replace(/ &$/, '').split(' ');
  const program = words.indexOf('agui-gateway');
  const launcher = ['env', '--chdir', folder, ...words.slice(0, program)];
  const gateway = await startGateway(t, words.slice(program + 1), variables, launcher);
  const curls = lines.slice(at + 1).map((line) => () => requested(gateway, line, variables));
  return { gateway, curls };
}

async function requested(gateway, line, env) {
  return JSON.parse(await runShell(line.replace('localhost:9081', gateway.url), undefined, env));
}

const startAgent = (t) => new AgentMock().start(t);

/** Follows a guide to `auth`. The user that `claims` describes has their token in TOKEN. */
async function followSignedIn(t, page, claims) {
  const signer = makeSigner('ES256', 'k1');
  const [issuer, agent] = [await startIssuers(t), await startAgent(t)];
  const iss = issuer.publish('', [signer.jwk]);
  const [, aud] = read(page).match(/audience: ([^\s}]+)/);
  const as = (own) => signer.sign({ iss, aud, ...own });
  const servers = { [ISSUER]: issuer, [AGENT]: agent };
  const { gateway, curls } = await follow(t, page, { servers, env: { TOKEN: as(claims) } });
  const ask = async (threadId, own) => {
    const asking = gateway.as(as(own)).post('/agent/default/ask', { threadId, message: 'Hi' });
    await agent.answer('Hello');
    assert.equal((await asking).status, 200);
  };
  return { gateway, ask, list: async () => (await curls[0]()).threads.map(({ id }) => id).sort() };
}

test('upstream.md stores what the agent says', async (t) => {
  const agent = await startAgent(t);
  const [[start], [ask, history]] = blocksOf('docs/upstream.md');
  const gateway = await startGateway(t, start.replace(AGENT, agent.url).split(' ').slice(1));

  await Promise.all([requested(gateway, ask), agent.answer('Hi there')]);

  const { messages } = await requested(gateway, history);
  assert.deepEqual(messages.map(({ content }) => content), ['Hello', 'Hi there']);
});

for (const [page, provider] of [['agents', OPENAI], ['models', 'https://api.anthropic.com']]) {
  test(`${page}.md gets an answer from its provider`, async (t) => {
    const aimock = await startAimock(t);
    aimock.onMessage('What is a tide?', { content: 'The sea rising.' });
    const { curls: [ask] } = await follow(t, `docs/${page}.md`, {
      servers: { [provider]: aimock },
      env: { OPENAI_BASE_URL: '' },
    });

    assert.equal((await ask()).output, 'The sea rising.');
  });
}

test('tools.md calls an HTTP endpoint', async (t) => {
  const [model, tools] = [await startModel(t), await startTools(t)];
  const servers = { [OPENAI]: model, [AGENT]: tools };
  const { curls: [ask] } = await follow(t, 'docs/tools.md', { servers });

  const asking = ask();
  await model.callTools({ id: 'c1', name: 'getOrder', input: { orderId: 'O-7' } });
  await tools.answer('orders/O-7', { at: 'Leipzig' });
  const { conversation } = await model.answer('In Leipzig.');

  assert.equal(conversation.at(-1), 'tool: {"at":"Leipzig"}');
  assert.equal((await asking).output, 'In Leipzig.');
});

test('tools.md makes a note on an MCP server', async (t) => {
  const [model, tools] = [await startModel(t), await startTools(t)];
  const orders = await startMcpHttp(t, tools.url);
  const env = { OPENAI_BASE_URL: `${model.url}/v1`, ORDERS_MCP_URL: orders.url };
  const { curls: [ask] } = await follow(t, 'docs/tools.md', { env, block: 1 });

  const asking = ask();
  await model.callTools({ id: 'c1', name: 'notes_add', input: { note: 'O-7 is broken.' } });
  const { conversation } = await model.answer('Noted.');

  assert.equal(conversation.at(-1), 'tool: That is note 1.');
  assert.equal((await asking).output, 'Noted.');
});

test('composition.md gets the answer that it quotes', async (t) => {
  const { curls: [ask] } = await follow(t, 'docs/composition.md');

  assert.ok(read('docs/composition.md').includes(`the answer is "${(await ask()).output}"`));
});

test("access.md's key lists everyone's threads, and a stranger gets 401", async (t) => {
  const { gateway, ask, list } = await followSignedIn(t, 'docs/access.md', {});

  await ask('of-ann', { sub: 'ann' });

  assert.deepEqual(await list(), ['of-ann']);
  assert.equal((await gateway.get('/threads')).status, 401);
});

test("sign-in.md lists the user's own threads", async (t) => {
  const { ask, list } = await followSignedIn(t, 'docs/sign-in.md', { sub: 'ann' });

  await ask('of-ann', { sub: 'ann' });
  await ask('of-bob', { sub: 'bob' });

  assert.deepEqual(await list(), ['of-ann']);
});

test("tenants.md lists one organisation's threads", async (t) => {
  const admin = { sub: 'ann', org_id: 'acme', roles: ['org-admin'] };
  const { ask, list } = await followSignedIn(t, 'docs/tenants.md', admin);

  await ask('at-acme', { sub: 'bob', org_id: 'acme' });
  await ask('elsewhere', { sub: 'bob', org_id: 'globex' });

  assert.deepEqual(await list(), ['at-acme']);
});

test('cost.md reports what an answer cost', async (t) => {
  const agent = await startAgent(t);
  const { gateway, curls } = await follow(t, 'docs/cost.md', { servers: { [AGENT]: agent } });
  const [ask, report] = curls;

  await Promise.all([ask(), agent.answer('Hello to you too.')]);

  await gateway.until('the cost is reported', async () => (await report()).total.cost > 0);
});

test("cost.md's budgets fit its prices and the sign-in of tenants.md", async (t) => {
  const [[auth], cost] = ['tenants', 'cost'].map((page) => {
    return read(`docs/${page}.md`).match(/(?<=^```yaml\n).*?(?=^```)/gms);
  });
  const config = writeConfig(t, auth + cost.join(''));

  const checked = await runCommand(t, ['--config', config, '--upstream', AGENT, '--check']);

  assert.equal(checked.code, 0, checked.stderr);
});

test('storage.md starts with its folder as the archive', async (t) => {
  const servers = { [AGENT]: await startAgent(t) };
  const { gateway } = await follow(t, 'docs/storage.md', { servers });

  await gateway.untilReadiness(200);
});

test("traces.md sends a turn's spans", async (t) => {
  const collector = await startCollector(t);
  const servers = { 'http://localhost:4318': collector };
  const { curls: [ask] } = await follow(t, 'docs/traces.md', { servers });

  await ask();

  await collector.span('invoke_agent default');
  await collector.span('execute_tool getOrder');
});

test('the requests of clients.md, operation.md and user-data.md work on the demo', async (t) => {
  const gateway = await startGateway(t, ['--demo']);
  const folder = t.directory();
  const opening = (page) => blocksOf(`docs/${page}.md`)[0];
  const message = { threadId: 't1', message: 'Cancel order O-7.' };
  await gateway.post('/threads', { id: 't1', owner: 'alice' });
  await gateway.post('/agent/default/ask', message);

  assert.match((await requested(gateway, opening('clients')[0])).output, /Leipzig/);

  const [ready, waiting, failed] = await Promise.all(
    opening('operation').map((line) => requested(gateway, line)),
  );
  assert.deepEqual([ready.status, waiting.threads[0].id, failed.threads], ['ok', 't1', []]);

  const script = opening('user-data').join('\n').replaceAll('localhost:9081', gateway.url);
  assert.equal(JSON.parse(await runShell(script, folder)).status, 'erasing');
  const last = readFileSync(join(folder, 'alice.ndjson'), 'utf8').trim().split('\n').at(-1);
  assert.deepEqual(JSON.parse(last), { type: 'end', threadCount: 1, errorCount: 0 });
});

test('every link of the manual leads to a file and a heading', () => {
  const pages = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`);
  const prose = (page) => read(page).replace(/^```.*?^```/gms, '');
  const anchorsOf = (page) => prose(page).toLowerCase().match(/(?<=^#+ ).*/gm)
    .map((text) => text.replace(/[^\w -]/g, '').replaceAll(' ', '-'));

  const broken = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md', ...pages].flatMap((page) => {
    const links = prose(page).match(/(?<=\]\()(?!https?:)[^)\s]+(?=\))/g) ?? [];
    return links.filter((link) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
    }).map((link) => `${page}: ${link}`);
  });

  assert.deepEqual(broken, []);
  assert.deepEqual(pages.filter((page) => !read('README.md').includes(`(${page})`)), []);
});
