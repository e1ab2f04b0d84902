import { CopilotChatInput, type CopilotChatInputProps, useAgent } from '@copilotkit/react-core/v2';
import { Paperclip, X } from 'lucide-react';
import { type ChangeEvent, useEffect, useRef } from 'react';

import { ignoreSecondClick } from '../clicks';
import { GATEWAY_URL } from '../gateway';
import { IconButton } from '../IconButton';
import { Problem } from '../Problem';
import { send, useAction } from '../requests';
import { useStored } from '../stored';
import { attachments, contentOf, drafts, type Part } from '../typed';
import { useThread } from './context';
import { Outbox } from './Outbox';
import { enqueue } from './useOutbox';

/** The message names the upload, so that a draft stays small enough to keep. */
async function upload(file: File): Promise<Part> {
  const path = `/files?name=${encodeURIComponent(file.name)}`;
  const init = { method: 'POST', body: file };
  const { url, mimeType } = await send<{ url: string; mimeType: string }>(fetch, path, init);
  return {
    type: mimeType.startsWith('image/') ? 'image' : 'document',
    source: { type: 'url', value: GATEWAY_URL + url, mimeType },
    metadata: { filename: file.name },
  };
}

function nameOf(part: Part) {
  return (part as { metadata?: { filename?: string } }).metadata?.filename ?? 'File';
}

function DraftInput(props: CopilotChatInputProps) {
  const { threadId } = useThread();
  const { agent } = useAgent();
  const [draft, files] = [useStored(drafts, threadId), useStored(attachments, threadId)];
  const { isPending: isUploading, problem, perform } = useAction();
  const picker = useRef<HTMLInputElement>(null);
  const root = useRef<HTMLDivElement>(null);
  const awaitsApproval = agent.pendingInterrupts.length > 0;

  // The approval's card takes the focus with it when it goes.
  useEffect(() => {
    if (!awaitsApproval) return;
    const input = root.current?.querySelector('textarea');
    return () => {
      requestAnimationFrame(() => document.activeElement === document.body && input?.focus());
    };
  }, [awaitsApproval]);

  function attach({ target }: ChangeEvent<HTMLInputElement>) {
    const [file] = target.files ?? [];
    target.value = '';
    if (!file) return;
    void perform(`${file.name} was not attached.`, async () => {
      const part = await upload(file);
      attachments.update(threadId, (earlier) => [...earlier, part]);
    });
  }

  function submit(text: string) {
    enqueue(threadId, contentOf(text, files));
    attachments.set(threadId);
  }

  return (
    <div ref={root} onClickCapture={ignoreSecondClick}>
      <div className="tray">
        <Outbox threadId={threadId} />
        <Problem text={problem} />
        <ul className="chips" aria-label="Attachments">
          {files.map((part, index) => (
            <li key={index}>
              {nameOf(part)}
              <IconButton
                icon={X}
                label={`Remove ${nameOf(part)}`}
                onClick={() => attachments.set(threadId, files.toSpliced(index, 1))}
              />
            </li>
          ))}
          {isUploading && <li>Uploading…</li>}
        </ul>
        <input ref={picker} type="file" hidden onChange={attach} />
      </div>
      <CopilotChatInput
        {...props}
        // Otherwise the button would stop the answer, and not send what was typed.
        isRunning={props.isRunning && draft.trim() === ''}
        value={draft}
        onChange={(text) => drafts.set(threadId, text)}
        onSubmitMessage={isUploading ? undefined : submit}
        textArea={{ disabled: awaitsApproval }}
        onAddFile={isUploading ? undefined : () => picker.current?.click()}
        addMenuButton={AttachButton}
      />
    </div>
  );
}

function AttachButton({ onAddFile }: { onAddFile?: () => void }) {
  return (
    <IconButton icon={Paperclip} label="Attach a file" disabled={!onAddFile} onClick={onAddFile} />
  );
}

/** The stock input, with a draft that is kept, attachments and the outbox. */
export const Composer = Object.assign(DraftInput, CopilotChatInput);
