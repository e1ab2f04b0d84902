// The pins are shared state, which the gateway takes only with a run. So an unpin is saved at once
// as a mark in the thread's metadata, and the next run from any tab takes it out of the state.
import { useAgent } from '@copilotkit/react-core/v2';
import { useCallback, useEffect, useRef, useState } from 'react';

import type { Feed } from '../events/useFeed';
import { threadPath, useRequest } from '../requests';
import { usePolling } from '../usePolling';

const MARK = 'unpinned:';

type Metadata = Record<string, unknown>;

interface Row {
  id: string;
  metadata?: Metadata;
}

function pinsOf(state: { pinned?: string[] }, row?: Row): string[] {
  return (state.pinned ?? []).filter((orderId) => !row?.metadata?.[MARK + orderId]);
}

export function usePins(threadId: string, latestRun: Feed['latestRun']) {
  const { agent } = useAgent();
  const request = useRequest();
  const [row, setRow] = useState<Row>();
  // A run may start before the next render.
  const latest = useRef<{ row?: Row; changes: number }>({ changes: 0 }).current;
  const hasPins = pinsOf(agent.state).length > 0;

  const refresh = useCallback(async () => {
    if (!hasPins) return;
    const { changes } = latest;
    const loaded = await request<Row>('GET', threadPath(threadId, '/row')).catch(console.warn);
    const isCurrent = changes === latest.changes && threadId === agent.threadId;
    if (loaded && isCurrent) setRow((latest.row = loaded));
  }, [agent, request, threadId, hasPins, latest]);
  useEffect(() => void refresh(), [latestRun, refresh]);
  usePolling(refresh);

  useEffect(() => {
    return agent.subscribe({
      onRunInitialized({ state }) {
        if (!state.pinned || latest.row?.id !== agent.threadId) return;
        return { state: { ...state, pinned: pinsOf(state, latest.row) } };
      },
    }).unsubscribe;
  }, [agent, latest]);

  async function save(metadata: Metadata) {
    const saved = await request<Row>('PATCH', threadPath(agent.threadId), { metadata });
    latest.changes += 1;
    if (saved.id === agent.threadId) setRow((latest.row = saved));
  }

  async function pin(orderId: string) {
    const { threadId: pinnedIn } = agent;
    await save({ [MARK + orderId]: null });
    if (agent.threadId !== pinnedIn) throw new Error('The user has left the conversation.');
    agent.setState({ ...agent.state, pinned: [...new Set(pinsOf(agent.state)).add(orderId)] });
  }

  function unpin(orderId: string) {
    // Metadata is small, so the marks that a run has dealt with go.
    const wanted = pinsOf(agent.state).map((each) => MARK + each);
    const spent = Object.keys(row?.metadata ?? {})
      .filter((key) => key.startsWith(MARK) && !wanted.includes(key))
      .map((key) => [key, null]);
    return save({ ...Object.fromEntries(spent), [MARK + orderId]: true });
  }

  return { pinned: row?.id === threadId ? pinsOf(agent.state, row) : [], pin, unpin };
}
