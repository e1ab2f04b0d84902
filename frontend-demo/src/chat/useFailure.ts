import { useAgent } from '@copilotkit/react-core/v2';
import { useEffect, useState } from 'react';

/** Why the latest run failed, if it did. CopilotChat only logs this. */
export function useFailure() {
  const { agent } = useAgent({ updates: [] });
  const [failure, setFailure] = useState<string>();

  useEffect(() => {
    const subscription = agent.subscribe({
      onRunStartedEvent: () => setFailure(undefined),
      onRunErrorEvent: ({ event }) => setFailure(event.message),
    });
    return subscription.unsubscribe;
  }, [agent]);

  return failure;
}
