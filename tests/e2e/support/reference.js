// The oracle for upstream agents: the reference client, reading a stream with no gateway between.
import assert from 'node:assert/strict';

import { HttpAgent } from '@ag-ui/client';

import { Client } from './client.js';

/**
 * What a client that held `messages` makes of `events`: `{messages, state, warnings, error}`.
 * It borrows console.warn, so no other client may be reading meanwhile.
 */
export async function readDirectly(events, messages) {
  const body = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
  const agent = new HttpAgent({ initialMessages: messages });
  const headers = { 'content-type': 'text/event-stream' };
  agent.fetch = async () => new Response(body, { headers });

  const warnings = [];
  let error = null;
  const onRunFailed = (failure) => {
    error = failure.error;
    return { stopPropagation: true };
  };
  const { warn } = console;
  console.warn = (...words) => warnings.push(words.join(' '));
  try {
    await agent.runAgent({}, { onRunFailed });
  } finally {
    console.warn = warn;
  }
  return { messages: agent.messages, state: agent.state, warnings, error };
}

/** The same for the inside of one run, which has to be valid. */
export async function readRunDirectly(events, messages) {
  const ids = { threadId: 'direct', runId: 'direct' };
  const run = [{ type: 'RUN_STARTED', ...ids }, ...events, { type: 'RUN_FINISHED', ...ids }];
  const direct = await readDirectly(run, messages);
  assert.ifError(direct.error);
  return direct;
}

/** The node serves these messages and this state, as JSON and to a client that reconnects. */
export async function assertThreadHolds(gateway, threadId, { messages, state }, outcome) {
  assert.deepEqual(await gateway.messages(threadId), messages);
  assert.deepEqual(await gateway.state(threadId), state);
  await new Client(gateway, threadId).connect().endsIn(outcome ?? 'success');
}
