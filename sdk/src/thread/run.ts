// One run, over as many connections as it takes. Until the gateway has answered, the request is
// sent again as it is, which its ids make safe. After that only empty reconnects are sent.
import {
  type AGUIEvent,
  EventType,
  type Message,
  type RunAgentInput,
  type RunFinishedEvent,
} from '@ag-ui/client';

import { CONNECTED, type Connection, connectionAfter } from '../http/connection.js';
import { GatewayError, unreachable } from '../http/error.js';
import { readEvents, type Send } from '../http/request.js';
import { Backoff, type RetryPolicy } from '../http/retry.js';
import { GaveWay, rest, sharing, type Turn, TURN_MS } from '../http/sharing.js';
import { Ending, type LastTurn, missedEnding, noticeOf } from './ending.js';
import type { History } from './history.js';
import { emptyInput, type RunRoutes } from './routes.js';
import { isEmptying, Snapshots } from './snapshots.js';
import { Splice } from './splice.js';

const CATCH_UP = [EventType.RUN_STARTED, EventType.MESSAGES_SNAPSHOT, EventType.STATE_SNAPSHOT];

export interface RunContext {
  history: History;
  policy: RetryPolicy;
  /** Whether a refused reconnect is tried again too. */
  outlastsRefusals: boolean;
  heldMessages(): Message[];
  beforeAttempt(): Promise<void>;
  onConnection(connection: Connection): void;
  /** Before the client gets the closing event. */
  onEnd(lastTurn: LastTurn | undefined): Promise<void>;
}

export class Run {
  readonly controller: AbortController = new AbortController();
  private readonly splice = new Splice();
  private readonly bringsWork: boolean;
  private attempts = 0;
  private isAccepted = false;
  private isWithdrawn = false;
  private isCatchingUp = false;
  private turnMs: number = TURN_MS;
  private hasEnded = false;
  /** Settles when the request in flight has been answered, or has failed. */
  private inFlight = Promise.resolve();

  constructor(
    readonly input: RunAgentInput,
    readonly onlyConnects: boolean,
    private readonly routes: RunRoutes,
    private readonly context: RunContext,
  ) {
    this.bringsWork = !onlyConnects && (routes.asksForWork || context.history.bringsWork(input));
  }

  /** Sends the request no more. Resolves once a stop can no longer overtake it. */
  withdraw(): Promise<void> {
    this.isWithdrawn = true;
    return this.inFlight;
  }

  /** Fails with a GatewayError, or with the reason that `controller` was given. */
  async *events(): AsyncGenerator<AGUIEvent> {
    const { signal } = this.controller;
    const aborted = new Promise((resolve) => signal.addEventListener('abort', resolve));
    const backoff = new Backoff(this.context.policy);
    for (;;) {
      try {
        await Promise.race([this.context.beforeAttempt(), aborted]);
        for await (const event of this.attempt(backoff)) yield* this.splice.join(event);
        throw unreachable('the response ended before the run did.');
      } catch (error) {
        if (this.hasEnded) return;
        signal.throwIfAborted();
        if (error instanceof GaveWay) {
          // A slow catch-up would otherwise be cut again and again.
          if (this.isCatchingUp) this.turnMs *= 2;
          await rest(signal);
          continue;
        }
        if (!(error instanceof GatewayError)) throw error;
        if (error.status === 413) this.context.history.noteTooLarge(this.input.messages);
        if (!this.mayRepeat(error)) throw error;
        this.context.onConnection(connectionAfter(error));
        await backoff.wait(error, signal);
      }
    }
  }

  private get mustSend(): boolean {
    return !this.onlyConnects && !this.isAccepted && !this.isWithdrawn;
  }

  private mayRepeat({ isTransient, status }: GatewayError): boolean {
    return isTransient || (!this.mustSend && (this.context.outlastsRefusals || status === 429));
  }

  private async *read(send: Send): AsyncGenerator<AGUIEvent> {
    const [{ silenceMs }, { signal }] = [this.context.policy, this.controller];
    const read = (inner: AbortSignal, { onMidEvent }: Turn) => {
      return readEvents<AGUIEvent>(send, silenceMs, inner, { onMidEvent });
    };
    for await (const { event } of sharing(read, signal, { isRun: true, turnMs: this.turnMs })) {
      this.isCatchingUp = CATCH_UP.includes(event.type);
      yield event;
    }
  }

