import { type Interrupt, useAgent, useCopilotKit } from '@copilotkit/react-core/v2';
import { useState } from 'react';

import { ApprovalCard } from './ApprovalCard';

/**
 * Sends the answers once every card has one. CopilotKit's resolve() would show each as its tool's
 * result before the gateway has it.
 */
export function Approvals({ interrupts }: { interrupts: Interrupt[] }) {
  const { copilotkit } = useCopilotKit();
  const { agent } = useAgent({ updates: [] });
  // An interrupt that comes back, because its answer was refused, is a new object.
  const [answers, setAnswers] = useState(new Map<Interrupt, object>());
  const isSending = interrupts.every((each) => answers.has(each));

  function answer(interrupt: Interrupt, payload: object) {
    const all = new Map(answers).set(interrupt, payload);
    setAnswers(all);
    if (!interrupts.every((each) => all.has(each))) return;
    const resume = interrupts.map((each) => (
      { interruptId: each.id, status: 'resolved' as const, payload: all.get(each) }
    ));
    void copilotkit.runAgent({ agent, resume });
  }

  const progress = isSending ? 'Sending your answer…' : 'This is sent once all are answered.';
  return interrupts.map((interrupt, index) => (
    <ApprovalCard
      key={interrupt.id}
      interrupt={interrupt}
      takesFocus={index === interrupts.findIndex((each) => !answers.has(each))}
      progress={answers.has(interrupt) ? progress : undefined}
      onAnswer={(payload) => answer(interrupt, payload)}
    />
  ));
}
