// CopilotKit's useThreads() shows a change before it is saved, and drops its older pages when it
// loads again. This shows only what the gateway has said.
import { type Thread, useAgent } from '@copilotkit/react-core/v2';
import { useCallback, useRef, useState } from 'react';

import { AGENT_ID } from '../gateway';
import { useRequest } from '../requests';
import { usePolling } from '../usePolling';

const PAGE_SIZE = 20;

interface Page {
  threads: Thread[];
  nextCursor: string | null;
}

export function useThreadList(includeArchived: boolean) {
  const { isReady } = useAgent({ updates: [] });
  const request = useRequest();
  const [wanted, setWanted] = useState(PAGE_SIZE);
  const [list, setList] = useState({ threads: [] as Thread[], hasOlder: false, includeArchived });
  const [problem, setProblem] = useState<string>();
  const loads = useRef({ started: 0, shown: 0 }).current;

  const refresh = useCallback(async () => {
    if (!isReady) return;
    const load = ++loads.started;
    const path = `/threads?agentId=${AGENT_ID}&includeArchived=${includeArchived}`;
    const threads = new Map<string, Thread>();
    let nextCursor: string | null = null;
    try {
      do {
        const cursor: string = nextCursor ? `&cursor=${encodeURIComponent(nextCursor)}` : '';
        const page = await request<Page>('GET', `${path}&limit=${PAGE_SIZE}${cursor}`);
        for (const thread of page.threads) threads.set(thread.id, thread);
        nextCursor = page.nextCursor;
      } while (nextCursor && threads.size < wanted);
      if (load < loads.shown) return;
      loads.shown = load;
      setList({ threads: [...threads.values()], hasOlder: nextCursor !== null, includeArchived });
      setProblem(undefined);
    } catch {
      setProblem('This list may be out of date.');
    }
  }, [isReady, request, includeArchived, wanted, loads]);

  // No stream announces a conversation that another tab or device starts.
  usePolling(refresh);

  const showOlder = list.hasOlder ? () => setWanted(wanted + PAGE_SIZE) : undefined;
  return { threads: list.threads, hasArchived: list.includeArchived, problem, refresh, showOlder };
}
