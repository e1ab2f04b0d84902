import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';

import { eventually } from '../../e2e/support/wait.js';

/** Waits until `read` gives `expected`, and fails with the difference if it never does. */
export async function becomes(read, expected) {
  let actual;
  const matches = async () => isDeepStrictEqual((actual = await read()), expected);
  await eventually(JSON.stringify(expected), matches).catch((error) => {
    assert.deepEqual(actual, expected, `${error.message} Last seen: ${JSON.stringify(actual)}`);
    throw error;
  });
}

/** Runs in the page. */
function outlineOf(elements) {
  return elements.flatMap((element) => {
    if (element.matches('.tool-call')) {
      const parts = [...element.querySelectorAll('b, code, samp')];
      return `call: ${parts.map((part) => part.textContent).join(' ')}`;
    }
    const role = element.closest('.copilotKitAssistantMessage') ? 'assistant' : 'user';
    const text = element.innerText.trim();
    return text ? `${role}: ${text}` : [];
  });
}

/** One tab with a CopilotKit chat, as its user sees it. */
export class Tab {
  constructor(page) {
    this.page = page;
    this.input = page.getByTestId('copilot-chat-textarea');
    this.approval = page.getByRole('form', { name: 'Approval' });
    this.answer = page.getByTestId('copilot-assistant-message').last();
    this.offlineWarning = page.getByRole('alert').getByText('The gateway cannot be reached');
    this.threadList = page.getByRole('navigation', { name: 'Conversations' });
    this.eventPanel = page.getByRole('complementary', { name: 'Stored events' });
  }

  static async open(browser, url) {
    const tab = new Tab(await browser.newPage());
    await tab.page.goto(url);
    return tab;
  }

  get threadId() {
    return new URL(this.page.url()).searchParams.get('thread');
  }

  button(name) {
    return this.page.getByRole('button', { name, exact: true });
  }

  /** Waits until the conversation is exactly these lines. */
  shows(...lines) {
    const parts = '.copilotKitMessage [class~="cpk:prose"], .tool-call';
    return becomes(() => this.page.locator(parts).evaluateAll(outlineOf), lines);
  }

  /** Waits until the thread list is exactly these names. */
  lists(...names) {
    return becomes(() => this.threadList.getByRole('listitem').allTextContents(), names);
  }

  pins(...orderIds) {
    const pinned = this.page.getByRole('list', { name: 'Pinned orders' }).getByRole('listitem');
    return becomes(() => pinned.allTextContents(), orderIds);
  }

  idle() {
    return this.page.locator('[data-copilot-running="false"]').waitFor();
  }

  async say(text) {
    await this.input.fill(text);
    await this.button('Send message').click();
  }

  /** Presses a button in a thread's row, which shows its buttons under the pointer. */
  async onThread(name, action) {
    const row = this.threadList.getByRole('listitem').filter({ hasText: name });
    await row.hover();
    await row.getByRole('button', { name: action, exact: true }).click();
  }
}
