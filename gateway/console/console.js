// The operator's console: the threads, the inbox, and which view is shown.
import {
  create, drawRecord, fill, formatTime, isShown, keepAtEnd, KEY_ITEM, page, read, readEvents,
  request,
} from './common.js';
import { StreamView } from './streams.js';

/**
 * @typedef {{id: string, reason: string, message?: string, toolCallId?: string,
 *   subagentRunId?: string, responseSchema?: {properties?: object},
 *   metadata?: {deadline?: string}}} Interrupt
 * @typedef {{status: string, code?: string, message?: string}} Ending
 * @typedef {{id: string, agentId: string, name: ?string, archived: boolean, updatedAt: string,
 *   status: string, lastTurn?: Ending, owner?: string, interrupts?: Interrupt[]}} Row
 * @typedef {{id: string, function: {name: string, arguments: string}}} ToolCall
 * @typedef {{id: string, role: string, content?: any, toolCalls?: ToolCall[],
 *   metadata?: Record<string, any>}} Message
 */

const REFRESH_MS = 2000;
const PAGE_LENGTH = 25;
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

/** The cursors that led to this page of the list, and the one that leads on. */
const paging = { trail: [], next: null };
/** @type {?(ThreadView | StreamView)} */
let view = null;

// The API

/** @type {(id: string, rest?: string) => string} */
const threadPath = (id, rest = '') => `/threads/${encodeURIComponent(id)}${rest}`;

/** @type {(query: object, cursor?: string) => Promise<{threads: Row[], nextCursor: ?string}>} */
const readThreads = (query, cursor) =>
  read(`/threads?${new URLSearchParams(cursor ? { ...query, cursor } : query)}`);

/** @type {(cursor?: string) => Promise<Row[]>} */
async function readWaitingThreads(cursor) {
  const { threads, nextCursor } = await readThreads({ status: 'waiting' }, cursor);
  return nextCursor ? threads.concat(await readWaitingThreads(nextCursor)) : threads;
}

// Drawing

/** @type {(id: string) => string} */
const threadLink = (id) => `#thread=${encodeURIComponent(id)}`;

/**
 * An idle thread shows how its last turn ended, unless that was completed.
 * @type {(badge: HTMLElement, thread: Pick<Row, 'status' | 'lastTurn'>) => void}
 */
function showStatus(badge, { status, lastTurn }) {
  const isWhole = status !== 'idle' || !lastTurn || lastTurn.status === 'completed';
  badge.textContent = badge.dataset.status = isWhole ? status : lastTurn.status;
  badge.title = isWhole ? '' : lastTurn.message;
}

/** Marks the current link, and leaves above a thread only its own approvals. */
function showPlace() {
  const current = view?.link ?? '';
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = String(link.hash === current);
  }
  for (const card of page.inbox.children) {
    card.hidden = view !== null && card.querySelector('.thread').hash !== current;
  }
}

// The list of threads

/** @type {(row: Row) => HTMLElement} */
function drawRow(row) {
  const item = fill(create('row'), {
    name: row.name || row.id,
    who: [row.agentId, row.owner, row.archived && 'archived'].filter(Boolean).join(' · '),
    updated: formatTime(DATE, row.updatedAt),
  });
  item.querySelector('a').href = threadLink(row.id);
  showStatus(item.querySelector('.status'), row);
  return item;
}

async function refreshThreads() {
  const query = { limit: PAGE_LENGTH, includeArchived: true };
  const { threads, nextCursor } = await readThreads(query, paging.trail.at(-1));
  paging.next = nextCursor;
  page.older.disabled = !nextCursor;
  page.newer.disabled = paging.trail.length === 0;
  page.workspace.hidden = !page['sign-in'].hidden;

  const items = threads.map(drawRow);
  if (isShown(page.threads, items)) return;
  const focused = page.threads.querySelector(':focus')?.hash;
  page.threads.replaceChildren(...items);
  [...page.threads.querySelectorAll('a')].find(({ hash }) => hash === focused)?.focus();
  showPlace();
}

/** @param {string[]} trail */
function turnPage(trail) {
  paging.trail = trail;
  page.older.disabled = page.newer.disabled = true;
  refresh();
}

// The inbox

/**
 * An upstream agent may also ask for things that a yes does not answer.
 * @type {(interrupt: Interrupt) => boolean}
 */
const isApproval = ({ reason, responseSchema }) =>
  responseSchema ? Boolean(responseSchema.properties?.approved) : reason === 'tool_call';

