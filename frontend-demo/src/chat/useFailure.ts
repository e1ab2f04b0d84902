import { useAgent } from '@copilotkit/react-core/v2';
import { useEffect, useState } from 'react';

/** Why the latest run failed, or was refused in part. CopilotChat shows neither. */
export function useFailure() {
  const { agent } = useAgent({ updates: [] });
  const [failure, setFailure] = useState<string>();

  useEffect(() => {
    const subscription = agent.subscribe({
      onRunStartedEvent: () => setFailure(undefined),
      onRunErrorEvent: ({ event }) => setFailure(event.message),
      onCustomEvent({ event }) {
        if (event.name === 'agui-gateway.notice') setFailure(event.value.message);
      },
    });
    return subscription.unsubscribe;
  }, [agent]);

  return failure;
}
