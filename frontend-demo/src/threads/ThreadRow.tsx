import type { Thread } from '@copilotkit/react-core/v2';
import { Archive, ArchiveRestore, Pencil, Trash2 } from 'lucide-react';
import { type KeyboardEvent, useState } from 'react';

import { IconButton } from '../IconButton';

interface Props {
  thread: Thread;
  isOpen: boolean;
  onOpen: () => void;
  onRename: (name: string) => void;
  onToggleArchived: () => void;
  onDelete: () => void;
}

export function ThreadRow({ thread, isOpen, onOpen, onRename, onToggleArchived, onDelete }: Props) {
  const [isRenaming, setRenaming] = useState(false);
  const name = thread.name ?? 'Untitled';

  function onKeyDown({ key, currentTarget }: KeyboardEvent<HTMLInputElement>) {
    const newName = currentTarget.value.trim();
    if (key === 'Enter' && newName) onRename(newName);
    if (key === 'Enter' || key === 'Escape') setRenaming(false);
  }

  if (isRenaming) {
    return (
      <li>
        <input
          className="field"
          aria-label="Name"
          defaultValue={name}
          autoFocus
          onFocus={(event) => event.target.select()}
          onKeyDown={onKeyDown}
          onBlur={() => setRenaming(false)}
        />
      </li>
    );
  }

  return (
    <li aria-current={isOpen} data-archived={thread.archived}>
      <button className="name" onClick={onOpen}>{name}</button>
      <IconButton icon={Pencil} label="Rename" onClick={() => setRenaming(true)} />
      <IconButton
        icon={thread.archived ? ArchiveRestore : Archive}
        label={thread.archived ? 'Restore' : 'Archive'}
        onClick={onToggleArchived}
      />
      <IconButton icon={Trash2} label="Delete" onClick={onDelete} />
    </li>
  );
}
