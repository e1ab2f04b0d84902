// Redis stalls, dies and comes back under a running gateway.
import assert from 'node:assert/strict';

import { approve, Client, user } from './support/client.js';
import { chat, reachApproval, startAnswer, startDesk, THREAD } from './support/desk.js';
import { assertError, threadPath } from './support/gateway.js';
import { test } from './support/test.js';

const PERSISTENT = { redis: { persistent: true } };

test('while Redis is away requests get 503, and the gateway recovers by itself', async (t) => {
  const desk = await startDesk(t, PERSISTENT);
  const { gateway, redis } = desk;
  await chat(desk, 'One', 'First');

  await redis.kill();
  await gateway.untilReadiness(503);
  assert.equal((await gateway.get('/healthz')).status, 200);
  const input = { threadId: THREAD, runId: 'r2', messages: [user('lost', 'Lost')] };
  assertError(await gateway.post('/', input), 503);
  assertError(await gateway.post('/agent/default/ask', { message: 'Lost' }), 503);
  assertError(await gateway.sendSignal(THREAD, { type: 'message', content: 'Lost' }), 503);
  assertError(await gateway.get(threadPath(THREAD, '/messages')), 503);

  await redis.start();
  await gateway.untilReadiness(200);
  const request = await chat(desk, 'Two', 'Second');
  assert.deepEqual(request.conversation, ['user: One', 'assistant: First', 'user: Two']);
});

test('a Redis restart in mid-answer loses no text and restarts no model call', async (t) => {
  const desk = await startDesk(t, PERSISTENT);
  const nodes = [desk.gateway, await desk.startNode()];
  const { run, completion } = await startAnswer(desk);
  const viewer = new Client(nodes[1], THREAD).run();
  await viewer.shows('assistant: Hel');

  await desk.redis.kill();
  await Promise.all(nodes.map((node) => node.untilReadiness(503)));
  completion.text('lo');
  await desk.redis.start();
  await Promise.all(nodes.map((node) => node.untilReadiness(200)));
  completion.text(' again').finish();

  // A stream may be broken by the outage, but it may not end as if the turn had.
  for (const watcher of [run, viewer]) {
    await watcher.ended();
    if (watcher.last.type === 'RUN_FINISHED') await watcher.endsIn('success');
    await watcher.client.run().endsIn('success');
    assert.deepEqual(watcher.client.outline, ['user: Hi', 'assistant: Hello again']);
  }
  assert.equal(desk.model.requests.length, 1);
});

test('an approval survives a Redis restart', async (t) => {
  const desk = await startDesk(t, PERSISTENT);
  const interrupt = await reachApproval(desk);

  await desk.redis.kill();
  await desk.gateway.untilReadiness(503);
  await desk.redis.start();
  await desk.gateway.untilReadiness(200);
  const run = desk.client.resume(approve(interrupt));
  await desk.tools.answer('cancel', 'refunded');
  await desk.model.answer('Cancelled.');
  await run.endsIn('success');

  assert.deepEqual(desk.client.outline.slice(-2), ['tool: refunded', 'assistant: Cancelled.']);
});

test('no event is shown before Redis has it', async (t) => {
  const desk = await startDesk(t, { config: { heartbeat: '100ms' } });
  const { run, completion } = await startAnswer(desk);

  desk.redis.process.signal('SIGSTOP');
  t.defer(() => desk.redis.process.signal('SIGCONT'));
  completion.text('lo');
  await run.untilHeartbeats(3);
  assert.equal(desk.client.outline.at(-1), 'assistant: Hel');

  desk.redis.process.signal('SIGCONT');
  await run.shows('assistant: Hello');
  completion.finish();
  await run.endsIn('success');
});

test('a turn goes on after Redis forgets its scripts and drops its subscribers', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);
  await run.disconnect();

  await desk.redis.command('SCRIPT', 'FLUSH');
  await desk.redis.command('CLIENT', 'KILL', 'TYPE', 'pubsub');
  completion.text('lo').finish();
  await other.until('the turn ends', async () => {
    return (await other.get(threadPath(THREAD))).body.status === 'idle';
  });

  await desk.client.moveTo(other).run().endsIn('success');
  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hello']);
});
