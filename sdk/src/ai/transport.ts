// A chat can take back part of an answer only when it resumes. So after a break the transport ends
// its stream as aborted, gives the chat the stored messages, and makes it resume.
import type { ChatRequestOptions, ChatTransport, UIMessage, UIMessageChunk } from 'ai';

import { Client, type RequestOptions } from '../http/client.js';
import {
  CONNECTED,
  CONNECTING,
  type Connection,
  connectionAfter,
  IDLE,
} from '../http/connection.js';
import { GatewayError } from '../http/error.js';
import { readJson } from '../http/request.js';
import { Backoff } from '../http/retry.js';
import { GaveWay, rest } from '../http/sharing.js';
import { threadPath } from '../thread/routes.js';
import { type Chunks, isBranchLeft, openReply, toStream } from './reply.js';

export interface TransportOptions extends RequestOptions {
  /** The gateway's URL with `/agent/{agent}/chat`, and any query. */
  api: string;
  /** More members for each message's request, such as `tools` or `state`. */
  body?: object | (() => object | Promise<object>);
}

/** What useChat() returns has all of this. */
export interface ChatHandle<M extends UIMessage> {
  setMessages(update: (messages: M[]) => M[]): void;
  resumeStream(options?: ChatRequestOptions): Promise<void>;
}

type SendOptions<M extends UIMessage> = Parameters<ChatTransport<M>['sendMessages']>[0];
type ResumeOptions = { chatId: string; abortSignal?: AbortSignal } & ChatRequestOptions;

const CHAT_URL = /^(.*)(\/agent\/[^/?]+\/chat)\/?(\?.*)?$/s;

/** crypto.randomUUID() is missing on a page without TLS. */
const makeId = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

/** The history of a long thread lacks its beginning, which the chat may hold. */
function withBeginning<M extends UIMessage>(stored: M[], held: M[]): M[] {
  const start = held.findIndex(({ id }) => id === stored[0]?.id);
  return [...held.slice(0, Math.max(start, 0)), ...stored];
}

/** For one chat at a time. Its requests fail with a GatewayError. */
export class DurableChatTransport<M extends UIMessage = UIMessage> implements ChatTransport<M> {
  readonly resumeStreamIsReplay = true;
  connection: Connection = IDLE;
  private readonly client: Client<TransportOptions>;
  private readonly chatPath: string;
  private readonly query: string;
  private readonly listeners = new Set<() => void>();
  private chat?: ChatHandle<M>;
  /** Of the latest request, which ends the one before it. */
  private controller = new AbortController();
  private backoff: Backoff;
  private run?: { id: string; isWithdrawn: boolean; inFlight?: Promise<unknown> };
  private stopping?: Promise<boolean>;
  private lacksHistory = false;
  /** From a break until the next response. */
  private isBehind = false;

  constructor(options: TransportOptions) {
    const [, url, chatPath, query = ''] = CHAT_URL.exec(options.api) ?? [];
    if (url === undefined || !chatPath) {
      throw new RangeError(`api must end in /agent/{agent}/chat: ${options.api}`);
    }
    [this.chatPath, this.query] = [chatPath, query];
    this.client = new Client(url, options);
    this.backoff = new Backoff(this.client.policy);
  }

  /** Between two responses to one answer, when the chat takes itself to be at rest. */
  get isRejoining(): boolean {
    const { status } = this.connection;
    return status === 'reconnecting' || (status === 'connecting' && this.isBehind);
  }

  /** Replaces `headers`, `credentials`, `fetch` and `body`. */
  configure(options: TransportOptions): void {
    this.client.options = options;
  }

  /**
   * Lets the transport rejoin. Unless `loads` is false, it also gives the chat its history and
   * follows a turn in progress. Returns what undoes it, which stops no turn.
   */
  attach(chat: ChatHandle<M>, loads = true): () => void {
    [this.chat, this.lacksHistory] = [chat, loads];
    if (loads) void chat.resumeStream();
    return () => {
      this.chat = undefined;
      this.controller.abort();
    };
  }

