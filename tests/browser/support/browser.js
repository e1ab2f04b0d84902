import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

import { chromium } from 'playwright-core';

import { DEADLINE_MS } from '../../e2e/support/wait.js';

function findChromium() {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium'));
  const path = process.env.CHROMIUM ?? candidates.find(existsSync);
  assert.ok(path, 'Install chromium, or set CHROMIUM to its path.');
  return path;
}

/** A fresh profile. The test fails if a page throws, or asks for anything beyond loopback. */
export async function startBrowser(t, device = { viewport: { width: 1360, height: 800 } }) {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ['--disable-gpu', '--disable-quic', '--no-proxy-server'],
  });
  t.defer(() => browser.close());

  const context = await browser.newContext(device);
  context.setDefaultTimeout(DEADLINE_MS);

  const faults = [];
  context.on('weberror', (error) => faults.push(error.error().stack));
  context.on('request', (request) => {
    const { hostname } = new URL(request.url());
    if (hostname !== '127.0.0.1') faults.push(`The page asked for ${request.url()}`);
  });
  t.defer(() => assert.deepEqual(faults, []));

  const logged = [];
  context.on('console', (message) => logged.push(`console: ${message.text()}`));
  t.onFailure(() => logged.join('\n'));
  return context;
}

/** Stands for four other tabs, whose streams have all of the SDK's seats. */
export function takeSeats(page) {
  return page.evaluate(() => {
    const { locks } = globalThis.navigator;
    const forEver = () => new Promise(() => {});
    for (const seat of [1, 2, 3, 4]) void locks.request(`agui-gateway.stream.${seat}`, forEver);
  });
}
