// What the console's views share. Markup comes only from the page's templates, and whatever the
// gateway sends goes into them as text.
import { isRefused } from './api.js';

/**
 * @typedef {{id: string, reason: string, message?: string, toolCallId?: string,
 *   subagentRunId?: string, responseSchema?: Record<string, any>,
 *   metadata?: Record<string, any>}} Interrupt
 * @typedef {{status: string, code?: string, message?: string}} Ending
 * @typedef {{id: string, agentId: string, name: ?string, archived: boolean, createdAt: string,
 *   updatedAt: string, status: string, lastTurn?: Ending, owner?: string, tenant?: string,
 *   parentId?: string, interrupts?: Interrupt[]}} Row
 * @typedef {{id: string, function: {name: string, arguments: string}}} ToolCall
 * @typedef {{id: string, role: string, content?: any, toolCalls?: ToolCall[],
 *   metadata?: Record<string, any>}} Message
 */

export const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });
export const MOMENT =
  new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const MONEY = new Intl.NumberFormat(undefined, { maximumFractionDigits: 6 });

/** @type {Record<string, any>} The page's elements by id. */
export const page =
  Object.fromEntries([...document.querySelectorAll('[id]')].map((it) => [it.id, it]));

/** Has the page read the gateway again, without waiting for its next round. */
export const requestRefresh = () => dispatchEvent(new Event('stale'));

/** @type {(id: string) => string} */
export const threadLink = (id) => `#thread=${encodeURIComponent(id)}`;

/** @type {(path: string) => string} */
export const streamLink = (path) => `#stream=${encodeURIComponent(path)}`;

/** @type {(template: string) => HTMLElement} */
export const create = (template) =>
  page[`${template}-template`].content.children[0].cloneNode(true);

/** @type {(format: Intl.DateTimeFormat, time: string) => string} */
export const formatTime = (format, time) =>
  Date.parse(time) ? format.format(new Date(time)) : time;

/** @type {(amount: number) => string} */
export const formatCost = (amount) => MONEY.format(amount);

/** @type {(content: Message['content']) => string} */
export function textOf(content = '') {
  if (Array.isArray(content)) return content.map((it) => it.text ?? `[${it.type}]`).join('\n');
  return typeof content === 'string' ? content : JSON.stringify(content);
}

/** @type {(element: HTMLElement, textByClass: Record<string, string | number>) => HTMLElement} */
export function fill(element, textByClass) {
  for (const [name, value] of Object.entries(textByClass)) {
    const [part, text] = [element.querySelector(`.${name}`), String(value ?? '')];
    if (part.textContent !== text) part.textContent = text;
  }
  return element;
}

/**
 * Replaces only the items that differ, so that the rest keep their focus and selected text.
 * @type {(list: HTMLElement, items: HTMLElement[]) => void}
 */
export function showItems(list, items) {
  const shown = [...list.children];
  items.forEach((item, index) => {
    if (!shown[index]) list.append(item);
    else if (!item.isEqualNode(shown[index])) shown[index].replaceWith(item);
  });
  for (const extra of shown.slice(items.length)) extra.remove();
}

/** @type {(list: HTMLElement, change: () => void) => void} */
export function keepAtEnd(list, change) {
  const wasAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 40;
  change();
  if (wasAtEnd) list.scrollTop = list.scrollHeight;
}

/** @type {(output: HTMLElement, state: string, text: string) => void} */
export function showResult(output, state, text) {
  output.dataset.state = state;
  output.textContent = text;
}

/**
 * Shows in `output` that an action is pending, and then the text that `work` gives, or its failure.
 * @type {(output: HTMLElement, pending: string, work: () => Promise<string>) => Promise<boolean>}
 */
export async function act(output, pending, work) {
  showResult(output, 'pending', `${pending}…`);
  try {
    showResult(output, 'done', await work());
    return true;
  } catch (error) {
    const verdict = isRefused(error) ? 'was refused' : 'is not confirmed';
    showResult(output, 'failed', `${pending} ${verdict}: ${error.message}`);
    return false;
  } finally {
    requestRefresh();
  }
}

/**
 * An idle thread shows how its last turn ended, unless that was completed.
 * @type {(badge: HTMLElement, thread: Pick<Row, 'status' | 'lastTurn'>) => void}
 */
export function showStatus(badge, { status, lastTurn }) {
  const isWhole = status !== 'idle' || !lastTurn || lastTurn.status === 'completed';
  const ending = lastTurn?.code === 'stopped' ? 'stopped' : lastTurn?.status;
  badge.textContent = badge.dataset.status = isWhole ? status : ending;
  badge.title = isWhole ? '' : (lastTurn.message ?? '');
}

/** @type {(text: string, address: string) => HTMLElement} */
export function drawLink(text, address) {
  const item = fill(create('link'), { text });
  item.querySelector('a').href = address;
  return item;
}

/** @type {(message: Message) => HTMLElement} */
export function drawMessage({ role, content, metadata, toolCalls = [] }) {
  const cut = metadata?.['agui-gateway.cut'];
  const item = create('message');
  fill(item, { role, content: textOf(content), cut: cut && `Cut short. ${cut.message}` });
  item.dataset.role = role;
  for (const { function: call } of toolCalls) {
    item.append(fill(create('call'), { tool: call.name, arguments: call.arguments }));
  }
  return item;
}

/** @type {(record: import('./api.js').JournalRecord) => HTMLElement} */
export function drawRecord({ offset, type, createdAt, payload = null }) {
  const created = formatTime(MOMENT, createdAt);
  const json = JSON.stringify(payload, null, 2);
  return fill(create('record'), { offset, type, created, payload: json });
}
