// The reference client, sending what a CopilotKit page sends to its runtime.
import assert from 'node:assert/strict';

import { Client } from './client.js';

export const SUGGEST = {
  name: 'copilotkitSuggest',
  description: 'Suggest what the user could say next.',
  parameters: { type: 'object', properties: { suggestions: { type: 'array' } } },
};

export const FORCE_SUGGEST = { toolChoice: { type: 'function', function: { name: SUGGEST.name } } };

/** Makes the client post what `change` makes of its input. */
export function rewriteBody(client, change) {
  const { agent } = client;
  const requestInit = Object.getPrototypeOf(agent).requestInit.bind(agent);
  agent.requestInit = (input) => ({ ...requestInit(input), body: JSON.stringify(change(input)) });
  return client;
}

export class Tab extends Client {
  /** Takes a Client's options, `agentId`, and `singleRoute` to post everything to `/`. */
  constructor(gateway, threadId, { agentId = 'default', singleRoute = false, ...options } = {}) {
    super(gateway, threadId, options);
    this.agentId = agentId;
    this.singleRoute = singleRoute;
  }

  #aimAt(action) {
    const { agentId } = this;
    if (this.singleRoute) {
      rewriteBody(this, (body) => ({ method: `agent/${action}`, params: { agentId }, body }));
    } else {
      this.path = `/agent/${agentId}/${action}`;
      this.moveTo(this.gateway);
    }
  }

  run(parameters) {
    this.#aimAt('run');
    return super.run(parameters);
  }

  connect(parameters) {
    this.#aimAt('connect');
    return super.connect(parameters);
  }

  suggest(parameters) {
    this.#aimAt('suggest');
    return super.run(parameters);
  }

  /** Drops all that follows the message `id` and runs again. With `content`, that is an edit. */
  runFrom(id, { content, ...parameters } = {}) {
    const kept = this.messages.slice(0, this.messages.findIndex((each) => each.id === id) + 1);
    if (content !== undefined) kept.push({ ...kept.pop(), content });
    this.agent.setMessages(kept);
    return this.run(parameters);
  }

  /** Presses Stop, and resolves with `stopped`. After a reload there is no `runId`, and no body. */
  async stop(runId) {
    const { agentId, gateway, threadId } = this;
    const body = runId === undefined ? undefined : { runId };
    const response = this.singleRoute
      ? await gateway.post('/', { method: 'agent/stop', params: { agentId, threadId }, body })
      : await gateway.post(`/agent/${agentId}/stop/${encodeURIComponent(threadId)}`, body);
    assert.equal(response.status, 200, response.text);
    assert.equal(typeof response.body.stopped, 'boolean');
    return response.body.stopped;
  }

  /** A reloaded page shows what this one does. */
  async assertSurvivesReload(outcome = 'success') {
    const { agentId, singleRoute } = this;
    const reloaded = new Tab(this.gateway, this.threadId, { agentId, singleRoute });
    await reloaded.connect().endsIn(outcome);
    assert.deepEqual(reloaded.outline, this.outline);
  }
}

/** The set-up from startDesk() or startUpstream(), with a tab as its client. */
export function withTab(setUp, options) {
  return { ...setUp, client: new Tab(setUp.gateway, setUp.client.threadId, options) };
}
