// A browser has six connections to a host for all of its tabs, so one page can stand for many.
import assert from 'node:assert/strict';

import { startDesk, THREAD } from '../e2e/support/desk.js';
import { ask } from '../e2e/support/scripted.js';
import { test } from '../e2e/support/test.js';
import { startBrowser, takeSeats } from './support/browser.js';
import { publish } from './support/site.js';
import { becomes } from './support/tab.js';

const PAGE = `
  import { createEventsClient } from 'agui-gateway-sdk/streams';
  import { retryPolicy } from '../sdk/dist/http/retry.js';
  import { Follower } from '../sdk/dist/thread/follower.js';

  const url = new URLSearchParams(location.search).get('gateway');
  window.client = createEventsClient({ url });
  window.heard = [];
  window.read = async (path) => {
    for await (const { type } of client.stream({ path })) heard.push(type);
  };
  window.follower = new Follower('${THREAD}', {
    policy: retryPolicy(),
    resource: (path, signal) => fetch(url + path, { signal }),
    onEvent: ({ type }) => heard.push(type),
    onChange() {},
  });`;

async function startPage(t) {
  const [browser, site] = [await startBrowser(t), await publish(t, PAGE)];
  const desk = await startDesk(t, { config: { cors: { origins: [site] } } });
  const page = await browser.newPage();
  await page.goto(`${site}/?gateway=${desk.gateway.url}`);
  const heard = (type) => () => page.evaluate((wanted) => {
    return globalThis.heard.filter((each) => each === wanted).length;
  }, type);
  return { ...desk, browser, page, heard };
}

test('seven readers of streams leave room for an append, and each gets it once', async (t) => {
  const { page, heard } = await startPage(t);
  const append = (type) => page.evaluate((event) => {
    void globalThis.client.append({ path: '/orders', event });
  }, { type });
  await append('placed');
  await page.evaluate(() => {
    for (let count = 0; count < 7; count++) void globalThis.read('/orders');
  });
  await becomes(heard('placed'), 7);

  await append('paid');

  await becomes(heard('paid'), 7);
  assert.equal(await heard('placed')(), 7);
});

test('a follower without a seat gets an event that takes longer than its turn', async (t) => {
  const { browser, page, heard, gateway, model } = await startPage(t);
  await Promise.all([ask(gateway, THREAD, 'x'.repeat(200_000)), model.answer('Long.')]);
  const network = await browser.newCDPSession(page);
  const slow = { offline: false, latency: 0, downloadThroughput: 100_000, uploadThroughput: -1 };
  await network.send('Network.emulateNetworkConditions', slow);
  await takeSeats(page);

  await page.evaluate(() => globalThis.follower.start());

  await becomes(heard('MESSAGES_SNAPSHOT'), 1);
});
