// What the console's views share. Markup comes only from the page's templates, and whatever the
// gateway sends goes into them as text.

/** @typedef {{offset: number, type: string, createdAt: string, payload?: any}} JournalRecord */

export const KEY_ITEM = 'agui-gateway.key';
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });

/** @type {Record<string, any>} The page's elements by id. */
export const page =
  Object.fromEntries([...document.querySelectorAll('[id]')].map((it) => [it.id, it]));

// The API

function askForKey() {
  sessionStorage.removeItem(KEY_ITEM);
  page.workspace.hidden = page['sign-out'].hidden = true;
  page['sign-in'].hidden = false;
  page.key.focus();
}

/** @type {(path: string, options?: RequestInit) => Promise<Response>} */
export async function request(path, options) {
  const key = sessionStorage.getItem(KEY_ITEM);
  const headers = key ? { authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...options, headers, cache: 'no-store' }).catch(() => {
    throw new Error('The gateway cannot be reached.');
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  if (response.status === 401 || response.status === 403) askForKey();
  if (response.status === 401) throw new Error(key ? 'The key was not accepted.' : '');
  throw new Error(body?.error?.message ?? `The gateway answered ${response.status}.`);
}

/** @type {(path: string, options?: RequestInit) => Promise<any>} */
export const read = async (path, options) => (await request(path, options)).json();

/**
 * Stands in for EventSource, which cannot send a header. The gateway writes an event on one line.
 * @type {(response: Response, onEvents: (events: object[]) => void) => Promise<void>}
 */
export async function readEvents(response, onEvents) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = chunk.value.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    const data = lines.filter((line) => line.startsWith('data:'));
    onEvents(data.map((line) => JSON.parse(line.slice('data:'.length))));
  }
}

// Drawing

/** @type {(template: string) => HTMLElement} */
export const create = (template) =>
  page[`${template}-template`].content.children[0].cloneNode(true);

/** @type {(format: Intl.DateTimeFormat, time: string) => string} */
export const formatTime = (format, time) =>
  Date.parse(time) ? format.format(new Date(time)) : time;

/** @type {(element: HTMLElement, textByClass: Record<string, string | number>) => HTMLElement} */
export function fill(element, textByClass) {
  for (const [name, text] of Object.entries(textByClass)) {
    element.querySelector(`.${name}`).textContent = String(text ?? '');
  }
  return element;
}

/** @type {(list: HTMLElement, items: HTMLElement[]) => boolean} */
export const isShown = ({ children }, items) =>
  items.length === children.length && items.every((it, at) => it.isEqualNode(children[at]));

/** @type {(list: HTMLElement, change: () => void) => void} */
export function keepAtEnd(list, change) {
  const wasAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 40;
  change();
  if (wasAtEnd) list.scrollTop = list.scrollHeight;
}

/** @type {(record: JournalRecord) => HTMLElement} */
export function drawRecord({ offset, type, createdAt, payload = null }) {
  const created = formatTime(TIME, createdAt);
  const json = JSON.stringify(payload, null, 2);
  return fill(create('record'), { offset, type, created, payload: json });
}
