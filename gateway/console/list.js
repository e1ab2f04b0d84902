// The list of threads. Its filters are the query of the page's address.
import { read, Refusal } from './api.js';
import {
  create, DATE, fill, formatTime, page, requestRefresh, showItems, showStatus, threadLink,
} from './common.js';

/** @typedef {import('./common.js').Row} Row */

const PAGE_LENGTH = 25;
const CAN_HOVER = matchMedia('(hover: hover)');

/** The cursors that led to this page of the list. */
let trail = [];
/** @type {?string} */
let nextCursor = null;
/** @type {?Row[]} Null until this page has been read. */
let rows = null;
let reading = new AbortController();
let appliedSearch = '';
/** @type {?HTMLButtonElement} Paging disables its buttons, which drops their focus. */
let pressed = null;

/** @param {Iterable<[string, any]>} entries */
const onlyFilters = (entries) =>
  new URLSearchParams([...entries].filter(([name, value]) => value && page.filters[name]?.form));

/** @type {(row: Row) => HTMLElement} */
function drawRow(row) {
  const who = [row.agentId, row.owner, row.tenant, row.archived && 'archived'];
  const item = fill(create('row'), {
    name: row.name || row.id,
    who: who.filter(Boolean).join(' · '),
    updated: formatTime(DATE, row.updatedAt),
  });
  const link = item.querySelector('a');
  link.href = threadLink(row.id);
  link.ariaCurrent = String(link.hash === location.hash);
  showStatus(item.querySelector('.status'), row);
  return item;
}

/** A filtered page may be short or empty, so this reads on until it is full. */
async function readPage() {
  const query = onlyFilters(new URLSearchParams(location.search));
  query.set('includeArchived', 'true');
  const found = [];
  let cursor = trail.at(-1);
  do {
    if (cursor) query.set('cursor', cursor);
    query.set('limit', String(PAGE_LENGTH - found.length));
    const answer = await read(`/threads?${query}`, { signal: reading.signal });
    found.push(...answer.threads);
    cursor = answer.nextCursor;
  } while (cursor && found.length < PAGE_LENGTH);
  return { found, cursor, empty: 'No threads.' };
}

export async function refreshList() {
  const { found, cursor, empty } = await readPage().catch((error) => {
    if (!(error instanceof Refusal) || error.status !== 400) throw error;
    return { found: [], cursor: null, empty: error.message };
  });
  // Under the pointer the rows keep their order.
  if (rows?.length && CAN_HOVER.matches && page.threads.querySelector('li:hover')) {
    rows = rows.map((row) => found.find(({ id }) => id === row.id) ?? row);
  } else {
    rows = found;
    nextCursor = cursor;
  }
  page.older.disabled = !nextCursor;
  page.newer.disabled = trail.length === 0;
  if (pressed && [pressed, document.body].includes(document.activeElement)) {
    [pressed, page.newer, page.older].find(({ disabled }) => !disabled)?.focus();
  }
  pressed = null;
  page.threads.dataset.empty = empty;
  const focused = page.threads.querySelector(':focus')?.hash;
  showItems(page.threads, rows.map(drawRow));
  const links = [...page.threads.querySelectorAll('a')];
  links.find(({ hash }) => hash === focused)?.focus({ preventScroll: true });
}

/** @param {string[]} cursors */
function turnPage(cursors) {
  reading.abort();
  reading = new AbortController();
  trail = cursors;
  pressed = [page.newer, page.older].find((button) => button === document.activeElement);
  rows = null;
  page.older.disabled = page.newer.disabled = true;
  page.threads.dataset.empty = 'Loading…';
  page.threads.replaceChildren();
  requestRefresh();
}

function showFilters() {
  appliedSearch = location.search;
  const query = onlyFilters(new URLSearchParams(appliedSearch));
  for (const field of page.filters.querySelectorAll('[name]')) {
    field.value = query.get(field.name) ?? '';
  }
  query.delete('q');
  page['filter-count'].textContent = query.size || '';
  turnPage([]);
}

/** @param {Event} event */
function applyFilters(event) {
  event.preventDefault();
  const address = new URL(location.href);
  address.search = String(onlyFilters(new FormData(page.filters)));
  if (address.search === appliedSearch) return;
  history.pushState(null, '', address);
  showFilters();
}

for (const type of ['submit', 'change']) page.filters.addEventListener(type, applyFilters);
page.older.addEventListener('click', () => turnPage([...trail, nextCursor]));
page.newer.addEventListener('click', () => turnPage(trail.slice(0, -1)));
addEventListener('popstate', () => location.search === appliedSearch || showFilters());
showFilters();
