import './chat.css';

import {
  CopilotChat,
  CopilotChatView,
  type CopilotChatViewProps,
  useAgent,
  useInterrupt,
  useRenderTool,
} from '@copilotkit/react-core/v2';
import type { DurableStatus } from 'agui-gateway-sdk/copilotkit';

import type { Feed } from '../events/useFeed';
import { Answer } from './Answer';
import { Approvals } from './Approvals';
import { Composer } from './Composer';
import { ThreadContext, useThread } from './context';
import { Question } from './Question';
import { SCROLL_VIEW } from './scrolling';
import { ToolCall } from './ToolCall';
import { Trouble } from './Trouble';
import { useBranches } from './useBranches';
import { enqueue, useOutbox } from './useOutbox';
import { useRatings } from './useRatings';
import { useSuggestions } from './useSuggestions';

const MESSAGE_VIEW = {
  assistantMessage: Answer,
  userMessage: Question,
  toolCallDisplay: 'separate',
} as const;

const LABELS = {
  chatInputPlaceholder: 'Ask about an order',
  chatDisclaimerText: 'Reload, open a second tab or restart the gateway. The conversation goes on.',
};

interface Props {
  threadId: string;
  status: DurableStatus;
  latestRun: Feed['latestRun'];
}

function ViewWithOutbox(props: CopilotChatViewProps) {
  const { threadId } = useThread();
  const { agent } = useAgent();
  const awaitsApproval = agent.pendingInterrupts.length > 0;
  useOutbox(threadId, !props.isConnecting && !props.isRunning && !awaitsApproval);

  return (
    <CopilotChatView
      {...props}
      scrollView={SCROLL_VIEW}
      suggestions={awaitsApproval ? [] : props.suggestions}
      onSelectSuggestion={({ message }) => enqueue(threadId, message)}
    />
  );
}

const View = Object.assign(ViewWithOutbox, CopilotChatView);

export function Chat({ threadId, status, latestRun }: Props) {
  const { agent, isReady } = useAgent();
  const branches = useBranches(threadId, latestRun);
  const ratings = useRatings(threadId, latestRun);

  useSuggestions();
  useRenderTool({ name: '*', render: ToolCall });
  useInterrupt({ render: ({ interrupts }) => <Approvals interrupts={interrupts} /> });

  return (
    <ThreadContext value={{ threadId, branches, ratings }}>
      <Trouble status={status} />
      {agent.messages.length === 0 && <h2 className="greeting">How can we help?</h2>}
      {isReady && (
        <CopilotChat
          threadId={threadId}
          labels={LABELS}
          chatView={View}
          messageView={MESSAGE_VIEW}
          input={Composer}
        />
      )}
    </ThreadContext>
  );
}
