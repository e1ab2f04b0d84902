// SIGTERM lets calls in flight finish, and hands the rest to another node.
import assert from 'node:assert/strict';

import { Client, user } from '../support/client.js';
import {
  chat, lookup, NO_RETRY, reachApproval, startAnswer, startDesk, THREAD,
} from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { assertError } from '../support/gateway.js';
import { readMetrics } from '../support/metrics.js';
import { ask } from '../support/scripted.js';
import { test } from '../support/test.js';
import { outline } from '../support/transcript.js';
import { eventually } from '../support/wait.js';

const PATIENT = { drain: { grace: '1h' } };
const ONE_ATTEMPT = { model: { retry: NO_RETRY }, lookup: { retry: NO_RETRY } };

async function beginDrain(gateway) {
  gateway.signal('SIGTERM');
  await gateway.untilReadiness(503);
}

async function assertExits(gateway) {
  assert.deepEqual(await gateway.ended(), { code: 0, signal: null });
}

test('during the delay /readyz fails and work goes on, until a second SIGTERM', async (t) => {
  const desk = await startDesk(t, { config: { drain: { delay: '1h', grace: '1h' } } });

  await beginDrain(desk.gateway);
  await chat(desk, 'One', 'First');
  const { run } = await startAnswer(desk);
  assert.equal((await desk.gateway.get('/healthz')).status, 200);
  desk.gateway.signal('SIGTERM');

  await assertExits(desk.gateway);
  await run.broken();
});

test('an answer in flight finishes and reaches its client, and new work is refused', async (t) => {
  const desk = await startDesk(t, { ...ONE_ATTEMPT, config: PATIENT });
  const { client, gateway, redis } = desk;
  const { run, completion } = await startAnswer(desk);

  await beginDrain(gateway);
  const input = { threadId: 'new', runId: 'r1', messages: [user('u1', 'Hi')] };
  assertError(await gateway.post('/', input), 503, 'draining');
  assertError(await ask(gateway, 'new'), 503, 'draining');
  assertError(await gateway.sendSignal('new', { type: 'message', content: 'Hi' }), 503, 'draining');
  completion.text('lo').finish();

  await run.endsWithoutComparing('success');
  await assertExits(gateway);
  assert.deepEqual(await redis.dump('*:new'), {});
  assert.deepEqual(client.outline, ['user: Hi', 'assistant: Hello']);
  await client.moveTo(await desk.startNode()).assertConverged();
});

test('a tool in flight finishes, and the other node makes the next call', async (t) => {
  const desk = await startDesk(t, { ...ONE_ATTEMPT, config: PATIENT });
  const { client, gateway, model, tools } = desk;
  const other = await desk.startNode();
  const run = client.say('Where is O-7?');
  await model.callTools(lookup('c1'));
  const call = await tools.called('lookup');

  await beginDrain(gateway);
  call.respond(200, 'shipped');
  await assertExits(gateway);
  await run.broken();
  const next = await model.answer('It has shipped.');
  await client.moveTo(other).run().endsIn('success');

  assert.equal(next.conversation.at(-1), 'tool: shipped');
  assert.equal(client.outline.at(-1), 'assistant: It has shipped.');
  assert.equal((await readMetrics(other)).takeovers_total, 0);
});

test('a thread is handed over while another still keeps the node', async (t) => {
  const desk = await startDesk(t, { ...ONE_ATTEMPT, config: PATIENT });
  const { gateway, model, tools } = desk;
  const other = await desk.startNode();
  const { completion: slow } = await startAnswer(desk);
  await gateway.accept('quick', { type: 'message', content: 'Where is O-7?' });
  const quick = await model.next();

  await beginDrain(gateway);
  quick.call(lookup('c1')).finish();
  const call = await tools.called('lookup');
  assert.equal((await readMetrics(other)).held_threads, 1);
  slow.finish();
  await assertExits(gateway);
  call.respond(200, 'shipped');

  assert.equal((await model.answer('It has shipped.')).conversation.at(-1), 'tool: shipped');
});

