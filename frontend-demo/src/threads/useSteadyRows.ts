import type { Thread } from '@copilotkit/react-core/v2';
import { useState } from 'react';

/**
 * While `isHeld`, each row keeps its place and new ones join at the end, so nothing moves under a
 * pointer or a finger. Another `view` starts afresh. Only a row given to `release` may then leave.
 */
export function useSteadyRows(threads: Thread[], isHeld: boolean, view: string) {
  const [shown, setShown] = useState({ threads, isHeld, view, rows: threads });
  const [releasedIds, setReleasedIds] = useState<string[]>([]);
  const release = (id: string) => setReleasedIds((earlier) => [...earlier, id]);

  function inPlace(): Thread[] {
    const rows = new Map(shown.rows.map((row) => [row.id, row]));
    for (const id of releasedIds) if (!threads.some((thread) => thread.id === id)) rows.delete(id);
    for (const thread of threads) rows.set(thread.id, thread);
    return [...rows.values()];
  }

  if (threads !== shown.threads || isHeld !== shown.isHeld || view !== shown.view) {
    setShown({ threads, isHeld, view, rows: isHeld && view === shown.view ? inPlace() : threads });
  }
  return { rows: shown.rows, release };
}
