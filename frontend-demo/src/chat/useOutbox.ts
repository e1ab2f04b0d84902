// A message stays in the outbox until the gateway has it. CopilotKit's own queue shows nothing, and
// a reload or another conversation empties it.
import { randomUUID, useAgent, useCopilotKit } from '@copilotkit/react-core/v2';
import { useEffect, useState } from 'react';

import { useStored } from '../stored';
import { type Content, type Outgoing, outboxes } from '../typed';

/** Between a frontend tool's call and its result, the agent looks idle for a moment. */
const SETTLE_MS = 50;

export function enqueue(threadId: string, content: Content, editedId?: string) {
  const messageId = editedId ?? randomUUID();
  const outgoing = { runId: randomUUID(), messageId, content, isEdit: editedId !== undefined };
  outboxes.update(threadId, (outbox) => [...outbox, outgoing]);
}

export function dequeue(threadId: string, { runId }: Outgoing) {
  outboxes.update(threadId, (outbox) => outbox.filter((each) => each.runId !== runId));
}

export function setRefused(threadId: string, { runId }: Outgoing, isRefused: boolean) {
  const mark = (each: Outgoing) => (each.runId === runId ? { ...each, isRefused } : each);
  outboxes.update(threadId, (outbox) => outbox.map(mark));
}

/** Sends the open thread's messages one by one, whenever it is free. */
export function useOutbox(threadId: string, isFree: boolean) {
  const { copilotkit } = useCopilotKit();
  const { agent } = useAgent({ updates: [] });
  const next = useStored(outboxes, threadId).find(({ isRefused }) => !isRefused);
  const [sendingIn, setSendingIn] = useState<string>();

  useEffect(() => {
    if (!next || !isFree || sendingIn === threadId) return;

    async function send(outgoing: Outgoing) {
      const { runId, messageId: id, content, isEdit } = outgoing;
      const before = agent.messages;
      const index = before.findIndex((message) => message.id === id);
      // It arrived, but the page was gone before it learnt so.
      if (index >= 0 && !isEdit) return dequeue(threadId, outgoing);

      let isAccepted = false;
      const { unsubscribe } = agent.subscribe({
        onRunStartedEvent({ input }) {
          if (input.runId !== runId || isAccepted) return;
          isAccepted = true;
          dequeue(threadId, outgoing);
        },
      });
      setSendingIn(threadId);
      const earlier = index < 0 ? before : before.slice(0, index);
      agent.setMessages([...earlier, { id, role: 'user', content }]);
      // useDurableConnection() reports the cause.
      await copilotkit.runAgent({ agent, runId }).catch(console.warn);
      unsubscribe();
      if (!isAccepted && agent.threadId === threadId) {
        agent.setMessages(before);
        setRefused(threadId, outgoing, true);
      } else if (agent.threadId === threadId && !agent.messages.some((each) => each.id === id)) {
        // It was stopped before it was sent, and that run only reconnected.
        const unsent = { ...outgoing, runId: randomUUID(), isRefused: true };
        outboxes.update(threadId, (outbox) => [unsent, ...outbox]);
      }
      setSendingIn((current) => (current === threadId ? undefined : current));
    }

    const timer = setInterval(() => {
      if (agent.isRunning || agent.threadId !== threadId) return;
      clearInterval(timer);
      void send(next);
    }, SETTLE_MS);
    return () => clearInterval(timer);
  }, [copilotkit, agent, threadId, next, isFree, sendingIn]);
}