test('a call that outlasts the grace is abandoned, and the other node repeats it', async (t) => {
  const desk = await startDesk(t, { config: { drain: { grace: '200ms' } } });
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);

  desk.gateway.signal('SIGTERM');
  await completion.closed();
  await assertExits(desk.gateway);
  await run.broken();
  await desk.model.answer('Good morning');
  await desk.client.moveTo(other).run().endsIn('success');

  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Good morning']);
  assert.equal((await readMetrics(other)).takeovers_total, 0);
});

test('neither an open approval nor a follower keeps a node from exiting', async (t) => {
  const desk = await startDesk(t, { config: PATIENT });
  const interrupt = await reachApproval(desk);
  const follower = await follow(t, desk.gateway, THREAD);

  desk.gateway.signal('SIGTERM');
  await assertExits(desk.gateway);

  await follower.broken();
  const run = await new Client(await desk.startNode(), THREAD).connect().endsIn('interrupt');
  assert.deepEqual(run.interrupts, [interrupt]);
});

const CUSTOMERS = 12;
const TOOL_LATENCY_MS = 30;
const LOOKING_UP = {
  api: 'script',
  pace: '5ms',
  retry: NO_RETRY,
  rules: [
    {
      when: { message: 'O-\\S+' },
      text: 'Let me look that up.',
      toolCalls: [{ name: 'lookup', arguments: { orderId: '$0' } }],
    },
    { text: 'It is on its way to you.' },
  ],
};

function turnFor(orderId) {
  return [
    `user: ${orderId}`,
    'assistant: Let me look that up.',
    `call: lookup {"orderId":"${orderId}"}`,
    `tool: ${orderId} has shipped`,
    'assistant: It is on its way to you.',
  ];
}

/** As a load balancer does, this tries the next node when one refuses or goes away. */
async function askAnyNode(nodes, first, question) {
  let index = first;
  const { text, body } = await eventually(`an answer to ${question.id}`, async () => {
    const node = nodes[index++ % nodes.length];
    const response = await node.post('/agent/default/ask', question).catch((error) => {
      assert.match(error.code, /^(ECONNREFUSED|ECONNRESET|EPIPE)$/);
    });
    return response?.body?.error?.code !== 'draining' && response;
  });
  assert.equal(body.status, 'completed', text);
}

test('a rolling restart under load loses nothing and repeats no tool', async (t) => {
  const { gateway, startNode, tools } = await startDesk(t, {
    agent: { model: LOOKING_UP },
    lookup: { retry: NO_RETRY },
  });
  const called = [];
  tools.receive = (call) => {
    called.push(call.body.orderId);
    setTimeout(() => call.respond(200, `${call.body.orderId} has shipped`), TOOL_LATENCY_MS);
  };
  const nodes = [gateway, await startNode()];
  let isOver = false;
  const keepAsking = async (_, customer) => {
    const orders = [];
    while (!isOver) {
      const id = `O-${customer}-${orders.length}`;
      orders.push(id);
      await askAnyNode(nodes, customer, { threadId: `customer-${customer}`, id, message: id });
    }
    return orders;
  };
  const restartEach = async () => {
    const untilBusy = () => {
      const count = called.length + 2 * CUSTOMERS;
      return eventually('more calls', () => called.length >= count);
    };
    for (const index of [0, 1, 0, 1]) {
      await untilBusy();
      nodes[index].signal('SIGTERM');
      await assertExits(nodes[index]);
      nodes[index] = await startNode();
    }
    await untilBusy();
  };

  const [orders] = await Promise.all([
    Promise.all(Array.from({ length: CUSTOMERS }, keepAsking)),
    restartEach(),
  ].map((work) => work.finally(() => (isOver = true))));

  assert.deepEqual(called.sort(), orders.flat().sort());
  for (const [customer, ids] of orders.entries()) {
    const messages = await nodes[0].messages(`customer-${customer}`);
    assert.deepEqual(outline(messages), ids.flatMap(turnFor));
  }
});