  /** Calls `listener` when `connection` changes. Returns what ends that. */
  onConnectionChange(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /** Ends the turn, whose stream then ends by itself. Resolves with whether there was one. */
  stop(chatId: string): Promise<boolean> {
    const { run } = this;
    if (run) run.isWithdrawn = true;
    // With these ids, a stop that arrives twice or late leaves a later turn alone.
    const signal = { type: 'stop', id: makeId(), runId: run?.id };
    this.stopping ??= Promise.allSettled([run?.inFlight])
      .then(() => this.client.signal(threadPath(chatId, '/signals'), signal))
      .finally(() => (this.stopping = undefined));
    return this.stopping;
  }

  async sendMessages(options: SendOptions<M>): Promise<ReadableStream<UIMessageChunk>> {
    const { chatId: id, trigger, messageId, headers } = options;
    const { stopping } = this;
    const run: typeof this.run = (this.run = { id: makeId(), isWithdrawn: false });
    // The chat adds to its list.
    let messages = [...options.messages];
    const stream = await this.respond(options, async (signal) => {
      await stopping?.catch(() => {});
      if (this.lacksHistory) messages = [...(await this.loadBefore(options, signal)), ...messages];
      const { body: given } = this.client.options;
      const extra = { ...(typeof given === 'function' ? await given() : given), ...options.body };
      const body = JSON.stringify({ ...extra, id, messages, trigger, messageId, runId: run.id });
      if (run.isWithdrawn) throw this.resumeSoon(options, signal);
      return (run.inFlight = this.open('', { method: 'POST', headers, body }, signal));
    });
    if (!stream) throw new GatewayError('unexpected_response', 'A message got no answer.');
    return stream;
  }

  reconnectToStream(options: ResumeOptions): Promise<ReadableStream<UIMessageChunk> | null> {
    const { chatId, headers } = options;
    return this.respond(options, async (signal) => {
      if (this.lacksHistory || this.isBehind) {
        const stored = await this.readHistory(options, signal);
        this.chat?.setMessages((held) => withBeginning(stored, held));
        this.lacksHistory = false;
      }
      return this.open(`/${encodeURIComponent(chatId)}/stream`, { headers }, signal);
    });
  }

  private url(path: string): string {
    return this.client.url + this.chatPath + path + this.query;
  }

  private open(path: string, init: RequestInit, signal: AbortSignal): Promise<Chunks | null> {
    const url = this.url(path);
    const send = (inner: AbortSignal) => this.client.fetch(url, { ...init, signal: inner });
    // Without a chat to resume, a stream that gave way would be lost.
    return openReply(send, this.client.policy.silenceMs, signal, this.chat !== undefined);
  }

  private async readHistory({ chatId, headers }: ResumeOptions, signal: AbortSignal): Promise<M[]> {
    const url = this.url(`/${encodeURIComponent(chatId)}/messages`);
    const send = (inner: AbortSignal) => this.client.fetch(url, { headers, signal: inner });
    return (await readJson<{ messages: M[] }>(send, this.client.policy.silenceMs, signal)).messages;
  }

  /** For a message that was sent before the history had come. Resolves with what goes before it. */
  private async loadBefore(options: SendOptions<M>, signal: AbortSignal): Promise<M[]> {
    const stored = await this.readHistory(options, signal);
    const earlier = stored.filter(({ id }) => !options.messages.some((each) => each.id === id));
    this.chat?.setMessages((held) => [...earlier, ...held]);
    this.lacksHistory = false;
    return earlier;
  }

  /** Repeats `attempt` until the gateway has answered. */
  private async respond(
    options: ResumeOptions,
    attempt: (signal: AbortSignal) => Promise<Chunks | null>,
  ): Promise<ReadableStream<UIMessageChunk> | null> {
    const controller = this.begin(options.abortSignal);
    const { signal } = controller;
    try {
      for (;;) {
        const chunks = await attempt(signal).catch((error) => this.outlast(error, signal));
        if (chunks === undefined) continue;
        this.isBehind = false;
        this.backoff.connected();
        this.report(chunks ? CONNECTED : IDLE);
        return chunks && toStream(this.follow(chunks, options, signal), () => controller.abort());
      }
    } catch (error) {
      throw this.fail(error, signal);
    }
  }

  private begin(outer?: AbortSignal): AbortController {
    const [earlier, controller] = [this.controller, new AbortController()];
    this.controller = controller;
    earlier.abort();
    const { signal } = controller;
    outer?.addEventListener('abort', () => controller.abort(), { signal });
    signal.addEventListener('abort', () => this.controller === controller && this.report(IDLE));
    if (this.connection.status !== 'reconnecting') {
      this.backoff = new Backoff(this.client.policy);
      this.report(CONNECTING);
    }
    if (outer?.aborted) controller.abort();
    return controller;
  }

  private async *follow(chunks: Chunks, options: ResumeOptions, signal: AbortSignal): Chunks {
    let isLeft = false;
    try {
      for await (const chunk of chunks) {
        yield chunk;
        isLeft ||= this.chat !== undefined && isBranchLeft(chunk);
        // A resume would clear the error that says why an answer was refused.
        if (chunk.type === 'error') isLeft = false;
      }
    } catch (error) {
      if (!this.chat) throw this.fail(error, signal);
      if (error instanceof GaveWay) {
        await rest(signal);
        this.report(CONNECTING);
      } else {
        await this.outlast(error, signal).catch((last) => Promise.reject(this.fail(last, signal)));
      }
      throw this.resumeSoon(options, signal);
    }
    this.run = undefined;
    this.report(isLeft ? { status: 'reconnecting' } : IDLE);
    if (isLeft) throw this.resumeSoon(options, signal);
  }

  /** Waits for the next attempt, or throws `error` if there is to be none. */
  private async outlast(error: unknown, signal: AbortSignal): Promise<undefined> {
    if (!(error instanceof GatewayError && error.isTransient)) throw error;
    this.report(connectionAfter(error));
    await this.backoff.wait(error, signal);
  }

  /** Returns the error that ends a request quietly. The chat has dealt with it by the next task. */
  private resumeSoon({ headers }: ChatRequestOptions, signal: AbortSignal): Error {
    this.isBehind = true;
    setTimeout(() => signal.aborted || this.chat?.resumeStream({ headers }));
    if (!this.chat) this.report(IDLE);
    return new DOMException('The chat resumes.', 'AbortError');
  }

  private fail(error: unknown, signal: AbortSignal): unknown {
    if (error instanceof GatewayError && !signal.aborted) this.report({ status: 'failed', error });
    return error;
  }

  private report(connection: Connection): void {
    this.connection = connection;
    this.listeners.forEach((listener) => listener());
  }
}
