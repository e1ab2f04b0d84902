// One attempt at a request. Each fails with a GatewayError, or with the reason of its signal.
import { GatewayError, refusalOf, unreachable } from './error.js';
import { FrameParser } from './sse.js';

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;
export type Send = (signal: AbortSignal) => Promise<Response>;

export interface StreamEvent<T> {
  id?: string;
  event: T;
}

export interface StreamWatcher {
  onOpen?(): void;
  /** True while the reader waits for the rest of an event. */
  onMidEvent?(isMidEvent: boolean): void;
}

/** fetch() fails in the same way for a lost connection, and for a URL or header that is wrong. */
export async function fetchChecked(
  fetch: Fetch,
  url: string,
  init: RequestInit,
): Promise<Response> {
  try {
    return await fetch(url, init);
  } catch (cause) {
    try {
      new Request(url, { headers: init.headers });
    } catch {
      throw new GatewayError('invalid_request', `The URL or a header is wrong: ${url}`, { cause });
    }
    throw cause;
  }
}

/** Bounds each wait on one connection. */
class Watchdog {
  readonly controller = new AbortController();
  private readonly abort = () => this.controller.abort(this.outer?.reason);

  constructor(private readonly outer?: AbortSignal) {
    outer?.throwIfAborted();
    outer?.addEventListener('abort', this.abort);
  }

  async within<T>(limitMs: number, step: () => Promise<T>): Promise<T> {
    const { controller } = this;
    const timer = setTimeout(() => controller.abort(unreachable('it has gone silent.')), limitMs);
    try {
      return await step();
    } catch (error) {
      controller.signal.throwIfAborted();
      if (error instanceof GatewayError) throw error;
      throw unreachable(error instanceof Error ? error.message : String(error), error);
    } finally {
      clearTimeout(timer);
    }
  }

  respond(limitMs: number, send: Send): Promise<Response> {
    return this.within(limitMs, async () => {
      const response = await send(this.controller.signal);
      if (!response.ok) throw await refusalOf(response);
      return response;
    });
  }

  close(): void {
    this.outer?.removeEventListener('abort', this.abort);
    this.controller.abort();
  }
}

function parse<T>(text: string): T {
  try {
    const value = JSON.parse(text);
    if (typeof value === 'object' && value !== null) return value;
  } catch {
    // The error below says more.
  }
  throw new GatewayError('unexpected_response', `Not a JSON object: ${text.slice(0, 80)}`);
}

export async function readJson<T>(send: Send, limitMs: number, signal?: AbortSignal): Promise<T> {
  const watchdog = new Watchdog(signal);
  try {
    const response = await watchdog.respond(limitMs, send);
    return parse(await watchdog.within(limitMs, () => response.text()));
  } finally {
    watchdog.close();
  }
}

/** Leaving the loop closes the connection. */
export async function* readEvents<T>(
  send: Send,
  silenceMs: number,
  signal: AbortSignal,
  { onOpen, onMidEvent }: StreamWatcher = {},
): AsyncGenerator<StreamEvent<T>> {
  const watchdog = new Watchdog(signal);
  try {
    // The upload is part of this wait.
    const { body, headers } = await watchdog.respond(2 * silenceMs, send);
    const type = headers.get('content-type');
    if (!body || !type?.startsWith('text/event-stream')) {
      throw new GatewayError('unexpected_response', `Not an event stream, but ${type}.`);
    }
    onOpen?.();
    const [reader, parser] = [body.getReader(), new FrameParser()];
    for (;;) {
      onMidEvent?.(parser.isMidFrame);
      const { done, value } = await watchdog.within(silenceMs, () => reader.read());
      onMidEvent?.(false);
      if (done) return;
      for (const { id, data } of parser.push(value)) {
        signal.throwIfAborted();
        yield { id, event: parse(data) };
      }
    }
  } finally {
    watchdog.close();
  }
}
