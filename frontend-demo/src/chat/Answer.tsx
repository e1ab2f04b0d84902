import {
  CopilotChatAssistantMessage,
  type CopilotChatAssistantMessageProps,
  useAgent,
  useCopilotKit,
} from '@copilotkit/react-core/v2';

function RegenerableMessage(props: CopilotChatAssistantMessageProps) {
  const { copilotkit } = useCopilotKit();
  const { agent } = useAgent();
  const isLast = agent.messages.at(-1)?.id === props.message.id;

  // The gateway answers again when a run ends at the latest question.
  function regenerate() {
    const question = agent.messages.findLastIndex(({ role }) => role === 'user');
    agent.setMessages(agent.messages.slice(0, question + 1));
    void copilotkit.runAgent({ agent });
  }

  return <CopilotChatAssistantMessage {...props} onRegenerate={isLast ? regenerate : undefined} />;
}

/** The stock message, with Regenerate on the last one. Its slot's type demands the static parts. */
export const Answer = Object.assign(RegenerableMessage, CopilotChatAssistantMessage);
