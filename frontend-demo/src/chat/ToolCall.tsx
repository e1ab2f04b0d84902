import { Wrench } from 'lucide-react';

import { useArguments } from './arguments';

interface Props {
  name: string;
  toolCallId: string;
  result?: string;
}

export function ToolCall({ name, toolCallId, result }: Props) {
  const json = useArguments(toolCallId);
  return (
    <div className="tool-call" role="group" aria-label={name}>
      <Wrench size={14} />
      <b>{name}</b>
      <code>{json}</code>
      {result !== undefined && <samp>{result}</samp>}
    </div>
  );
}
