// One stream: its processors, and a page of its events.
import { encodeStreamPath, parseExactly, read, readText } from './api.js';
import { drawRecord, keepAtEnd, page, streamLink } from './common.js';
import { markCurrentPath, root } from './paths.js';
import { showProcessors } from './processors.js';

const PAGE_LENGTH = 500;

export class StreamView {
  closing = new AbortController();
  options = { signal: this.closing.signal };
  /** The entry of the navigation that stands for every stream. */
  link = streamLink('/');
  /** @type {?import('./api.js').JournalRecord} */
  lastShown = null;

  /**
   * @param {string} path
   * @param {number} from The page's first offset, or 0 to follow the newest events.
   */
  constructor(path, from) {
    this.path = this.title = path;
    this.from = from;
    this.panel = page.stream;
    page.processors.replaceChildren();
    page.events.replaceChildren();
    page.processors.dataset.empty = page.events.dataset.empty = 'Loading…';
    page['events-range'].replaceChildren();
    if (page.stream.hidden) root.setExpanded(true);
    markCurrentPath();
  }

  async refresh() {
    const { streamPath, lastOffset, processors } =
      await read(`/api/processors${encodeStreamPath(this.path)}`, this.options);
    showProcessors(processors);
    page.processors.dataset.empty = 'No processors.';
    const first = this.from || Math.max(1, lastOffset - PAGE_LENGTH + 1);
    const last = Math.min(lastOffset, first + PAGE_LENGTH - 1);
    this.showPaging(first, last, lastOffset);

    // The last event is read again: if it has changed, the stream was deleted and begun anew.
    const { lastShown } = this;
    const start = Math.max(first, lastShown?.offset ?? 0);
    const query = `afterOffset=${start - 1}&beforeOffset=${last + 1}`;
    const text = start > last ? '' : await readText(`/api/streams${streamPath}?${query}`,
      this.options);
    const events = text.split('\n').filter((line) => line.startsWith('data:'))
      .map((line) => parseExactly(line.slice('data:'.length)));
    if (lastShown && events.shift()?.createdAt !== lastShown.createdAt) {
      this.lastShown = null;
      page.events.replaceChildren();
      return this.refresh();
    }
    this.lastShown = events.at(-1) ?? lastShown;
    page.events.dataset.empty = 'No events.';
    const add = () => {
      page.events.append(...events.map((event) => drawRecord({ ...event, payload: event })));
      while (page.events.childElementCount > PAGE_LENGTH) page.events.firstElementChild.remove();
    };
    return this.from ? add() : keepAtEnd(page.events, add);
  }

  /** @type {(first: number, last: number, lastOffset: number) => void} */
  showPaging(first, last, lastOffset) {
    page['events-range'].textContent = first > last ? '' : `${first}–${last} of ${lastOffset}`;
    const offer = (name, isOffered, from) => {
      const button = page[`${name}-events`];
      button.disabled = !isOffered;
      button.onclick = () => (location.hash = streamLink(this.path) + (from && `&from=${from}`));
    };
    offer('first', first > 1, 1);
    offer('earlier', first > 1, Math.max(1, first - PAGE_LENGTH));
    offer('later', last < lastOffset, last + 1);
    offer('newest', this.from > 0, '');
  }
}
