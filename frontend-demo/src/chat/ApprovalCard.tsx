import { type Interrupt, type Message, useAgent } from '@copilotkit/react-core/v2';
import { ShieldCheck } from 'lucide-react';
import { type FormEvent, useState } from 'react';

type Arguments = Record<string, unknown>;

interface Approval {
  approved: boolean;
  editedArgs?: Arguments;
}

interface Props {
  interrupt: Interrupt;
  onAnswer: (approval: Approval) => void;
}

function argumentsOf(messages: Message[], toolCallId?: string): Arguments {
  const call = messages
    .flatMap((message) => (message.role === 'assistant' && message.toolCalls) || [])
    .find(({ id }) => id === toolCallId);
  return JSON.parse(call?.function.arguments || '{}');
}

/** Asks before a tool runs. Arguments that are strings can be changed first. */
export function ApprovalCard({ interrupt, onAnswer }: Props) {
  const { agent } = useAgent();
  const [edits, setEdits] = useState<Arguments>();
  // CopilotKit holds an answer back until every open approval has one. An interrupt that comes
  // back, because its answer was refused, is a new object and so opens the card again.
  const [answered, setAnswered] = useState<Interrupt>();
  const values = edits ?? argumentsOf(agent.messages, interrupt.toolCallId);

  function answer(approval: Approval) {
    setAnswered(interrupt);
    onAnswer(approval);
  }

  function approve(event: FormEvent) {
    event.preventDefault();
    answer({ approved: true, editedArgs: edits });
  }

  return (
    <form className="approval" aria-label="Approval" onSubmit={approve}>
      <fieldset disabled={answered === interrupt}>
        <h3><ShieldCheck size={18} /> {interrupt.message}</h3>
        {Object.entries(values).map(([name, value]) => (
          <label key={name}>
            {name}
            <input
              className="field"
              value={typeof value === 'string' ? value : JSON.stringify(value)}
              readOnly={typeof value !== 'string'}
              onChange={(event) => setEdits({ ...values, [name]: event.target.value })}
            />
          </label>
        ))}
        <footer>
          <button className="button primary">Approve</button>
          <button className="button" type="button" onClick={() => answer({ approved: false })}>
            Deny
          </button>
        </footer>
      </fieldset>
    </form>
  );
}
