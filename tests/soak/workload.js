// Conversations that between them take every path of a turn, and the model and tools for them.
import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';

import { startAutomaticModel, startAutomaticTools } from '../e2e/support/automatic.js';
import { approve, deny, user } from '../e2e/support/client.js';
import { cancel, deskAgent, lookup, PICK, pick } from '../e2e/support/desk.js';
import { threadPath } from '../e2e/support/gateway.js';
import { outline } from '../e2e/support/transcript.js';
import { run, stream } from './client.js';

const ANSWER = 'That is done.';
const CANCEL = 'call: cancel {"orderId":"O-7"}';

/** By the user's message: what the model calls, how the client goes on, and what is kept. */
const TURNS = {
  'Say something.': { calls: [], outline: [] },
  'Look up two orders.': {
    calls: [lookup('first', 'O-1'), lookup('second', 'O-2')],
    outline: [
      ...['call: lookup {"orderId":"O-1"}', 'call: lookup {"orderId":"O-2"}'],
      ...['tool: lookup done', 'tool: lookup done'],
    ],
  },
  'Cancel my order.': {
    calls: [cancel('approved')],
    answer: ({ interrupts }) => ({ resume: interrupts.map((each) => approve(each)) }),
    outline: [CANCEL, 'tool: cancel done'],
  },
  'Cancel it again.': {
    calls: [cancel('denied')],
    answer: ({ interrupts }) => ({ resume: interrupts.map(deny) }),
    outline: [CANCEL, 'tool: <denied>'],
  },
  'Let me choose.': {
    calls: [pick('colour')],
    answer: ({ pendingToolCallIds: [toolCallId] }) => ({
      messages: [{ id: 'choice', role: 'tool', toolCallId, content: 'green' }],
    }),
    outline: ['call: pick {}', 'tool: green'],
  },
};
const TRANSCRIPT = Object.entries(TURNS).flatMap(([question, turn]) => {
  return [`user: ${question}`, ...turn.outline, `assistant: ${ANSWER}`];
});
const TOOL_CALLS_PER_CONVERSATION = 3;
export const TURNS_PER_CONVERSATION = Object.keys(TURNS).length;

// Its length shares no factor with the eight runs of a conversation, so each meets every stage.
const STAYS = undefined;
const DEPARTURES = ['upload', 'sent', 'open', 1, 2, 3, 4, 6, 8, ...Array(8).fill(STAYS)];

export class Workload {
  conversations = 0;
  keptThreads = 0;
  departures = 0;
  toolCalls = 0;

  /** Starts the mocks, and resolves with the agent's configuration. */
  async startAgent(t) {
    const answer = (messages) => {
      const calls = messages.at(-1).role === 'user' ? TURNS[messages.at(-1).content].calls : [];
      return calls.length > 0 ? { calls } : { text: ANSWER };
    };
    const modelUrl = await startAutomaticModel(t, answer, () => pause(1));
    const toolsUrl = await startAutomaticTools(t, ({ name }) => {
      this.toolCalls += 1;
      return `${name} done`;
    });
    return deskAgent(modelUrl, toolsUrl);
  }

  /** A client that leaves sends the same request again, to the other node. */
  async #send(nodes, step, input) {
    const leave = DEPARTURES[step % DEPARTURES.length];
    if (leave !== STAYS) {
      this.departures += 1;
      await stream(nodes[(step + 1) % 2], 'POST', '/', input, leave);
    }
    return run(nodes[step % 2], input);
  }

  async #takeTurns(nodes, threadId, firstStep) {
    let step = firstStep;
    const send = (fields) => {
      const input = { threadId, runId: `run-${step}`, messages: [], tools: [PICK], ...fields };
      return this.#send(nodes, step++, input);
    };
    for (const [question, { answer }] of Object.entries(TURNS)) {
      let outcome = await send({ messages: [user(`message-${step}`, question)] });
      if (answer) outcome = await send(answer(outcome));
      assert.equal(outcome.type, 'success', threadId);
    }
  }

  /** One thread from start to end. Some have a follower for a while, and half are deleted. */
  async converse(nodes) {
    const number = this.conversations++;
    const threadId = `thread-${number}`;
    await Promise.all([
      number % 3 === 0 && stream(nodes[0], 'GET', threadPath(threadId, '/events'), null, 4),
      this.#takeTurns(nodes, threadId, number),
    ]);
    assert.deepEqual(outline(await nodes[1].messages(threadId)), TRANSCRIPT, threadId);

    if (number % 2 === 0) this.keptThreads += 1;
    else assert.equal((await nodes[1].request('DELETE', threadPath(threadId))).status, 200);
  }

  assertEachToolRanOnce() {
    assert.equal(this.toolCalls, this.conversations * TOOL_CALLS_PER_CONVERSATION);
  }
}
