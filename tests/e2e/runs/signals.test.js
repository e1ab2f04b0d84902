// POST /threads/{id}/signals, as a webhook or an approver uses it.
import assert from 'node:assert/strict';

import { approve, deny } from '../support/client.js';
import { chat, reachApproval, startDesk, THREAD } from '../support/desk.js';
import { threadPath } from '../support/gateway.js';
import { test } from '../support/test.js';
import { outline } from '../support/transcript.js';

const WEBHOOK = { type: 'message', id: 'delivery-1', content: 'O-7 is late.' };

function assertRefused({ status, body }) {
  assert.deepEqual([status, body.verdict], [409, 'refused']);
  assert.match(body.error.code, /^[a-z_]+$/);
  assert.match(body.error.message, /./);
}

test('a message is accepted before its turn ends, and the turn runs unwatched', async (t) => {
  const { gateway, model } = await startDesk(t);

  await gateway.accept(THREAD, { type: 'message', content: 'Hi' });
  assert.equal((await gateway.thread(THREAD)).status, 'running');
  await model.answer('Hello');
  await gateway.untilStatus(THREAD, 'idle');

  assert.deepEqual(outline(await gateway.messages(THREAD)), ['user: Hi', 'assistant: Hello']);
});

test('an id is honoured once, across nodes and restarts', async (t) => {
  const { gateway, model, startNode } = await startDesk(t);
  const nodes = [gateway, await startNode()];

  const replies = await Promise.all(nodes.map((node) => node.sendSignal(THREAD, WEBHOOK)));
  assert.deepEqual(replies.map(({ body }) => body.verdict).sort(), ['accepted', 'repeat']);
  await model.answer('I am sorry.');
  await gateway.untilStatus(THREAD, 'idle');
  await Promise.all(nodes.map((node) => node.stop()));

  const restarted = await startNode();
  const { status, body } = await restarted.sendSignal(THREAD, WEBHOOK);
  assert.deepEqual([status, body], [200, { verdict: 'repeat' }]);
  assert.equal((await restarted.messages(THREAD)).length, 2);
});

test('the same id is new to another thread', async (t) => {
  const { gateway, model } = await startDesk(t);

  for (const threadId of ['thread-1', 'thread-2']) {
    await gateway.accept(threadId, WEBHOOK);
    await model.answer('I am sorry.');
    await gateway.untilStatus(threadId, 'idle');
    assert.equal((await gateway.messages(threadId)).length, 2);
  }
});

test('many messages sent to two nodes at once each get one turn', async (t) => {
  const { gateway, model, startNode } = await startDesk(t);
  const nodes = [gateway, await startNode()];
  const contents = Array.from({ length: 10 }, (_, index) => `Message ${index}`);

  const sending = contents.map((content, index) => {
    return nodes[index % 2].accept(THREAD, { type: 'message', content });
  });
  const echoing = contents.map(async () => {
    const completion = await model.next();
    completion.text(completion.body.messages.at(-1).content).finish();
  });
  await Promise.all([...sending, ...echoing]);
  await gateway.untilStatus(THREAD, 'idle');

  const messages = await gateway.messages(THREAD);
  const asked = messages.filter(({ role }) => role === 'user').map(({ content }) => content);
  const pairs = asked.flatMap((content) => [`user: ${content}`, `assistant: ${content}`]);
  assert.deepEqual(outline(messages), pairs);
  assert.deepEqual(asked.sort(), contents);
});

test('the first answer to an interrupt wins, and a contradiction is refused', async (t) => {
  const desk = await startDesk(t);
  const interrupt = await reachApproval(desk);

  await desk.gateway.accept(THREAD, { type: 'resume', ...deny(interrupt) });
  assertRefused(await desk.gateway.sendSignal(THREAD, { type: 'resume', ...approve(interrupt) }));

  const request = await desk.model.answer('I have left it.');
  assert.equal(request.conversation.at(-1), 'tool: <denied>');
  assert.equal(desk.tools.requests.length, 0);
});

test('an invalid or unknown answer is refused and the approval stays open', async (t) => {
  const desk = await startDesk(t);
  const interrupt = await reachApproval(desk);

  for (const answer of [
    approve({ id: 'no-such-interrupt' }),
    approve(interrupt, { orderId: 8 }),
    { ...approve(interrupt), payload: { approved: 'yes' } },
  ]) {
    assertRefused(await desk.gateway.sendSignal(THREAD, { type: 'resume', ...answer }));
  }

  assert.deepEqual((await desk.gateway.thread(THREAD)).interrupts, [interrupt]);
});

test('a refusal is told even if its commit also removes the thread, which is empty', async (t) => {
  const desk = await startDesk(t);
  const { gateway, redis } = desk;
  await chat(desk, 'Hi', 'Hello');
  const [meta] = await redis.threadKeys('meta');
  await gateway.request('DELETE', threadPath(THREAD));
  // A stop is stored, and not refused at once, only while another signal waits.
  const signals = meta.replace('meta', 'signals');
  await redis.command('XADD', signals, '*', 'ticket', 't', 'signal', '{"type":"stop"}');

  assertRefused(await gateway.post(threadPath(THREAD, '/signals'), { type: 'stop' }));
});
