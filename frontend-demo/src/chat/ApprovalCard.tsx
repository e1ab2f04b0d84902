import type { Interrupt } from '@copilotkit/react-core/v2';
import { exactPayload } from 'agui-gateway-sdk/copilotkit';
import { ShieldCheck } from 'lucide-react';
import { type FormEvent, useEffect, useRef } from 'react';

import { useStored } from '../stored';
import { argumentEdits } from '../typed';
import { type Member, membersOf, objectOf, useArguments } from './arguments';
import { useThread } from './context';

interface Props {
  interrupt: Interrupt;
  takesFocus: boolean;
  /** What has become of the answer, once there is one. */
  progress?: string;
  onAnswer: (payload: object) => void;
}

const isString = (json: string) => json.startsWith('"');

/** Asks before a tool runs. Arguments that are strings can be changed first. */
export function ApprovalCard({ interrupt, takesFocus, progress, onAnswer }: Props) {
  const { threadId } = useThread();
  const form = useRef<HTMLFormElement>(null);
  // The card comes and goes with the connection. It must never return with the old arguments.
  const edits = useStored(argumentEdits, threadId)[interrupt.id];
  const proposed = membersOf(useArguments(interrupt.toolCallId));
  const values = proposed.map(([name, json]): Member => (
    [name, edits && Object.hasOwn(edits, name) ? JSON.stringify(edits[name]) : json]
  ));

  // Not the button, or an Enter that was meant for a message would approve.
  useEffect(() => {
    const isTypingElsewhere = document.activeElement?.matches('.field');
    if (takesFocus && !isTypingElsewhere) form.current?.focus();
  }, [takesFocus]);

  function edit(name: string, value: string) {
    const edited = { ...edits, [name]: value };
    argumentEdits.update(threadId, (all) => ({ ...all, [interrupt.id]: edited }));
  }

  function approve(event: FormEvent) {
    event.preventDefault();
    if (!edits) return onAnswer({ approved: true });
    onAnswer(exactPayload(`{"approved":true,"editedArgs":${objectOf(values)}}`));
  }

  return (
    <form ref={form} className="approval" aria-label="Approval" tabIndex={-1} onSubmit={approve}>
      <fieldset disabled={progress !== undefined}>
        <h3><ShieldCheck size={18} /> {interrupt.message}</h3>
        {values.map(([name, json], index) => (
          <label key={name}>
            {name}
            <input
              className="field"
              value={isString(json) ? JSON.parse(json) : json}
              readOnly={!isString(json)}
              required={proposed[index]?.[1] !== '""'}
              pattern=".*\S.*"
              title="This cannot be blank."
              onChange={(event) => edit(name, event.target.value)}
            />
          </label>
        ))}
        <footer>
          <button className="button primary">Approve</button>
          <button className="button" type="button" onClick={() => onAnswer({ approved: false })}>
            Deny
          </button>
        </footer>
      </fieldset>
      {progress && <p className="note" role="status">{progress}</p>}
    </form>
  );
}
