import './threads.css';

import { type Thread, useThreads } from '@copilotkit/react-core/v2';
import { Plus } from 'lucide-react';
import { useEffect, useState } from 'react';

import type { Feed } from '../events/useFeed';
import { AGENT_ID } from '../gateway';
import icon from '../icon.svg';
import { ThreadRow } from './ThreadRow';

const PAGE_SIZE = 20;

interface Props {
  threadId: string;
  latestRun: Feed['latestRun'];
  /** Without an id, opens a new thread. */
  onOpen: (threadId?: string) => void;
}

export function ThreadList({ threadId, latestRun, onOpen }: Props) {
  const [includeArchived, setIncludeArchived] = useState(false);
  const list = useThreads({ agentId: AGENT_ID, includeArchived, limit: PAGE_SIZE });
  const { refetchThreads } = list;

  // A run adds its thread to the list, or moves it to the top.
  useEffect(() => refetchThreads(), [latestRun, refetchThreads]);

  function toggleArchived({ id, archived }: Thread) {
    return archived ? list.unarchiveThread(id) : list.archiveThread(id);
  }

  async function remove({ id }: Thread) {
    if (!confirm('Delete this conversation for good?')) return;
    await list.deleteThread(id);
    if (id === threadId) onOpen();
  }

  return (
    <nav className="threads" aria-label="Conversations">
      <header className="bar">
        <img src={icon} alt="" width={26} height={26} />
        <h1>Order desk</h1>
      </header>
      <button className="button" onClick={() => onOpen()}>
        <Plus size={16} /> New conversation
      </button>
      <ul>
        {list.threads.map((thread) => (
          <ThreadRow
            key={thread.id}
            thread={thread}
            isOpen={thread.id === threadId}
            onOpen={() => onOpen(thread.id)}
            onRename={(name) => list.renameThread(thread.id, name)}
            onToggleArchived={() => toggleArchived(thread)}
            onDelete={() => remove(thread)}
          />
        ))}
      </ul>
      {list.hasMoreThreads && (
        <button className="button" onClick={list.fetchMoreThreads}>Show older</button>
      )}
      {list.error && <p className="problem" role="alert">{list.error.message}</p>}
      <label>
        <input
          type="checkbox"
          checked={includeArchived}
          onChange={(event) => setIncludeArchived(event.target.checked)}
        />
        Show archived
      </label>
    </nav>
  );
}
