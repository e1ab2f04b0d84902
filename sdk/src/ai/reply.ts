// One response of the chat routes, as chunks.
import type { UIMessageChunk } from 'ai';

import { unreachable } from '../http/error.js';
import { readEvents, type Send } from '../http/request.js';
import { ENDLESS_TURN, sharing, type Turn } from '../http/sharing.js';

export type Chunks = AsyncGenerator<UIMessageChunk, void>;

const isLast = ({ type }: UIMessageChunk) => ['finish', 'abort', 'error'].includes(type);

/** Whether the chat's last message has gone from the conversation, which no chunk can show. */
export function isBranchLeft(chunk: UIMessageChunk): boolean {
  return chunk.type === 'data-notice' && (chunk.data as { code: string }).code === 'branch_left';
}

/**
 * Resolves once the response has begun, or with null if there is nothing to replay. It and the
 * chunks fail with a GatewayError, or with the signal's reason. With `givesWay`, the chunks may
 * also fail with GaveWay.
 */
export async function openReply(
  send: Send,
  silenceMs: number,
  signal: AbortSignal,
  givesWay: boolean,
): Promise<Chunks | null> {
  let isEmpty = false;
  const noting: Send = async (inner) => {
    const response = await send(inner);
    isEmpty = response.status === 204;
    return response;
  };
  // The first chunk may be as late as the model's first token, and Stop must not wait for it.
  let settle = () => {};
  const opened = new Promise<void>((resolve) => (settle = resolve));
  const read = (inner: AbortSignal, { begin, onMidEvent }: Turn) => {
    const onOpen = () => {
      begin();
      settle();
    };
    return readEvents<UIMessageChunk>(noting, silenceMs, inner, { onOpen, onMidEvent });
  };
  const events = givesWay ? sharing(read, signal, { isRun: true }) : read(signal, ENDLESS_TURN);
  const first = events.next();
  await Promise.race([opened, first]).catch((error) => isEmpty || Promise.reject(error));
  if (isEmpty) return null;

  return (async function* () {
    try {
      for (let next = await first; !next.done; next = await events.next()) {
        yield next.value.event;
        if (isLast(next.value.event)) return;
      }
      throw unreachable('the response ended before the answer did.');
    } finally {
      await events.return(undefined);
    }
  })();
}

export function toStream(chunks: Chunks, onCancel: () => void): ReadableStream<UIMessageChunk> {
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: onCancel,
  });
}