  private reconnect(): AsyncGenerator<AGUIEvent> {
    return this.read((signal) => this.routes.connect(emptyInput(this.input), signal));
  }

  private async learnHistory(): Promise<void> {
    for await (const event of this.reconnect()) {
      this.context.history.noteEvent(event);
      // One that empties the client may be followed by the real one. An empty thread's run ends.
      if (event.type === EventType.MESSAGES_SNAPSHOT && !isEmptying(event)) return;
    }
  }

  private async *post(): AsyncGenerator<AGUIEvent> {
    const { history } = this.context;
    const { asksForWork, postsBranch } = this.routes;
    const messages = postsBranch ? this.input.messages : history.select(this.input, asksForWork);
    const input = { ...this.input, messages };
    let settle = () => {};
    this.inFlight = new Promise((resolve) => (settle = resolve));
    try {
      for await (const event of this.read((signal) => this.routes.run(input, signal))) {
        if (!this.isAccepted) history.noteAccepted(messages);
        this.isAccepted = true;
        settle();
        // The answer that it repeats is this run's own.
        if (this.attempts === 1 || noticeOf(event)?.code !== 'answer_repeated') yield event;
      }
    } finally {
      settle();
    }
  }

  private async *attempt(backoff: Backoff): AsyncGenerator<AGUIEvent> {
    const { context } = this;
    const [snapshots, ending] = [new Snapshots(context.heldMessages()), new Ending()];
    this.attempts += 1;
    if (this.mustSend && context.history.needsSnapshot(this.input.messages)) {
      await this.learnHistory();
    }
    for await (const event of this.mustSend ? this.post() : this.reconnect()) {
      if (event.type === EventType.RUN_STARTED) {
        backoff.connected();
        context.onConnection(CONNECTED);
      }
      context.history.noteEvent(event);
      ending.note(event);
      for (const each of await this.end(event, ending)) yield* snapshots.fit(each);
    }
  }

  /** Returns the events that take the place of one that may be the last. */
  private async end(event: AGUIEvent, ending: Ending): Promise<AGUIEvent[]> {
    if (event.type === EventType.RUN_ERROR) {
      this.hasEnded = true;
      await this.context.onEnd({ status: 'failed', code: event.code, message: event.message });
    }
    if (event.type !== EventType.RUN_FINISHED) return [event];
    const events = await this.finish(event, ending);
    this.hasEnded = true;
    await this.context.onEnd(ending.lastTurn(event));
    return events;
  }

  private async finish(event: RunFinishedEvent, ending: Ending): Promise<AGUIEvent[]> {
    const lastTurn = ending.lastTurn(event);
    if (this.bringsWork && !this.isAccepted && event.outcome?.type !== 'interrupt') {
      return missedEnding(event, { status: 'cancelled' }, false);
    }
    if (!this.bringsWork || this.attempts === 1 || !lastTurn) return [event];
    // On a route that asks for work, repeating the question could have it answered again.
    const hasAnswer = lastTurn.status === 'completed' || lastTurn.status === 'incomplete';
    if (hasAnswer && !ending.sawWork && !('result' in event) && !this.routes.asksForWork) {
      return [{ ...event, ...(await this.readResult(ending.question)) }];
    }
    return missedEnding(event, lastTurn, Boolean(this.input.resume?.length));
  }

  /** The gateway repeats the `result` of a turn only to a request that repeats its question. */
  private async readResult(question?: Message): Promise<Partial<RunFinishedEvent>> {
    if (!question) return {};
    const input = { ...emptyInput(this.input), messages: [question] };
    const ending = new Ending();
    for await (const event of this.read((signal) => this.routes.run(input, signal))) {
      ending.note(event);
      if (ending.sawWork) break;
      if (event.type !== EventType.RUN_FINISHED) continue;
      return { result: event.result, metadata: event.metadata };
    }
    return {};
  }
}
