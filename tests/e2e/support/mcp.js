// An agent whose tools all come from one MCP server.
import { QUICK_RETRY, startDesk } from './desk.js';
import { MCP_PROGRAM, startMcpHttp } from './mcp-server.js';
import { startTools } from './tool-mock.js';

export const text = (words) => ({ content: [{ type: 'text', text: words }] });

/** `changes` is startDesk()'s. */
export function startDeskWith(t, server, changes) {
  const mcp = { desk: { retry: QUICK_RETRY, ...server } };
  return startDesk(t, { ...changes, agent: { tools: {}, mcp } });
}

/** Its `tools` get the server's calls. `http` has startMcpHttp()'s options. */
export async function startMcpDesk(t, transport, settings = {}, { http, ...changes } = {}) {
  const tools = await startTools(t);
  const mcp = transport === 'http' ? await startMcpHttp(t, tools.url, http) : null;
  const place = mcp ? { url: mcp.url } : { command: [process.execPath, MCP_PROGRAM, tools.url] };
  const own = typeof settings === 'function' ? settings(place) : settings;
  return { ...(await startDeskWith(t, { ...place, ...own }, changes)), tools, mcp };
}

let callCount = 0;

/**
 * A turn with one call. `before` runs once the tools are listed, and `serve` once the model has
 * called. Resolves with the result that the model gets.
 */
export async function callOnce({ client, model }, name, serve = () => {}, before = () => {}) {
  const run = client.say('Go on.');
  const completion = await model.next();
  await before();
  completion.call({ id: `c${++callCount}`, name, input: { orderId: 'O-7' } }).finish();
  await serve();
  const request = await model.answer('Done.');
  await run.endsIn('success');
  return request.body.messages.at(-1).content;
}

/** The same for a call that the server answers with `result`. */
export function callFor(desk, name, result, before) {
  return callOnce(desk, name, () => desk.tools.answer(name, result), before);
}

export function offered(completion) {
  return (completion.body.tools ?? []).map((tool) => tool.function.name);
}

/** The code and message of a result that tells of a failure. */
export function failure(result) {
  const { code, message } = JSON.parse(result);
  return `${code}: ${message}`;
}
