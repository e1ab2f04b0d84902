import { Wrench } from 'lucide-react';

interface Props {
  name: string;
  parameters: unknown;
  result?: string;
}

export function ToolCall({ name, parameters, result }: Props) {
  return (
    <div className="tool-call" role="group" aria-label={name}>
      <Wrench size={14} />
      <b>{name}</b>
      <code>{JSON.stringify(parameters)}</code>
      {result !== undefined && <samp>{result}</samp>}
    </div>
  );
}
