// An operator's daily work in the console.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

import { OPERATOR_KEY, startGuardedDesk, tokenOf } from '../e2e/support/callers.js';
import { lookup, NO_RETRY, startDesk, THREAD } from '../e2e/support/desk.js';
import { threadPath } from '../e2e/support/gateway.js';
import { complete, SCRIPTED } from '../e2e/support/scripted.js';
import { append } from '../e2e/support/streams.js';
import { startTeam } from '../e2e/support/team.js';
import { startTenantDesk } from '../e2e/support/tenant-desk.js';
import { test } from '../e2e/support/test.js';
import { AgentMock } from '../e2e/support/upstream.js';
import { startBrowser } from './support/browser.js';
import { ConsoleTab } from './support/console-tab.js';
import { becomes } from './support/tab.js';

const PRICES = { mock: { input: 2, output: 8 } };
const PRICED = { model: { retry: NO_RETRY }, config: { prices: PRICES } };
const USAGE = { usage: { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 } };

const linesOf = async (items) => (await items.allInnerTexts()).map((it) => it.replace(/\s+/g, ' '));

test('threads are filtered by the address, counted in charts, exported and erased', async (t) => {
  const { gateway, model, operator } = await startGuardedDesk(t, PRICED);
  await gateway.as(tokenOf('ann')).accept('t1', { type: 'message', content: 'Refund please' });
  await model.answer('Done.', USAGE);
  await operator.untilStatus('t1', 'idle');
  await gateway.as(tokenOf('bob')).accept('t2', { type: 'message', content: 'Late parcel' });
  await model.fail(500);
  await operator.untilStatus('t2', 'idle');
  const tab = await ConsoleTab.open(t, gateway, '?owner=ann');
  const lists = (...names) => becomes(() => tab.threads.locator('.name').allTextContents(), names);
  await tab.signIn(OPERATOR_KEY);

  await lists('Refund please');
  await tab.page.getByText('Filters').click();
  await tab.page.getByLabel('Owner').fill('');
  await tab.page.getByLabel('Status').selectOption('failed');
  await lists('Late parcel');
  await tab.page.getByRole('searchbox').fill('refund');
  await tab.page.getByRole('searchbox').press('Enter');
  await lists();
  assert.equal(new URL(tab.page.url()).search, '?q=refund&status=failed');
  await tab.page.goBack();
  await lists('Late parcel');

  await tab.link('Overview').click();
  const chart = (name) => tab.page.getByRole('region', { name });
  await chart('Turns').getByRole('img', { name: '2 in all' }).waitFor();
  await tab.says('1 in all, 50% of turns', chart('Failures'));
  await tab.says(/Median [\d.]+ m?s/, chart('Latency'));
  await tab.says('Cost: 0.0028 in 14 days', chart('Spend'));
  await tab.link('14 days').click();
  await becomes(() => chart('Turns').locator('tbody tr').count(), 14);
  await tab.says('2 in all', chart('Turns'));
  assert.equal(await chart('Failures').locator('.columns span:visible').count(), 1);

  await tab.link('User data').click();
  await tab.page.getByLabel('User', { exact: true }).fill('ann');
  const [download] = await Promise.all([
    tab.page.waitForEvent('download'),
    tab.button('Export').click(),
  ]);
  assert.match(readFileSync(await download.path(), 'utf8'), /Refund please/);
  tab.page.once('dialog', (dialog) => dialog.accept('bob'));
  await tab.button('Erase').click();
  await tab.says('Nothing was erased');
  tab.page.once('dialog', (dialog) => dialog.accept('ann'));
  await tab.button('Erase').click();
  await tab.says('Erased ann in every tenant.');
  assert.deepEqual((await operator.read('/threads')).threads.map(({ id }) => id), ['t2']);
});

test("a thread's page explains a failure, and retries, stops and deletes", async (t) => {
  const { gateway, model, tools } = await startDesk(t, PRICED);
  await gateway.accept(THREAD, { type: 'message', content: 'Where is O-7?' });
  (await model.next()).call(lookup('c1')).finish(USAGE);
  await tools.answer('lookup', 'shipped');
  await model.fail(500);
  await gateway.untilStatus(THREAD, 'idle');
  await gateway.post(threadPath(THREAD, '/fork'), { threadId: 'side', sidebar: true });
  const tab = await ConsoleTab.open(t, gateway, `#thread=${THREAD}`);

  await tab.page.getByRole('heading', { name: 'Where is O-7?' }).waitFor();
  await tab.says(/The last turn failed: .*\(model_unavailable\)/);
  await tab.link('Sidebar: Where is O-7?').waitFor();
  const [, first, tool, second] = await linesOf(tab.items('Timeline'));
  assert.match(first, /^model mock 1000 in, 100 out, cost 0\.0028 [\d.]+ m?s/);
  assert.match(tool, /^tool lookup [\d.]+ m?s/);
  assert.match(second, /^model .*500/);

  await tab.button('Retry').click();
  (await model.next()).text('It has');
  await tab.says('Asked again for the last answer');
  await tab.says('It has', tab.items('Conversation'));
  await tab.button('Stop').click();
  await tab.says('Stopped “Where is O-7?”.');
  await tab.says('The last turn was stopped');
  await tab.button('Retry').click();
  await model.answer('It has shipped.');
  await tab.says('Asked again for the last answer');
  await tab.page.locator('#status', { hasText: 'idle' }).waitFor();
  assert.equal(tools.requests.length, 1);

  await tab.page.getByText('Branches', { exact: true }).click();
  const branch = 'Where is O-7? 4 messages';
  const branches = async () => (await linesOf(tab.items('Branches'))).map((it) => it.trim());
  await becomes(branches, [branch, `${branch} current`]);
  await tab.items('Branches').first().click();
  await tab.says('Cut short.', tab.items('Branches'));

  tab.page.once('dialog', (dialog) => dialog.accept());
  await tab.button('Delete').click();
  await tab.says('Deleted “Where is O-7?”.');
  await tab.says('There is no such thread.');
  assert.equal((await gateway.get(threadPath(THREAD, '/row'))).status, 404);
});

