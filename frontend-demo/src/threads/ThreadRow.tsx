import type { Thread } from '@copilotkit/react-core/v2';
import { Archive, ArchiveRestore, Pencil, Trash2 } from 'lucide-react';
import { type KeyboardEvent, useEffect, useState } from 'react';

import { IconButton } from '../IconButton';
import { Problem } from '../Problem';
import { threadPath, useAction, useRequest } from '../requests';
import { useStored } from '../stored';
import { newNames } from '../typed';

interface Props {
  thread: Thread;
  isOpen: boolean;
  onOpen: () => void;
  onChanged: () => Promise<void>;
  onDeleted: () => void;
}

export function ThreadRow({ thread, isOpen, onOpen, onChanged, onDeleted }: Props) {
  const request = useRequest();
  const { isPending, problem, perform } = useAction();
  const newName = useStored(newNames, thread.id);
  const setNewName = (text?: string) => void newNames.set(thread.id, text);
  // A name that comes back after a reload must not take the focus, whose loss would save it.
  const [takesFocus, setTakesFocus] = useState(false);
  const name = thread.name ?? 'Untitled';
  const path = threadPath(thread.id);

  // The name was saved, but the page was gone before it learnt so.
  useEffect(() => {
    if (newNames.get(thread.id)?.trim() === name) newNames.set(thread.id);
  }, [thread.id, name]);

  async function change(members: object) {
    await request('PATCH', path, members);
    await onChanged();
  }

  function startRenaming() {
    setTakesFocus(true);
    setNewName(name);
  }

  /** The field stays open until the gateway has the name. */
  function rename() {
    if (isPending) return;
    const trimmed = newName?.trim();
    if (!trimmed || trimmed === name) return setNewName(undefined);
    void perform('The name was not saved.', async () => {
      await change({ name: trimmed });
      setNewName(undefined);
    });
  }

  function toggleArchived() {
    void perform('Nothing changed.', () => change({ archived: !thread.archived }));
  }

  function remove() {
    if (!confirm(`Delete “${name}” for good?`)) return;
    void perform('It was not deleted.', async () => {
      await request('DELETE', path);
      onDeleted();
      await onChanged();
    });
  }

  function onKeyDown({ key, nativeEvent }: KeyboardEvent) {
    if (key === 'Enter' && !nativeEvent.isComposing) rename();
    if (key === 'Escape') setNewName(undefined);
  }

  return (
    <li aria-current={isOpen} aria-busy={isPending} data-archived={thread.archived}>
      {newName === null ? (
        <>
          <button className="name" onClick={onOpen}>{name}</button>
          <IconButton icon={Pencil} label="Rename" onClick={startRenaming} />
          <IconButton
            icon={thread.archived ? ArchiveRestore : Archive}
            label={thread.archived ? 'Restore' : 'Archive'}
            onClick={toggleArchived}
          />
          <IconButton icon={Trash2} label="Delete" onClick={remove} />
        </>
      ) : (
        <input
          className="field"
          aria-label="Name"
          value={newName}
          readOnly={isPending}
          autoFocus={takesFocus}
          onFocus={(event) => event.target.select()}
          onChange={(event) => setNewName(event.target.value)}
          onKeyDown={onKeyDown}
          onBlur={rename}
        />
      )}
      <Problem text={problem} />
    </li>
  );
}