/** @type {(row: Row, interrupt: Interrupt, approved: boolean) => Promise<void>} */
async function answer(row, interrupt, approved) {
  const reply = isApproval(interrupt)
    ? { status: 'resolved', payload: { approved } }
    : { status: 'cancelled' };
  const body = JSON.stringify({ type: 'resume', interruptId: interrupt.id, ...reply });
  page.outcome.textContent = await read(threadPath(row.id, '/signals'), { method: 'POST', body })
    .then(() => (approved ? 'Approved.' : 'Denied.'))
    .catch((error) => `Not confirmed: ${error.message}`);
  page.heading.focus({ preventScroll: true });
  refresh();
}

/** @type {(row: Row, interrupt: Interrupt) => HTMLElement} */
function drawApproval(row, interrupt) {
  const card = fill(create('approval'), {
    question: interrupt.message ?? interrupt.reason,
    thread: row.name || row.id,
    owner: row.owner ?? 'none',
    deadline: formatTime(DATE, interrupt.metadata?.deadline ?? 'none'),
  });
  card.querySelector('.thread').href = threadLink(row.id);
  if (interrupt.subagentRunId?.startsWith('subagent:')) {
    card.querySelector('.member').href = threadLink(interrupt.subagentRunId);
    card.querySelector('div[hidden]').hidden = false;
  }
  card.querySelector('.approve').hidden = !isApproval(interrupt);
  for (const button of card.querySelectorAll('button')) {
    button.addEventListener('click', ({ detail: clickCount }) => {
      // The second half of a double click would land on the card that took this one's place.
      if (clickCount <= 1) answer(row, interrupt, button.matches('.approve'));
    });
  }
  return card;
}

/**
 * Approve stays disabled until the call has been read. Its arguments are shown as they are,
 * since parsing them could round a number.
 * @type {(card: HTMLElement, row: Row, interrupt: Interrupt) => Promise<void>}
 */
async function showCall(card, row, { toolCallId }) {
  const { messages = [] } = toolCallId ? await read(threadPath(row.id, '/messages')) : {};
  const calls = messages.flatMap((message) => message.toolCalls ?? []);
  const call = calls.findLast(({ id }) => id === toolCallId)?.function;
  if (call) fill(card, { tool: call.name, arguments: call.arguments });
  card.querySelector('.approve').disabled = false;
}

/** @type {Map<string, {card: HTMLElement, row: Row, interrupt: Interrupt}>} */
const approvals = new Map();

/** New cards go last and the others are left alone, so that none moves while it is being read. */
async function refreshInbox() {
  const open = new Map();
  for (const row of (await readWaitingThreads()).reverse()) {
    for (const interrupt of row.interrupts ?? []) {
      open.set(JSON.stringify([row.id, interrupt]), { row, interrupt });
    }
  }
  for (const [key, { card }] of approvals) {
    if (!open.has(key) && approvals.delete(key)) card.remove();
  }
  for (const [key, { row, interrupt }] of open) {
    if (approvals.has(key)) continue;
    const card = page.inbox.appendChild(drawApproval(row, interrupt));
    approvals.set(key, { card, row, interrupt });
  }
  page['inbox-count'].textContent = approvals.size || '';
  showPlace();

  for (const { card, row, interrupt } of approvals.values()) {
    if (!card.querySelector('.approve').disabled) continue;
    // One thread that cannot be read must not hold up the others.
    await showCall(card, row, interrupt).catch(({ message }) => {
      fill(card, { tool: 'The call cannot be read:', arguments: message });
    });
  }
}

// One thread

/** @type {(content: Message['content']) => string} */
function textOf(content = '') {
  if (Array.isArray(content)) return content.map((it) => it.text ?? `[${it.type}]`).join('\n');
  return typeof content === 'string' ? content : JSON.stringify(content);
}

class ThreadView {
  closing = new AbortController();
  following = false;
  offset = 0;
  /** @type {Map<string, HTMLElement>} */
  messages = new Map();
  /** @type {Map<string, HTMLElement>} */
  calls = new Map();

  /** @param {string} id */
  constructor(id) {
    this.id = this.title = id;
    this.link = threadLink(id);
  }

  /** Opens the stream if it is not open, and reads what the stream does not carry. */
  async refresh() {
    const options = { signal: this.closing.signal };
    if (!this.following) this.follow(await request(threadPath(this.id, '/events'), options));
    showStatus(page.status, await read(threadPath(this.id), options));
    const path = threadPath(this.id, `/journal?afterOffset=${this.offset}`);
    const { records } = await read(path, options);
    if (records.length === 0) return;
    this.offset = records.at(-1).offset;
    keepAtEnd(page.journal, () => page.journal.append(...records.map(drawRecord)));
    refresh();
  }

