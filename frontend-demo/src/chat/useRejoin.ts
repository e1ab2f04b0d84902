import { CopilotKitCoreErrorCode, useAgent, useCopilotKit } from '@copilotkit/react-core/v2';
import { useEffect, useRef, useState } from 'react';

import type { Feed } from '../events/useFeed';

// Spaces out attempts, and lets a frontend tool post its result before the history is replaced.
const SETTLE_MS = 200;

/** Whether the thread has moved on without this tab: in another tab, or while a stream was cut. */
function useIsBehind(latestRun: Feed['latestRun']) {
  const { agent } = useAgent({ updates: [] });
  const [isBehind, setBehind] = useState(false);
  const ownRunIds = useRef(new Set<string>());

  useEffect(() => {
    let hasEnded = false;
    const subscription = agent.subscribe({
      onRunInitialized({ input }) {
        // The gateway brings a tab up to date in every run and every connect.
        setBehind(false);
        ownRunIds.current.add(input.runId);
        hasEnded = false;
      },
      onEvent({ event }) {
        hasEnded = event.type === 'RUN_FINISHED' || event.type === 'RUN_ERROR';
      },
      onRunFinalized() {
        if (!hasEnded) setBehind(true);
      },
    });
    return subscription.unsubscribe;
  }, [agent]);

  useEffect(() => {
    if (latestRun && !ownRunIds.current.delete(latestRun.runId)) setBehind(true);
  }, [latestRun]);

  return isBehind;
}

/**
 * Connects again whenever the tab is behind; CopilotKit by itself connects only once.
 * Returns a key for CopilotChat, which will not send after a failed connect until it is remounted.
 */
export function useRejoin({ status, latestRun }: Feed): number {
  const { copilotkit } = useCopilotKit();
  const { agent } = useAgent();
  const [chatKey, setChatKey] = useState(0);
  const connectFailed = useRef(false);
  const shouldRejoin = useIsBehind(latestRun) && status === 'live' && !agent.isRunning;

  useEffect(() => {
    const subscription = copilotkit.subscribe({
      onError({ code }) {
        if (code === CopilotKitCoreErrorCode.AGENT_CONNECT_FAILED) connectFailed.current = true;
      },
    });
    return subscription.unsubscribe;
  }, [copilotkit]);

  useEffect(() => {
    if (!shouldRejoin) return;
    const timer = setTimeout(() => {
      if (connectFailed.current) setChatKey((key) => key + 1);
      else void copilotkit.connectAgent({ agent });
      connectFailed.current = false;
    }, SETTLE_MS);
    return () => clearTimeout(timer);
  }, [shouldRejoin, copilotkit, agent]);

  return chatKey;
}
