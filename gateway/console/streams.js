// The tree of paths, and one stream with its processors.
import {
  create, drawRecord, fill, isShown, keepAtEnd, page, read, readEvents, request,
} from './common.js';

/**
 * @typedef {{slug: string, position: number, lag: number, unsent: number, failures?: number,
 *   error?: string}} Processor
 */

const PAGE_LENGTH = 50;
const EVENTS_MAX = 500;

/** @type {(path: string) => string} */
const streamLink = (path) => `#stream=${encodeURIComponent(path)}`;

// The tree

function markCurrentPath() {
  for (const link of page.paths.querySelectorAll('a')) {
    link.ariaCurrent = String(link.hash === location.hash);
  }
}

/** One path. What is below it is read each time that it is expanded. */
class Branch {
  reading = new AbortController();
  /** @type {Map<string, Branch>} */
  children = new Map();
  /** @type {?string} */
  cursor = null;

  /** @param {string} path */
  constructor(path) {
    this.path = path;
    const name = decodeURIComponent(path.split('/').at(-1)) || '/';
    this.item = fill(create('path'), { name });
    this.item.querySelector('a').href = streamLink(path);
    this.list = this.item.querySelector('ul');
    this.toggle = this.item.querySelector('button');
    this.more = /** @type {HTMLElement} */ (this.item.querySelector('.more'));
    this.toggle.ariaLabel = `Below ${path}`;
    this.toggle.disabled = path !== '/';
    this.toggle.addEventListener('click', () => this.setExpanded(this.list.hidden));
    this.more.addEventListener('click', () => this.showMore());
  }

  /** @param {boolean} isExpanded */
  setExpanded(isExpanded) {
    this.reading.abort();
    this.children.clear();
    this.cursor = null;
    this.list.replaceChildren();
    delete this.list.dataset.empty;
    this.list.hidden = !isExpanded;
    this.more.hidden = true;
    this.toggle.ariaExpanded = String(isExpanded);
    if (isExpanded) this.showMore();
  }

  /** After a failure, More tries again. */
  async showMore() {
    this.reading.abort();
    const { signal } = (this.reading = new AbortController());
    const goal = this.children.size + PAGE_LENGTH;
    page.outcome.textContent = '';
    try {
      do await this.readPage(goal - this.children.size, signal);
      while (this.cursor && this.children.size < goal);
      this.list.dataset.empty = 'Nothing below.';
      this.more.hidden = !this.cursor;
    } catch (error) {
      if (signal.aborted) return;
      page.outcome.textContent = error.message;
      this.more.hidden = false;
    }
  }

  /** @type {(limit: number, signal: AbortSignal) => Promise<void>} */
  async readPage(limit, signal) {
    const query = `limit=${limit}&cursor=${encodeURIComponent(this.cursor ?? '')}`;
    const { paths, nextCursor } = await read(`/api/paths${this.path}?${query}`, { signal });
    signal.throwIfAborted();
    // A path comes with a slash after it if it has streams below, and both ways if it is one too.
    for (const entry of paths) {
      const path = entry.replace(/\/$/, '');
      if (!this.children.has(path)) {
        this.children.set(path, new Branch(path));
        this.list.append(this.children.get(path).item);
      }
      if (entry !== path) this.children.get(path).toggle.disabled = false;
    }
    this.cursor = nextCursor;
    markCurrentPath();
  }
}

const root = new Branch('/');
page.paths.append(root.item);

// One stream

/** @type {(processor: Processor) => HTMLElement} */
function drawProcessor({ slug, position, lag, unsent, failures, error }) {
  const count = failures === 1 ? 'once' : `${failures} times`;
  const problem = error ? `Failed ${count}: ${error}` : '';
  return fill(create('processor'), { slug, position, lag, unsent, error: problem });
}

/** @param {Processor[]} processors Left alone if nothing changed, so that text stays selected. */
function showProcessors(processors) {
  const items = processors.map(drawProcessor);
  if (!isShown(page.processors, items)) page.processors.replaceChildren(...items);
}

/** @param {import('./common.js').JournalRecord[]} events */
function showEvents(events) {
  const items = events.slice(-EVENTS_MAX).map((it) => drawRecord({ ...it, payload: it }));
  keepAtEnd(page.events, () => {
    page.events.append(...items);
    while (page.events.childElementCount > EVENTS_MAX) page.events.firstElementChild.remove();
  });
  if (events.at(-1)?.offset > EVENTS_MAX) page['events-cut'].textContent = `newest ${EVENTS_MAX}`;
}

function clearEvents() {
  page.events.replaceChildren();
  page['events-cut'].replaceChildren();
}

export class StreamView {
  /** The entry of the navigation that stands for every stream. */
  link = streamLink('/');
  closing = new AbortController();
  following = false;

  /** @param {string} path */
  constructor(path) {
    this.path = this.title = path;
    page.processors.replaceChildren();
    clearEvents();
    if (page.stream.hidden) root.setExpanded(true);
    markCurrentPath();
  }

  /** Reads the processors, and opens the stream if it is not open. */
  async refresh() {
    const options = { signal: this.closing.signal };
    const { streamPath, lastOffset, processors } =
      await read(`/api/processors${this.path}`, options);
    showProcessors(processors);
    if (this.following) return;
    const afterOffset = Math.max(0, lastOffset - EVENTS_MAX);
    this.follow(await request(`/api/streams${streamPath}?afterOffset=${afterOffset}`, options));
  }

  /**
   * Starts from nothing, because a thread's stream starts again once the thread is deleted.
   * @param {Response} response
   */
  async follow(response) {
    this.following = true;
    clearEvents();
    // The next refresh opens it again, or says why it cannot.
    await readEvents(response, showEvents).catch(() => {});
    this.following = false;
  }
}