  /**
   * Starts from nothing, because a stream also breaks when its thread is deleted.
   * @param {Response} response
   */
  async follow(response) {
    this.following = true;
    this.offset = 0;
    page.journal.replaceChildren();
    this.replaceMessages([]);
    await readEvents(response, (events) => {
      keepAtEnd(page.messages, () => events.forEach((event) => this.apply(event)));
      if (events.some(({ type }) => /^RUN_|_RESULT$/.test(type))) refresh();
    }).catch(() => {}); // The next refresh opens it again, or says why it cannot.
    this.following = false;
  }

  /** @param {Record<string, any>} event An AG-UI event. */
  apply({ type, messageId: id, toolCallId, ...event }) {
    if (type === 'MESSAGES_SNAPSHOT') {
      this.replaceMessages(event.messages);
    } else if (type.endsWith('_MESSAGE_START')) {
      this.addMessage({ id, role: event.role ?? 'assistant' });
    } else if (type.endsWith('_MESSAGE_CONTENT')) {
      this.messages.get(id)?.querySelector('.content').append(event.delta);
    } else if (type === 'TEXT_MESSAGE_END') {
      this.markCut(id, event.metadata);
    } else if (type === 'TOOL_CALL_START') {
      const toolCalls = [{ id: toolCallId, function: { name: event.toolCallName, arguments: '' } }];
      this.addMessage({ id: event.parentMessageId ?? toolCallId, role: 'assistant', toolCalls });
    } else if (type === 'TOOL_CALL_ARGS') {
      this.calls.get(toolCallId)?.querySelector('.arguments').append(event.delta);
    } else if (type === 'TOOL_CALL_RESULT') {
      this.addMessage({ id, role: 'tool', content: event.content });
    } else if (type === 'CUSTOM' && event.value?.code === 'snapshot_cut') {
      page.outcome.textContent = 'This thread is large, so only its newest messages are shown.';
    }
  }

  /** @param {Message[]} messages */
  replaceMessages(messages) {
    this.messages.clear();
    this.calls.clear();
    page.messages.replaceChildren();
    for (const message of messages) this.addMessage(message);
  }

  /** @type {(id: string, metadata: Message['metadata']) => void} */
  markCut(id, metadata) {
    const cut = metadata?.['agui-gateway.cut'];
    const item = this.messages.get(id);
    if (cut && item) fill(item, { cut: `Cut short. ${cut.message}` });
  }

  /** @param {Message} message A known one only gains its new calls. */
  addMessage({ id, role, content, metadata, toolCalls = [] }) {
    if (!this.messages.has(id)) {
      const item = fill(create('message'), { role, content: textOf(content) });
      item.dataset.role = role;
      this.messages.set(id, page.messages.appendChild(item));
      this.markCut(id, metadata);
    }
    for (const { id: callId, function: call } of toolCalls) {
      if (this.messages.get(id).contains(this.calls.get(callId) ?? null)) continue;
      const element = fill(create('call'), { tool: call.name, arguments: call.arguments });
      this.calls.set(callId, this.messages.get(id).appendChild(element));
    }
  }
}

// The page

let refreshing = false;
let stale = false;

/** One refresh runs at a time, so that an old answer never overwrites a newer one. */
async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale && page['sign-in'].hidden) {
    stale = false;
    const shown = view;
    const results = await Promise.allSettled([refreshThreads(), refreshInbox(), shown?.refresh()]);
    const failure = results.find(({ reason }) => reason)?.reason;
    if (shown === view) page.problem.textContent = failure?.message ?? '';
  }
  refreshing = false;
}

function navigate() {
  const { thread, stream } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  view?.closing.abort();
  if (stream) view = new StreamView(stream);
  else view = thread ? new ThreadView(thread) : null;
  page.heading.textContent = view?.title ?? 'Approvals';
  page.thread.hidden = !(view instanceof ThreadView);
  page.stream.hidden = !stream;
  page.inbox.hidden = Boolean(stream);
  for (const part of ['status', 'outcome', 'messages', 'journal']) page[part].replaceChildren();
  showPlace();
  refresh();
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
page.older.addEventListener('click', () => turnPage([...paging.trail, paging.next]));
page.newer.addEventListener('click', () => turnPage(paging.trail.slice(0, -1)));
addEventListener('hashchange', navigate);
setInterval(refresh, REFRESH_MS);
navigate();
