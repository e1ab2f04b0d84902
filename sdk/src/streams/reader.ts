// One read of a stream, over as many connections as it takes.
import type { Client } from '../http/client.js';
import { GatewayError, unreachable } from '../http/error.js';
import { readEvents, type Send } from '../http/request.js';
import { Backoff, pause, type RetryPolicy } from '../http/retry.js';
import { ENDLESS_TURN, GaveWay, rest, sharing, type Turn, TURN_MS } from '../http/sharing.js';
import type { StreamEvent } from './event.js';
import { canonicalPath } from './path.js';

export interface CallOptions {
  /** Ends the call, which then throws the signal's reason. */
  signal?: AbortSignal;
  /** Hears of each failure that another attempt may mend. */
  onRetry?: (error: GatewayError) => void;
}

export interface StreamOptions extends CallOptions {
  path: string;
  afterOffset?: number;
  /** With it, the read ends: before this offset, or at the present end if that comes first. */
  beforeOffset?: number | 'end';
  /** Also reads each stream below `path`, from its start. The bounds are not for those. */
  includeChildren?: boolean;
}

/** The latest event that was read of a stream. */
interface Mark {
  offset: number;
  createdAt: string;
  /** The time of the stream's first event. One that is made again has another. */
  startedAt?: string;
}

const FIRST_EVENT_MS = 250;

export class Reader {
  private readonly path: string;
  private readonly isLive: boolean;
  private readonly marks = new Map<string, Mark>();
  private afterOffset: number;
  private turnMs: number = TURN_MS;

  constructor(
    private readonly client: Client,
    private readonly policy: RetryPolicy,
    private readonly options: StreamOptions,
  ) {
    this.path = canonicalPath(options.path);
    this.isLive = options.beforeOffset === undefined;
    this.afterOffset = options.afterOffset ?? 0;
    if (!Number.isSafeInteger(this.afterOffset) || this.afterOffset < 0) {
      throw new RangeError('afterOffset must be a whole number, 0 or more.');
    }
  }

  async *events(): AsyncGenerator<StreamEvent> {
    const { signal = new AbortController().signal, onRetry } = this.options;
    const backoff = new Backoff(this.policy);
    const read = (inner: AbortSignal, turn: Turn) => this.connect(inner, turn, backoff);
    // Each connection has the streams below from their start, which may take longer than any turn.
    const givesWay = this.isLive && !this.options.includeChildren;
    for (;;) {
      try {
        const { turnMs } = this;
        const frames = givesWay ? sharing(read, signal, { turnMs }) : read(signal, ENDLESS_TURN);
        for await (const event of frames) {
          if (this.isNew(event)) yield event;
          else if (this.mayReplace(event)) await this.verify(event.streamPath, signal);
        }
        if (!this.isLive) return;
        throw unreachable('it has ended the stream.');
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof GaveWay) {
          await rest(signal);
          continue;
        }
        if (!(error instanceof GatewayError && error.isTransient)) throw error;
        onRetry?.(error);
        await backoff.wait(error, signal);
      }
    }
  }

  private request(path: string, query: object, signal: AbortSignal): Promise<Response> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    return this.client.fetch(`${this.client.url}/api/streams${path}?${search}`, { signal });
  }

  /**
   * One event early, which shows that the stream is still the one that was read. The gateway also
   * tells of a deletion only once it has sent something.
   */
  private open(signal: AbortSignal): Promise<Response> {
    const { beforeOffset, includeChildren } = this.options;
    const afterOffset = Math.max((this.marks.get(this.path)?.offset ?? this.afterOffset) - 1, 0);
    return this.request(this.path, { afterOffset, beforeOffset, includeChildren }, signal);
  }

  /**
   * One connection. Asking whether its stream is the same takes a second one, for which readers in
   * a browser would wait on each other. So it asks only if its first event does not tell.
   */
  private async *connect(
    outer: AbortSignal,
    { begin, onMidEvent }: Turn,
    backoff: Backoff,
  ): AsyncGenerator<StreamEvent> {
    outer.throwIfAborted();
    const [connection, doubt] = [new AbortController(), new AbortController()];
    const abort = () => connection.abort(outer.reason);
    const onOpen = () => {
      backoff.connected();
      begin();
      this.verifyAfterSilence(doubt.signal).catch((error) => {
        if (!doubt.signal.aborted) connection.abort(error);
      });
    };
    const send: Send = (own) => this.open(own);
    const watcher = { onOpen, onMidEvent };
    const frames = readEvents<StreamEvent>(send, this.policy.silenceMs, connection.signal, watcher);
    outer.addEventListener('abort', abort);
    try {
      for await (const { event } of frames) {
        if (event.streamPath === this.path && !doubt.signal.aborted) {
          doubt.abort();
          const isSame = event.createdAt === this.marks.get(this.path)?.createdAt;
          if (!isSame) await this.verify(this.path, outer);
          this.turnMs = TURN_MS;
        }
        yield event;
      }
      if (!doubt.signal.aborted && !this.isLive) await this.verify(this.path, outer);
    } finally {
      doubt.abort();
      outer.removeEventListener('abort', abort);
    }
  }

  /** A turn that proves too short for this is followed by a longer one. */
  private async verifyAfterSilence(signal: AbortSignal): Promise<void> {
    await pause(FIRST_EVENT_MS, signal);
    this.turnMs = Math.min(this.turnMs * 2, this.policy.silenceMs);
    await this.verify(this.path, signal);
    this.turnMs = TURN_MS;
  }

  /** Starts a stream over unless it still has the latest event that was read of it. */
  private async verify(path: string, signal: AbortSignal): Promise<void> {
    const mark = this.marks.get(path);
    if (!mark) return;
    const query = { afterOffset: mark.offset - 1, beforeOffset: mark.offset + 1 };
    const send: Send = (own) => this.request(path, query, own);
    for await (const { event } of readEvents<StreamEvent>(send, this.policy.silenceMs, signal)) {
      if (event.createdAt === mark.createdAt) return;
    }
    this.startOver(path);
  }

  /** What was read of this stream is no longer there, so the next connection takes all of it. */
  private startOver(path: string): never {
    const message = `${path} was deleted, or has lost its end.`;
    if (!this.isLive) throw new GatewayError('stream_deleted', message);
    this.marks.delete(path);
    if (path === this.path) this.afterOffset = 0;
    throw new GatewayError('unreachable', message);
  }

  /** Each connection has the streams below the path from their start. */
  private isNew({ streamPath, offset, createdAt }: StreamEvent): boolean {
    let mark = this.marks.get(streamPath);
    if (offset === 1 && mark?.startedAt !== createdAt) mark = undefined;
    if (mark && offset <= mark.offset) return false;
    const startedAt = offset === 1 ? createdAt : mark?.startedAt;
    this.marks.set(streamPath, { offset, createdAt, startedAt });
    return streamPath !== this.path || offset > this.afterOffset;
  }

  /** An old offset with a later time: Redis has lost the stream's end, or two clocks differ. */
  private mayReplace({ streamPath, offset, createdAt }: StreamEvent): boolean {
    const mark = this.marks.get(streamPath);
    if (!mark) return false;
    return offset === mark.offset ? createdAt !== mark.createdAt : createdAt > mark.createdAt;
  }
}
