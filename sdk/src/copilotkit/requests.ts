// The requests of CopilotKit's agent, on its routes or in single-route mode. CopilotKit makes that
// agent itself and takes no other class for a runtime, so they are taken over at its `fetch`.
import type { HttpAgent, RunAgentInput } from '@ag-ui/client';

import { type Fetch, fetchChecked } from '../http/request.js';
import { isSuggestion, type RunRoutes } from '../thread/routes.js';
import { stringifyRequest } from './exact.js';

const ROUTE = /^(.*\/agent\/[^/]+\/)(run|connect|stop)(?:\/([^/]+))?$/s;

type Post = (body: object, signal: AbortSignal) => Promise<Response>;

export type AgentRequest =
  | { action: 'run' | 'connect'; threadId: string; input: RunAgentInput; routes: RunRoutes }
  | { action: 'stop'; threadId: string; post: Post };

/** Undefined for a request that is none of these. */
export function parseRequest(
  fetch: Fetch,
  url: string,
  init: RequestInit,
): AgentRequest | undefined {
  if (init.method !== 'POST') return undefined;
  const json = typeof init.body === 'string' ? JSON.parse(init.body) : {};
  const [, agentUrl, routed, routedThreadId = ''] = ROUTE.exec(url) ?? [];
  const action = routed ?? json.method?.replace('agent/', '');

  const poster = (wanted: string): Post => (body, signal) => {
    const target = routed && wanted !== routed ? agentUrl + wanted : url;
    const posted = routed ? body : { ...json, method: `agent/${wanted}`, body };
    return fetchChecked(fetch, target, { ...init, body: stringifyRequest(posted, body), signal });
  };

  if (action === 'stop') {
    const threadId = routed ? decodeURIComponent(routedThreadId) : json.params.threadId;
    return { action, threadId, post: poster('stop') };
  }
  const input: RunAgentInput = routed ? json : json.body;
  if ((action !== 'run' && action !== 'connect') || isSuggestion(input)) return undefined;
  const routes = { asksForWork: true, run: poster('run'), connect: poster('connect') };
  return { action, threadId: input.threadId, input, routes };
}

export interface Interception {
  /** What CopilotKit has set, which adds the provider's headers. */
  fetch: Fetch;
  end(): void;
}

/** CopilotKit sets `fetch` again before every run, so assigning to it would not last. */
export function intercept(agent: HttpAgent, handle: Fetch): Interception {
  let inner = agent.fetch;
  const set = (fetch: Fetch) => {
    if (fetch !== handle) inner = fetch;
  };
  Object.defineProperty(agent, 'fetch', { configurable: true, get: () => handle, set });
  return {
    fetch: (url, init) => inner(url, init),
    end: () => Object.defineProperty(agent, 'fetch', { value: inner, writable: true }),
  };
}
