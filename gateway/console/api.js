// Requests to the gateway. None stays open: a browser allows six connections to a host, and tabs
// that held them would starve every other tab.

/** @typedef {{offset: number, type: string, createdAt: string, payload?: any}} JournalRecord */
/** @typedef {{method?: string, body?: any, signal?: AbortSignal}} Options */

export const KEY_ITEM = 'agui-gateway.key';
const SILENCE_SECONDS = 10;

/** The gateway's own answer, as opposed to a request whose fate is unknown. */
export class Refusal extends Error {
  /** @type {(status: number, error?: {code: string, message: string}) => Refusal} */
  static of(status, error) {
    const refusal = new Refusal(error?.message ?? `The gateway answered ${status}.`);
    return Object.assign(refusal, { status, code: error?.code });
  }

  status = 0;
  code = '';
}

/** @type {(error: Error) => boolean} Whether a request that failed so did nothing for certain. */
export const isRefused = (error) => error instanceof Refusal && error.status < 500;

/**
 * A number that a double would change keeps its digits, for JSON.stringify to write again.
 * @type {(text: string) => any}
 */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, { source = null } = {}) => {
    const isChanged = typeof value === 'number' && source && source !== String(value);
    return isChanged ? JSON.rawJSON(source) : value;
  });

/**
 * The body, piece by piece. A request that meets silence is aborted, so it cannot be sent later.
 * @type {(path: string, options?: Options) => AsyncGenerator<string>}
 */
export async function* readPieces(path, { method, body, signal } = {}) {
  const key = sessionStorage.getItem(KEY_ITEM);
  const ending = new AbortController();
  let timer;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(() => ending.abort(), SILENCE_SECONDS * 1000);
  };
  try {
    wait();
    const response = await fetch(path, {
      method,
      body: JSON.stringify(body),
      headers: key ? { authorization: `Bearer ${key}` } : {},
      cache: 'no-store',
      signal: AbortSignal.any([ending.signal, signal ?? ending.signal]),
    });
    if (!response.ok) {
      throw Refusal.of(response.status, (await response.json().catch(() => null))?.error);
    }
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let piece; !(piece = await reader.read()).done; wait()) yield piece.value;
    signal?.throwIfAborted();
  } catch (error) {
    if (error instanceof Refusal || signal?.aborted) throw error;
    const silence = `The gateway has not answered for ${SILENCE_SECONDS} seconds.`;
    throw new Error(ending.signal.aborted ? silence : 'The gateway cannot be reached.');
  } finally {
    clearTimeout(timer);
    ending.abort();
  }
}

/** @type {(path: string, options?: Options) => Promise<string>} */
export async function readText(path, options) {
  let text = '';
  for await (const piece of readPieces(path, options)) text += piece;
  return text;
}

/** @type {(path: string, options?: Options) => Promise<any>} */
export const read = async (path, options) => parseExactly(await readText(path, options));

/**
 * Every item of a list that comes in pages with a `nextCursor`.
 * @type {(path: string, member: string, query?: object, options?: Options) => Promise<any[]>}
 */
export async function readAll(path, member, query = {}, options = {}) {
  const answer = await read(`${path}?${new URLSearchParams(query)}`, options);
  const cursor = answer.nextCursor;
  const rest = cursor ? await readAll(path, member, { ...query, cursor }, options) : [];
  return answer[member].concat(rest);
}

/**
 * A browser resolves . and .. however they are escaped, and would ask another route.
 * @type {(text: string) => string}
 */
export function encodeSegment(text) {
  if (text === '.' || text === '..') throw new Error(`A browser cannot ask for “${text}”.`);
  return encodeURIComponent(text);
}

/** @type {(segment: string) => string} One that is not percent-encoded is taken as it is. */
function decodeSegment(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** @type {(path: string) => string} Of a path as the gateway gives it, or as someone typed it. */
export const encodeStreamPath = (path) =>
  `/${path.split('/').filter(Boolean).map(decodeSegment).map(encodeSegment).join('/')}`;

/** @type {(id: string, rest?: string) => string} */
export const threadPath = (id, rest = '') => `/threads/${encodeSegment(id)}${rest}`;

/** @type {(id: string, after?: number, options?: Options) => Promise<JournalRecord[]>} */
export async function readJournal(id, after = 0, options = {}) {
  const answer = await read(threadPath(id, `/journal?priced=true&afterOffset=${after}`), options);
  const records = answer.records.filter(Boolean);
  if (records.length === 0) return records;
  return records.concat(await readJournal(id, records.at(-1).offset, options));
}

/** @type {(id: string, body: object) => Promise<any>} */
export const sendSignal = (id, body) => read(threadPath(id, '/signals'), { method: 'POST', body });
