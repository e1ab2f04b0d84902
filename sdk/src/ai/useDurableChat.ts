import { useChat, type UseChatHelpers, type UseChatOptions } from '@ai-sdk/react';
import type { UIMessage } from 'ai';
import { useCallback, useEffect, useMemo, useSyncExternalStore } from 'react';

import type { Connection } from '../http/connection.js';
import { DurableChatTransport, type TransportOptions } from './transport.js';

type OwnChatOptions<M extends UIMessage> = Exclude<UseChatOptions<M>, { chat: unknown }>;

export interface DurableChatOptions<M extends UIMessage>
  extends TransportOptions,
    Omit<OwnChatOptions<M>, 'transport' | 'resume'> {
  /** The thread's. */
  id: string;
  /** With false, the chat begins with `messages`, and joins a turn only at resumeStream(). */
  load?: boolean;
}

export type DurableChat<M extends UIMessage> = UseChatHelpers<M> & { connection: Connection };

/** useChat() with a DurableChatTransport. Its stop() ends the turn, and unmounting does not. */
export function useDurableChat<M extends UIMessage = UIMessage>(
  options: DurableChatOptions<M>,
): DurableChat<M> {
  const { id, api, load = true } = options;
  // eslint-disable-next-line react-hooks/exhaustive-deps -- configure() brings the other options.
  const transport = useMemo(() => new DurableChatTransport<M>(options), [id, api]);
  useEffect(() => transport.configure(options));

  const chat = useChat<M>({ ...options, transport });
  const { setMessages, resumeStream } = chat;
  useEffect(
    () => transport.attach({ setMessages, resumeStream }, load),
    [transport, setMessages, resumeStream, load],
  );

  const subscribe = useMemo(() => transport.onConnectionChange.bind(transport), [transport]);
  const read = () => transport.connection;
  const connection = useSyncExternalStore(subscribe, read, read);
  const stop = useCallback(async () => void (await transport.stop(id)), [transport, id]);
  const isRejoining = chat.status === 'ready' && transport.isRejoining;
  return { ...chat, status: isRejoining ? 'submitted' : chat.status, stop, connection };
}