test('the list filters by tenant, agent and rating, and pages within a filter', async (t) => {
  const agents = { default: SCRIPTED.agent, sales: SCRIPTED.agent };
  const { gateway, alice, otherAlice } = await startTenantDesk(t, { config: { agents } });
  const names = Array.from({ length: 26 }, (_, index) => `Question ${index}`);
  await otherAlice.post('/agent/sales/ask', { threadId: 'sale', message: 'A sale' });
  for (const name of names.toReversed()) await complete(alice, name, name);
  await complete(otherAlice, 'poor', 'A poor answer');
  const messageId = (await otherAlice.messages('poor')).at(-1).id;
  await otherAlice.post(threadPath('poor', '/feedback'), { messageId, rating: 'negative' });
  const tab = await ConsoleTab.open(t, gateway, '?tenant=acme');
  const lists = (...these) => becomes(() => tab.threads.locator('.name').allTextContents(), these);
  const filter = async (name, text) => {
    await tab.page.getByRole('search').getByLabel(name).fill(text);
    await tab.page.keyboard.press('Enter');
  };
  await tab.signIn(OPERATOR_KEY);

  await lists(...names.slice(0, 25));
  await tab.page.locator('#threads').evaluate((list) => (list.scrollTop = 300));
  await tab.button('Older').press('Enter');
  await lists(names[25]);
  await tab.page.keyboard.press('Enter');
  await lists(...names.slice(0, 25));
  assert.equal(await tab.page.locator('#threads').evaluate((list) => list.scrollTop), 0);
  await tab.button('Older').click();
  await tab.page.getByText('Filters').click();
  await filter('Tenant', 'globex');
  await lists('A poor answer', 'A sale');
  await filter('Agent', 'sales');
  await lists('A sale');
  await filter('Agent', '');
  await tab.page.getByLabel('Rating').selectOption('negative');
  await lists('A poor answer');
  await tab.page.reload();
  await lists('A poor answer');
  assert.equal(new URL(tab.page.url()).search, '?tenant=globex&feedback=negative');
});

test("a stream's address stays text, and a hidden tab asks for nothing", async (t) => {
  const { gateway } = await startDesk(t);
  await append(gateway, `/a/${encodeURIComponent('50% ?x=1#ü')}`, { type: 'found' });
  const browser = await startBrowser(t);
  await browser.clock.install();
  const link = (path) => `#stream=${encodeURIComponent(path)}`;
  const tab = await ConsoleTab.open(t, gateway, link('/%2E%2E/../threads'), browser);
  await tab.says('A browser cannot ask for “..”.');
  await tab.page.goto(`${gateway.url}/console${link('a/50% ?x=1#ü')}`);
  await tab.says('found', tab.items('Events'));

  // Headless Chromium never hides a tab.
  const setHidden = (value) => tab.page.evaluate(`
    Object.defineProperty(document, 'hidden', { value: ${value}, configurable: true });
    document.dispatchEvent(new Event('visibilitychange'));`);
  await tab.page.evaluate(`{
    const send = fetch;
    window.asked = [];
    window.fetch = (path, options) => (asked.push(path), send(path, options));
  }`);
  await setHidden(true);
  await tab.page.evaluate('asked.length = 0');
  await browser.clock.runFor(60_000);
  // A round that had begun may still ask for its events.
  assert.doesNotMatch(await tab.page.evaluate('asked.join()'), /threads|processors/);
  await append(gateway, `/a/${encodeURIComponent('50% ?x=1#ü')}`, { type: 'later' });
  await setHidden(false);
  await tab.says('later', tab.items('Events'));
});

test('Retry asks a team and an upstream agent again', async (t) => {
  const agent = await new AgentMock().start(t);
  const team = await startTeam(t, {
    default: { sequence: ['desk'] },
    desk: {},
    outside: { upstream: { url: agent.url, retry: NO_RETRY } },
  });
  await team.gateway.accept('team', { type: 'message', content: 'Hi' });
  await team.model.fail(500);
  await team.gateway.accept('upstream', { type: 'message', content: 'Hey', agent: 'outside' });
  await agent.refuse(500);
  const tab = await ConsoleTab.open(t, team.gateway, '#thread=team');

  await tab.button('Retry').click();
  assert.equal((await team.answers('desk', 'Hello')).conversation.at(-1), 'user: Hi');
  await tab.says('Asked again for the last answer');
  await tab.shows('user Hi', 'assistant Hello');

  await tab.link('Hey', tab.threads).click();
  await tab.shows('user Hey');
  await tab.button('Retry').click();
  assert.deepEqual((await agent.answer('Yes?')).conversation, ['user: Hey']);
  await tab.says('Asked again for the last answer');
  await tab.shows('user Hey', 'assistant Yes?');
});
