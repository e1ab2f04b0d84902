// The set-up that most tests share: an order desk on a hand-driven model and hand-driven tools.
import { Client } from './client.js';
import { startGateway, writeConfig } from './gateway.js';
import { startModel } from './model-mock.js';
import { startRedis } from './redis.js';
import { startTools } from './tool-mock.js';

export const THREAD = 'thread-1';
export const INSTRUCTIONS = 'Help customers with their orders.';
export const QUICK_RETRY = { maxAttempts: 3, initialInterval: '10ms' };
export const NO_RETRY = { maxAttempts: 1 };

export const ORDER_SCHEMA = {
  type: 'object',
  properties: { orderId: { type: 'string' } },
  required: ['orderId'],
};

/** A tool for a client to offer. */
export const PICK = {
  name: 'pick',
  description: 'Let the user pick a colour.',
  parameters: { type: 'object', properties: {} },
};

// Calls for the model to make. `lookup` runs at once, `cancel` needs approval.
export const lookup = (id, orderId = 'O-7') => ({ id, name: 'lookup', input: { orderId } });
export const cancel = (id, orderId = 'O-7') => ({ id, name: 'cancel', input: { orderId } });
export const pick = (id) => ({ id, name: 'pick', input: {} });

/** The agent's configuration. `changes` may have `agent`, `model`, `lookup` and `cancel`. */
export function deskAgent(modelUrl, toolsUrl, changes = {}) {
  const tool = (name, description) => ({
    description,
    parameters: ORDER_SCHEMA,
    url: `${toolsUrl}/${name}`,
    retry: QUICK_RETRY,
  });
  const model = { api: 'openai-chat', url: `${modelUrl}/v1`, name: 'mock', retry: QUICK_RETRY };
  return {
    instructions: INSTRUCTIONS,
    model: { ...model, ...changes.model },
    tools: {
      lookup: { ...tool('lookup', 'Look up an order.'), ...changes.lookup },
      cancel: { ...tool('cancel', 'Cancel an order.'), needsApproval: true, ...changes.cancel },
    },
    ...changes.agent,
  };
}

/**
 * Starts Redis, the mocks and one gateway, with a client for THREAD. `changes` is deskAgent()'s,
 * plus `config` for top-level keys, and `redis` for startRedis() or a `store` in its place. It may
 * be a function of the mocks.
 */
export async function startDesk(t, changes = {}) {
  const model = await startModel(t);
  const tools = await startTools(t);
  const settings = typeof changes === 'function' ? changes({ model, tools }) : changes;
  const redis = settings.store ?? (await startRedis(t, settings.redis));
  const agents = { default: deskAgent(model.url, tools.url, settings) };
  const config = writeConfig(t, { agents, ...settings.config });
  const startNode = () => startGateway(t, ['--config', config, '--redis', redis.url]);
  const gateway = await startNode();
  return { redis, model, tools, gateway, startNode, client: new Client(gateway, THREAD) };
}

/** One whole turn of text. Resolves with the model's request. */
export async function chat({ client, model }, question, answer, parameters) {
  const run = client.say(question, parameters);
  const request = await model.answer(answer);
  await run.endsIn('success');
  return request;
}

/** Starts a turn and leaves it in mid-answer, with "Hel" delivered. */
export async function startAnswer({ client, model }, parameters) {
  const run = client.say('Hi', parameters);
  const completion = await model.next();
  completion.text('Hel');
  await run.shows('assistant: Hel');
  return { run, completion };
}

/** Takes a turn to the approval of call `c1`, and resolves with its interrupt. */
export async function reachApproval({ client, model }) {
  const run = client.say('Cancel O-7.');
  await model.callTools(cancel('c1'));
  await run.endsIn('interrupt');
  return run.interrupts[0];
}
