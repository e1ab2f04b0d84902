import './threads.css';

import { Plus } from 'lucide-react';
import { useEffect, useState } from 'react';

import { ignoreSecondClick } from '../clicks';
import type { Feed } from '../events/useFeed';
import icon from '../icon.svg';
import { forgetThread } from '../typed';
import { ThreadRow } from './ThreadRow';
import { Unsent } from './Unsent';
import { useSteadyRows } from './useSteadyRows';
import { useThreadList } from './useThreadList';

const touchScreen = matchMedia('(pointer: coarse)');

interface Props {
  threadId: string;
  latestRun: Feed['latestRun'];
  coversChat: boolean;
  /** Without an id, opens a new thread. */
  onOpen: (threadId?: string) => void;
}

export function ThreadList({ threadId, latestRun, coversChat, onOpen }: Props) {
  const [includeArchived, setIncludeArchived] = useState(false);
  const { threads, hasArchived, problem, refresh, showOlder } = useThreadList(includeArchived);
  const [isPointedAt, setPointedAt] = useState(false);
  // Nothing tells that a finger is near, so there only the user's own conversation sorts the list.
  const mayBeTouched = coversChat || (touchScreen.matches && threads[0]?.id !== threadId);
  const view = `${coversChat} ${hasArchived}`;
  const { rows, release } = useSteadyRows(threads, isPointedAt || mayBeTouched, view);

  // A run adds its thread to the list, or moves it to the top.
  useEffect(() => void refresh(), [latestRun, refresh]);

  function onChanged(id: string) {
    release(id);
    return refresh();
  }

  function onDeleted(id: string) {
    forgetThread(id);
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
      <ul
        onPointerEnter={() => setPointedAt(true)}
        onPointerLeave={() => setPointedAt(false)}
        onClickCapture={ignoreSecondClick}
      >
        {rows.map((thread) => (
          <ThreadRow
            key={thread.id}
            thread={thread}
            isOpen={thread.id === threadId}
            onOpen={() => onOpen(thread.id)}
            onChanged={() => onChanged(thread.id)}
            onDeleted={() => onDeleted(thread.id)}
          />
        ))}
      </ul>
      {showOlder && <button className="button" onClick={showOlder}>Show older</button>}
      <Unsent threadId={threadId} onOpen={onOpen} />
      {problem && <p className="note">{problem}</p>}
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
