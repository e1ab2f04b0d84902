import './chat.css';

import { CopilotChat, useAgent, useInterrupt, useRenderTool } from '@copilotkit/react-core/v2';

import type { Feed } from '../events/useFeed';
import { Answer } from './Answer';
import { ApprovalCard } from './ApprovalCard';
import { PinnedOrders } from './PinnedOrders';
import { ToolCall } from './ToolCall';
import { useFailure } from './useFailure';
import { useRejoin } from './useRejoin';
import { useSuggestions } from './useSuggestions';

const MESSAGE_VIEW = { assistantMessage: Answer, toolCallDisplay: 'separate' } as const;

const LABELS = {
  chatInputPlaceholder: 'Ask about an order',
  chatDisclaimerText: 'Reload, open a second tab or restart the gateway. The conversation goes on.',
};

export function Chat({ threadId, feed }: { threadId: string; feed: Feed }) {
  const { agent, isReady } = useAgent();
  const chatKey = useRejoin(feed);
  const failure = useFailure();
  // CopilotKit would show a message that it cannot send, and then lose it.
  const canSend = agent.pendingInterrupts.length === 0 && feed.status !== 'reconnecting';

  useSuggestions();
  useRenderTool({ name: '*', render: ToolCall });
  useInterrupt({
    render: ({ interrupts, resolve }) => (
      <>
        {interrupts.map((interrupt) => (
          <ApprovalCard
            key={interrupt.id}
            interrupt={interrupt}
            onAnswer={(answer) => resolve(answer, interrupt.id)}
          />
        ))}
      </>
    ),
  });

  return (
    <main className="chat" data-can-send={canSend}>
      <PinnedOrders />
      {feed.status === 'reconnecting' && (
        <p className="problem" role="alert">The gateway cannot be reached. Trying again…</p>
      )}
      {failure && <p className="problem" role="alert">{failure}</p>}
      {agent.messages.length === 0 && <h2 className="greeting">How can we help?</h2>}
      {/* The chat connects after the feed has begun, so that nothing can fall between the two. */}
      {isReady && feed.latestRun && (
        <CopilotChat
          key={chatKey}
          threadId={threadId}
          labels={LABELS}
          messageView={MESSAGE_VIEW}
          input={{ textArea: { disabled: !canSend } }}
        />
      )}
    </main>
  );
}
