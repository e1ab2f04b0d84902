// The open interrupts. A card is added last and stays in its place once it is closed, so that a
// click never lands on another card than the one it was meant for.
import { readAll } from './api.js';
import { Approval } from './approval.js';
import { page } from './common.js';

/** @type {Map<string, Approval>} Those that the gateway listed last. */
const listed = new Map();
/** @type {Set<Approval>} */
const shown = new Set();
/** @type {?string} */
let onlyThreadId = null;

/** @param {Approval} approval */
function place({ card, threadId }) {
  card.hidden = onlyThreadId !== null && threadId !== onlyThreadId;
}

function showCounts() {
  page['inbox-count'].textContent = listed.size || '';
  page.clear.disabled = ![...shown].some(({ state }) => state === 'closed');
}

function clearClosed() {
  for (const approval of shown) {
    if (approval.state === 'closed' && shown.delete(approval)) approval.card.remove();
  }
  showCounts();
}

/** @param {?string} threadId Above a thread, the inbox has only that thread's cards. */
export function showInboxOf(threadId) {
  onlyThreadId = threadId;
  clearClosed();
  shown.forEach(place);
}

export async function refreshInbox() {
  const askedAt = performance.now();
  const open = new Map();
  for (const row of (await readAll('/threads', 'threads', { status: 'waiting' })).reverse()) {
    for (const interrupt of row.interrupts ?? []) {
      open.set(JSON.stringify([row.id, interrupt]), { row, interrupt });
    }
  }
  for (const [key, approval] of listed) {
    // An upstream agent may raise an interrupt again under the same id.
    const isOver = !open.has(key) || approval.answeredAt < askedAt;
    if (isOver && approval.state !== 'pending' && listed.delete(key)) approval.close();
  }
  for (const [key, { row, interrupt }] of open) {
    if (listed.has(key)) continue;
    const approval = Approval.of(row, interrupt);
    await approval.load();
    listed.set(key, approval);
    shown.add(approval);
    place(approval);
    page.inbox.append(approval.card);
  }
  page.inbox.dataset.empty = 'Nothing is waiting for approval.';
  showCounts();
}

/** The focus goes to the card and not to a button, so that a stray Enter approves nothing. */
export function focusNextApproval() {
  const cards = [...page.inbox.children].filter((card) => !card.hidden);
  const next = cards.findIndex((card) => card.contains(document.activeElement)) + 1;
  const inTurn = [...cards.slice(next), ...cards.slice(0, next)];
  (inTurn.find((card) => card.dataset.state !== 'closed') ?? page.heading).focus();
}

page.clear.addEventListener('click', clearClosed);
