import { useEffect } from 'react';

const INTERVAL_MS = 3000;

/** For what no stream announces. Calls `refresh` while the tab is visible, once at a time. */
export function usePolling(refresh: () => Promise<unknown>) {
  useEffect(() => {
    let isPending = false;
    const timer = setInterval(() => {
      if (document.hidden || isPending) return;
      isPending = true;
      void refresh().finally(() => (isPending = false));
    }, INTERVAL_MS);
    return () => clearInterval(timer);
  }, [refresh]);
}
