// Runs a file from examples/ on aimock.
import { fileURLToPath } from 'node:url';

import { startAimock } from './aimock.js';
import { Client } from './client.js';
import { THREAD } from './desk.js';
import { startGateway } from './gateway.js';

export function examplePath(name) {
  return fileURLToPath(new URL(`../../../examples/${name}`, import.meta.url));
}

/** `steps` are the model's answers in order: a text, or `[tool, arguments]` for a call. */
export async function startToolExample(t, name, env, steps) {
  const aimock = await startAimock(t);
  steps.forEach((step, index) => {
    const predicate = ({ messages }) => {
      return messages.filter(({ role }) => role === 'assistant').length === index;
    };
    const toolCalls = [{ name: step[0], arguments: step[1] }];
    aimock.on({ predicate }, typeof step === 'string' ? { content: step } : { toolCalls });
  });
  const model = { OPENAI_BASE_URL: `${aimock.url}/v1`, OPENAI_API_KEY: 'model-key' };
  const gateway = await startGateway(t, ['--config', examplePath(name)], { ...model, ...env });
  const prompts = () => aimock.getRequests().map(({ body }) => body);
  const results = () => {
    const { messages } = prompts().at(-1);
    return messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
  };
  return { aimock, gateway, client: new Client(gateway, THREAD), prompts, results };
}
