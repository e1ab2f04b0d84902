// The operator's console: signing in, which view is shown, and when it is read again.
import { KEY_ITEM, read } from './api.js';
import { fill, page } from './common.js';
import { focusNextApproval, refreshInbox, showInboxOf } from './inbox.js';
import { refreshList } from './list.js';
import { OverviewView } from './overview.js';
import { StreamView } from './streams.js';
import { ThreadView } from './thread.js';
import { UsersView } from './users.js';

/**
 * @typedef {{title: string, link?: string, panel?: HTMLElement, closing?: AbortController,
 *   refreshMs?: number, refresh?: () => Promise<void>}} View
 */

const REFRESH_MS = 2000;

/** @type {View} */
let view;

/** @param {number} status That of a request which the key did not pass. */
function askForKey(status) {
  const hadKey = Boolean(sessionStorage.getItem(KEY_ITEM));
  const refusal = status === 403 ? "That is not an operator's key." : 'The key was not accepted.';
  page.problem.textContent = hadKey ? refusal : '';
  sessionStorage.removeItem(KEY_ITEM);
  page.workspace.hidden = page['sign-out'].hidden = true;
  page['sign-in'].hidden = false;
  page.key.focus();
}

/** Reads one part of the page, one read at a time, so that no old answer overwrites a newer. */
class Poller {
  isReading = false;
  isStale = false;
  problem = '';

  /**
   * @param {() => Promise<void>} work
   * @param {() => number | undefined} pauseMs
   */
  constructor(work, pauseMs = () => REFRESH_MS) {
    this.work = work;
    this.pauseMs = pauseMs;
  }

  async refresh() {
    this.isStale = true;
    if (this.isReading) return;
    this.isReading = true;
    clearTimeout(this.timer);
    while (this.isStale && page['sign-in'].hidden && !document.hidden) {
      this.isStale = false;
      try {
        await checkOperator();
        await this.work();
        this.report('');
      } catch (error) {
        const isShutOut = error.status === 401 || (error.code === 'forbidden' && !isOperator);
        if (isShutOut && page['sign-in'].hidden) askForKey(error.status);
        else if (error.name !== 'AbortError') this.report(error.message);
      }
    }
    this.isReading = false;
    this.timer = setTimeout(() => this.refresh(), this.pauseMs() ?? REFRESH_MS);
  }

  /** @param {string} problem */
  report(problem) {
    this.problem = problem;
    if (!page['sign-in'].hidden) return;
    fill(document.body, { trouble: pollers.find((poller) => poller.problem)?.problem });
  }
}

let isOperator = false;

/** A user's token may list threads too, so this asks for something that only operators get. */
async function checkOperator() {
  if (isOperator) return;
  await read('/api/paths/?limit=1');
  isOperator = true;
  page.workspace.hidden = false;
}

const pollers = [
  new Poller(refreshList),
  new Poller(refreshInbox),
  new Poller(async () => view.refresh?.(), () => view.refreshMs),
];

const refresh = () => pollers.forEach((poller) => poller.refresh());

/** @type {(place: Record<string, string>) => View} */
function makeView({ thread, stream, from, by, view: name }) {
  if (stream) return new StreamView(stream, Math.max(0, Number.parseInt(from) || 0));
  if (thread) return new ThreadView(thread);
  if (name === 'overview') return new OverviewView(by === 'day');
  return name === 'users' ? new UsersView() : { title: 'Approvals', link: '' };
}

function navigate() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  view?.closing?.abort();
  for (const part of ['status', 'outcome', 'actions']) page[part].replaceChildren();
  view = makeView(place);
  page.heading.textContent = view.title;
  for (const name of ['thread', 'stream', 'overview', 'users']) {
    page[name].hidden = page[name] !== view.panel;
  }
  page.clear.hidden = Boolean(view.panel);
  page.inbox.hidden = Boolean(view.panel) && view.panel !== page.thread;
  showInboxOf(view.panel === page.thread ? place.thread : null);
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = String(link.hash === (view.link ?? location.hash));
  }
  page.heading.scrollIntoView({ block: 'nearest' });
  refresh();
}

function goToApproval() {
  if (!page.inbox.checkVisibility()) {
    history.pushState(null, '', '#');
    navigate();
  }
  focusNextApproval();
}

/** @param {string} key Reloading leaves nothing on the page that the last key gave access to. */
function restartWith(key) {
  sessionStorage.setItem(KEY_ITEM, key);
  location.reload();
}

page['sign-in'].addEventListener('submit', (event) => {
  event.preventDefault();
  restartWith(page.key.value.trim());
});
page['sign-out'].addEventListener('click', () => restartWith(''));
page['sign-out'].hidden = !sessionStorage.getItem(KEY_ITEM);
page.skip.addEventListener('click', goToApproval);
addEventListener('keydown', ({ key, target, ctrlKey, metaKey, altKey }) => {
  const isTyping = /** @type {Element} */ (target).matches('input, textarea, select');
  if (key === 'a' && !isTyping && !ctrlKey && !metaKey && !altKey) goToApproval();
});
addEventListener('hashchange', navigate);
addEventListener('stale', refresh);
addEventListener('online', refresh);
document.addEventListener('visibilitychange', refresh);
navigate();
