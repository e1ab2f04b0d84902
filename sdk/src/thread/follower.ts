// Follows a thread across turns, whoever starts them. EventSource cannot send a token, gives up at
// a 503 and never notices silence, so this reads the same stream with fetch().
import type { AGUIEvent } from '@ag-ui/client';

import {
  CONNECTED,
  CONNECTING,
  type Connection,
  connectionAfter,
  IDLE,
} from '../http/connection.js';
import { GatewayError, unreachable } from '../http/error.js';
import { readEvents } from '../http/request.js';
import { Backoff, type RetryPolicy } from '../http/retry.js';
import { GaveWay, rest, sharing } from '../http/sharing.js';
import { type Resource, threadPath } from './routes.js';

/** A proxy that buffers may hold the first event back for ever. */
const BEGIN_WAIT_MS = 2000;

export interface FollowerHost {
  policy: RetryPolicy;
  resource: Resource;
  onEvent(event: AGUIEvent, id: string): void;
  onChange(): void;
}

export class Follower {
  connection: Connection = IDLE;
  /** Settles at the first event, or as soon as none is to be expected. */
  begun: Promise<void> = Promise.resolve();
  private settle = () => {};
  private controller?: AbortController;
  private lastEventId?: string;

  constructor(
    private readonly threadId: string,
    private readonly host: FollowerHost,
  ) {}

  /** Goes on after the last event, and never gives up. */
  start(): void {
    if (this.controller) return;
    if (!this.lastEventId) {
      this.begun = new Promise((resolve) => {
        this.settle = resolve;
        setTimeout(resolve, BEGIN_WAIT_MS);
      });
    }
    this.controller = new AbortController();
    this.report(CONNECTING);
    void this.follow(this.controller.signal);
  }

  stop(): void {
    this.controller?.abort();
    this.controller = undefined;
    this.settle();
    this.report(IDLE);
  }

  private async follow(signal: AbortSignal): Promise<void> {
    const backoff = new Backoff({ ...this.host.policy, giveUpAfterMs: Infinity });
    while (!signal.aborted) {
      const cause: unknown = await this.read(backoff, signal).then(
        () => unreachable('the stream has ended.'),
        (reason) => reason,
      );
      if (signal.aborted) return;
      if (cause instanceof GaveWay) {
        await rest(signal).catch(() => {});
        continue;
      }
      const error = cause instanceof GatewayError ? cause : unreachable(String(cause), cause);
      this.settle();
      this.report(connectionAfter(error));
      await backoff.wait(error, signal).catch(() => {});
    }
  }

  private async read(backoff: Backoff, signal: AbortSignal): Promise<void> {
    const { host, lastEventId } = this;
    // As a header, it would cost a page on another origin a preflight.
    const query = lastEventId ? `?lastEventId=${encodeURIComponent(lastEventId)}` : '';
    const path = threadPath(this.threadId, `/events${query}`);
    const send = (inner: AbortSignal) => host.resource(path, inner);
    const events = sharing((inner, { begin, onMidEvent }) => {
      const onOpen = () => {
        // A stream that goes on after its last event may have none to give.
        if (lastEventId) begin();
        backoff.connected();
        this.report(CONNECTED);
      };
      return readEvents<AGUIEvent>(send, host.policy.silenceMs, inner, { onOpen, onMidEvent });
    }, signal);
    for await (const { id = '', event } of events) {
      this.lastEventId = id;
      host.onEvent(event, id);
      this.settle();
    }
  }

  private report(connection: Connection): void {
    this.connection = connection;
    this.host.onChange();
  }
}
