// kill -9 under an open page, which is never reloaded after that.
import assert from 'node:assert/strict';

import { test } from '../e2e/support/test.js';
import { chat, finishCancelling, reachApproval, startAnswer, startApp } from './support/app.js';

async function killAndRestart({ gateway, startNode }, tab) {
  const warning = tab.page.getByRole('alert').getByText('The gateway cannot be reached');
  await gateway.kill();
  await warning.waitFor();
  await startNode();
  await warning.waitFor({ state: 'detached' });
}

for (const [stream, reloadsFirst] of [['run', false], ['connect', true]]) {
  test(`a page whose ${stream} is cut in mid-answer rejoins by itself`, async (t) => {
    const app = await startApp(t);
    const tab = await app.open();
    await startAnswer(app, tab);
    if (reloadsFirst) await tab.page.reload();
    await tab.shows('user: Hi', 'assistant: Hel');

    await killAndRestart(app, tab);

    const retry = await app.model.next();
    retry.text('Good');
    await tab.shows('user: Hi', 'assistant: Good');
    retry.text(' day').finish();
    await tab.shows('user: Hi', 'assistant: Good day');
    const { conversation } = await chat(app, tab, 'Thanks', 'Welcome');
    assert.deepEqual(conversation, ['user: Hi', 'assistant: Good day', 'user: Thanks']);
  });
}

test('an approval that was open during a restart can be given', async (t) => {
  const app = await startApp(t);
  const tab = await app.open();
  await reachApproval(app, tab);

  await killAndRestart(app, tab);

  await tab.button('Approve').click();
  await tab.shows(...(await finishCancelling(app)));
});
