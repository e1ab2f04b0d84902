// The other two ways in which CopilotKit reaches a server.
import assert from 'node:assert/strict';

import { THREAD } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { APP, startAnswer, startApp, SUGGESTION } from './support/app.js';
import { startSite } from './support/site.js';
import { becomes, Tab } from './support/tab.js';

/** The answers to the page's fetch() calls, from now on. */
function watchResponses(browser) {
  const responses = [];
  browser.on('response', (response) => {
    if (response.request().resourceType() === 'fetch') responses.push(response);
  });
  return responses;
}

/** Runs, connects, stops, gets suggestions, and lists, renames, archives and deletes a thread. */
async function useEveryRoute(app, tab) {
  const stored = async () => {
    const { threads } = await app.gateway.read('/threads?includeArchived=true');
    return threads.map(({ name, archived }) => ({ name, archived }));
  };

  const completion = await startAnswer(app, tab);
  await tab.page.reload();
  await tab.shows('user: Hi', 'assistant: Hel');
  await tab.button('Stop').click();
  await completion.closed();
  await tab.button(SUGGESTION.title).waitFor();

  await tab.page.getByLabel('Show archived').check();
  await tab.onThread('Hi', 'Rename');
  await tab.page.getByRole('textbox', { name: 'Name' }).fill('Greeting');
  await tab.page.keyboard.press('Enter');
  await tab.onThread('Greeting', 'Archive');
  await becomes(stored, [{ name: 'Greeting', archived: true }]);

  tab.page.once('dialog', (dialog) => dialog.accept());
  await tab.onThread('Greeting', 'Delete');
  await tab.shows();
  await becomes(stored, []);
}

test('single-route mode does everything through POST /', async (t) => {
  const app = await startApp(t);
  const responses = watchResponses(app.browser);

  await useEveryRoute(app, await app.open(`thread=${THREAD}&single-route`));

  const exchanges = responses.map((r) => `${r.request().method()} ${r.url()} ${r.status()}`);
  assert.deepEqual(new Set(exchanges), new Set([`POST ${app.gateway.url}/ 200`]));
  const methods = new Set(responses.map((r) => r.request().postDataJSON().method));
  const expected = ['info', 'agent/run', 'agent/connect', 'agent/stop', 'resource/request'];
  assert.deepEqual(methods, new Set(expected));
});

test('a page on another origin does everything, and may send its cookies', async (t) => {
  const app = await startApp(t);
  const site = await startSite(t, APP);
  await app.browser.addCookies([{ name: 'session', value: 'abc', url: app.gateway.url }]);
  const responses = watchResponses(app.browser);
  const tab = await Tab.open(app.browser, `${site}/?port=${new URL(app.gateway.url).port}`);

  await useEveryRoute(app, tab);

  await tab.eventPanel.getByText('RUN_FINISHED').first().waitFor();
  const run = responses.find((response) => response.url().endsWith('/run'));
  assert.equal(run.url(), `${app.gateway.url}/agent/default/run`);
  assert.equal(await run.request().headerValue('cookie'), 'session=abc');
  assert.equal(await run.headerValue('access-control-allow-origin'), site);
});
