// LangGraph's default pause, in a page that was written for it and knows nothing of the gateway.
import assert from 'node:assert/strict';

import { call, result } from '../e2e/support/agui-events.js';
import { test } from '../e2e/support/test.js';
import { startUpstream } from '../e2e/support/upstream.js';
import { startBrowser } from './support/browser.js';
import { publish } from './support/site.js';
import { Tab } from './support/tab.js';

const pageFor = ({ url }) => `
  import { CopilotChat, CopilotKitProvider, useInterrupt } from '@copilotkit/react-core/v2';
  import { createRoot } from 'react-dom/client';

  function Chat() {
    useInterrupt({
      render: ({ event, resolve }) => (
        <button onClick={() => resolve('yes')}>Pay {JSON.parse(event.value).cents}</button>
      ),
    });
    return <CopilotChat threadId="t1" />;
  }

  createRoot(document.getElementById('root')).render(
    <CopilotKitProvider runtimeUrl="${url}"><Chat /></CopilotKitProvider>,
  );`;

test('its card comes back after a reload, and only the first tab answers it', async (t) => {
  const { agent, gateway } = await startUpstream(t);
  const [browser, url] = [await startBrowser(t), await publish(t, pageFor(gateway))];
  const first = await Tab.open(browser, url);
  await first.say('Pay.');
  const pause = { type: 'CUSTOM', name: 'on_interrupt', value: '{"cents": 500}' };
  await agent.play(call('c1', 'check'), result('c1', 'fine'), pause);
  await first.button('Pay 500').waitFor();

  await first.page.reload();
  const second = await Tab.open(browser, url);
  await second.button('Pay 500').waitFor();
  await first.button('Pay 500').click();
  const { body } = await agent.answer('Paid.');
  await first.shows('user: Pay.', 'assistant: Paid.');
  await second.button('Pay 500').click();

  await second.shows('user: Pay.', 'assistant: Paid.');
  assert.equal(body.forwardedProps.command.resume, 'yes');
  assert.equal(agent.requests.length, 2);
});
