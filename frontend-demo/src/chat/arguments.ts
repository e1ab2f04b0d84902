// A call's arguments stay JSON text, since JSON.parse() rounds a long number such as a 64-bit id.
import { useAgent } from '@copilotkit/react-core/v2';

const STRING_OR_PUNCTUATION = /"(?:[^"\\]|\\.)*"|[{}[\],]/g;
const MEMBER = /^\s*("(?:[^"\\]|\\.)*")\s*:(.*)$/s;

export type Member = [name: string, json: string];

export function useArguments(toolCallId?: string): string {
  const { agent } = useAgent();
  const call = agent.messages
    .flatMap((message) => (message.role === 'assistant' && message.toolCalls) || [])
    .findLast(({ id }) => id === toolCallId);
  return call?.function.arguments ?? '';
}

/** Splits an object at its own commas. */
export function membersOf(json: string): Member[] {
  const members: Member[] = [];
  let depth = 0;
  let start = json.indexOf('{') + 1;
  for (const { 0: token, index } of json.matchAll(STRING_OR_PUNCTUATION)) {
    if (depth === 1 && (token === ',' || token === '}')) {
      const [, name, value] = MEMBER.exec(json.slice(start, index)) ?? [];
      if (name && value) members.push([JSON.parse(name), value.trim()]);
      start = index + 1;
    }
    if (token === '{' || token === '[') depth += 1;
    if (token === '}' || token === ']') depth -= 1;
  }
  return members;
}

export function objectOf(members: Member[]): string {
  return `{${members.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(',')}}`;
}
