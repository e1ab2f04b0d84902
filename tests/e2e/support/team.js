// A composite as the agent `default`, whose members share a hand-driven model and tools.
import { Client } from './client.js';
import { deskAgent, NO_RETRY, THREAD } from './desk.js';
import { startGateway, writeConfig } from './gateway.js';
import { startModel } from './model-mock.js';
import { startRedis } from './redis.js';
import { startTools } from './tool-mock.js';

const KINDS = ['upstream', 'sequence', 'parallel', 'race', 'loop', 'route', 'each'];

export const USAGE = { usage: { prompt_tokens: 10, completion_tokens: 1 } };

/** An agent's keys for a typed answer with these properties. */
export const typed = (properties) => ({ output: { type: 'object', properties } });

/** An agent's keys for a `lookup` that needs a resource. */
export function boxed({ url }) {
  const box = { open: `${url}/open`, close: `${url}/close` };
  return { lookup: { resource: 'box' }, resources: { box } };
}

/** An agent of no other kind is the order desk, on a model that has the agent's name. */
function complete(agents, model, tools) {
  const entries = Object.entries(agents).map(([name, agent]) => {
    if (KINDS.some((kind) => kind in agent)) return [name, agent];
    const { cancel, lookup, retry = NO_RETRY, ...rest } = agent;
    const changes = { model: { name, retry }, cancel, lookup, agent: rest };
    return [name, deskAgent(model.url, tools.url, changes)];
  });
  return Object.fromEntries(entries);
}

/** `agents` may be a function of the mocks, and `config` has the other top-level keys. */
export async function startTeam(t, agents, config = {}, redisOptions = {}) {
  const model = await startModel(t);
  const tools = await startTools(t);
  const redis = await startRedis(t, redisOptions);
  const startNode = (these = agents) => {
    const given = typeof these === 'function' ? these({ model, tools }) : these;
    const file = writeConfig(t, { agents: complete(given, model, tools), ...config });
    return startGateway(t, ['--config', file, '--redis', redis.url]);
  };
  const gateway = await startNode();
  const asked = (name, last = '') => {
    const fits = ({ body, conversation }) => {
      return body.model === name && conversation.at(-1).endsWith(last);
    };
    return model.next(fits);
  };
  const answers = async (name, answer, ending) => {
    const completion = await asked(name);
    completion.text(typeof answer === 'string' ? answer : JSON.stringify(answer)).finish(ending);
    return completion;
  };
  const calls = async (name, ...wanted) => {
    const completion = await asked(name);
    wanted.forEach((call, index) => completion.call(call, index));
    completion.finish();
    return completion;
  };
  const client = new Client(gateway, THREAD);
  return { redis, model, tools, gateway, startNode, client, asked, answers, calls };
}

/** Each start and end of a subagent, such as `+a`, `+b in a`, `-b` and `!a stopped`. */
export function castOf({ events }) {
  const names = new Map();
  return events.flatMap(({ type, subagentRunId, name, parentSubagentRunId, outcome, code }) => {
    if (type === 'SUBAGENT_STARTED') {
      names.set(subagentRunId, name);
      return `+${name}${parentSubagentRunId ? ` in ${names.get(parentSubagentRunId)}` : ''}`;
    }
    const who = names.get(subagentRunId);
    if (type === 'SUBAGENT_ERROR') return `!${who} ${code}`;
    if (type !== 'SUBAGENT_FINISHED') return [];
    return outcome.type === 'success' ? `-${who}` : `~${who}`;
  });
}

export function idOf(run, name) {
  return run.events.find((event) => event.type === 'SUBAGENT_STARTED' && event.name === name)
    .subagentRunId;
}
