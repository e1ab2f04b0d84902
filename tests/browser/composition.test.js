import assert from 'node:assert/strict';

import { cancel } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { startApp } from './support/app.js';

test('members show live and after a reload, ask for approval, and leave one answer', async (t) => {
  const compose = (desk) => ({ default: { sequence: ['desk', 'desk'] }, desk });
  const { model, tools, open } = await startApp(t, { compose });
  const tab = await open();
  await tab.say('Cancel O-7.');
  await model.answer('It can be cancelled.');
  const completion = (await model.next()).text('One moment');
  const working = ['user: Cancel O-7.', 'assistant: It can be cancelled.', 'assistant: One moment'];
  await tab.shows(...working);
  await tab.page.reload();
  await tab.shows(...working);

  completion.call(cancel('c1')).finish();
  await tab.approval.waitFor();
  await tab.page.reload();
  assert.equal(await tab.approval.getByLabel('orderId').inputValue(), 'O-7');
  await tab.approval.getByLabel('orderId').fill('O-8');
  await tab.button('Approve').click();
  await tools.answer('cancel', '{"ok":true}', 'O-8');
  await model.answer('Cancelled.');
  await tab.shows('user: Cancel O-7.', 'assistant: Cancelled.');
  await tab.idle();
});
