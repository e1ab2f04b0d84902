// The node that runs a turn goes away, and another finishes it.
import assert from 'node:assert/strict';

import { Client } from '../support/client.js';
import { cancel, lookup, NO_RETRY, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { threadPath } from '../support/gateway.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const SHORT_LEASE = { lease: '1s' };

// The node that takes a thread's first signal claims it, so `gateway` is always the holder.
async function startPair(t, changes) {
  const desk = await startDesk(t, { config: SHORT_LEASE, ...changes });
  return { ...desk, other: await desk.startNode() };
}

test('after kill -9 in mid-answer the other node finishes and the text appears once', async (t) => {
  const { client, gateway, model, other, tools } = await startPair(t, { config: {} });
  const run = client.say('Where is O-7?');
  await model.callTools(lookup('c1'));
  await tools.answer('lookup', 'shipped');
  const lost = (await model.next()).text('It has ');
  await run.shows('assistant: It has ');
  const viewer = new Client(other, THREAD).run();
  await viewer.shows('assistant: It has ');

  await gateway.kill();
  await run.broken();
  const rejoined = client.moveTo(other).run();
  const repeated = await model.answer('It has shipped.');
  await viewer.endsIn('success');
  await rejoined.endsIn('success');

  assert.deepEqual(repeated.body.messages, lost.body.messages);
  assert.deepEqual(client.outline, [
    'user: Where is O-7?',
    'call: lookup {"orderId":"O-7"}',
    'tool: shipped',
    'assistant: It has shipped.',
  ]);
  assert.equal(tools.requests.length, 1);
});

test('after kill -9 in mid-tool only the unfinished call repeats, with its key', async (t) => {
  const { client, gateway, model, other, tools } = await startPair(t);
  const run = client.say('Where are O-1 and O-2?');
  await model.callTools(lookup('c1', 'O-1'), lookup('c2', 'O-2'));
  const finished = await tools.answer('lookup', 'shipped', 'O-1');
  const caught = await tools.called('lookup', 'O-2');
  await run.shows('tool: shipped');

  await gateway.kill();
  await run.broken();
  const repeated = await tools.answer('lookup', 'packed', 'O-2');
  const next = await model.answer('Both are on their way.');
  await client.moveTo(other).run().endsIn('success');

  assert.equal(repeated.headers['idempotency-key'], caught.headers['idempotency-key']);
  assert.notEqual(repeated.headers['idempotency-key'], finished.headers['idempotency-key']);
  assert.deepEqual(next.conversation.slice(-2), ['tool: shipped', 'tool: packed']);
  assert.equal(tools.requests.length, 3);
});

test('a call caught by a crash with no attempts left has an unknown outcome', async (t) => {
  const { client, gateway, model, other, tools } = await startPair(t, {
    lookup: { retry: NO_RETRY },
  });
  const run = client.say('Where is O-7?');
  await model.callTools(lookup('c1'));
  await tools.called('lookup');

  await gateway.kill();
  await run.ended();
  const next = await model.answer('I could not find out.');
  await client.moveTo(other).run().endsIn('success');

  assert.equal(next.conversation.at(-1), 'tool: <tool_outcome_unknown>');
  assert.equal(tools.requests.length, 1);
});

test('half a call from a dead node is retracted, not run or offered for approval', async (t) => {
  const { client, gateway, model, other, tools } = await startPair(t);
  const run = client.say('Cancel O-7.');
  const completion = await model.next();
  completion.reasoning('Hmm').text('Sure').call({ ...cancel('c1'), input: '{"orderId":"O-' });
  await run.shows('call: cancel {"orderId":"O-');
  const viewer = new Client(other, THREAD).run();
  await viewer.shows('call: cancel {"orderId":"O-');

  await gateway.kill();
  await run.broken();
  (await model.next()).reasoning('Ask first.').text('Are you sure?').finish();
  await viewer.endsIn('success');
  await client.moveTo(other).run().endsIn('success');
  const fresh = await new Client(other, THREAD).run().endsIn('success');

  const expected = ['user: Cancel O-7.', 'reasoning: Ask first.', 'assistant: Are you sure?'];
  assert.deepEqual(viewer.client.outline, expected);
  assert.deepEqual(fresh.client.messages, viewer.client.messages);
  assert.equal(tools.requests.length, 0);
});

test('a deploy in mid-answer breaks the stream, and the new process finishes', async (t) => {
  const desk = await startDesk(t);
  const { run, completion } = await startAnswer(desk);

  await desk.gateway.stop();
  await run.broken();
  await completion.closed();
  const rejoined = desk.client.moveTo(await desk.startNode()).run();
  await desk.model.answer('Hello');
  await rejoined.endsIn('success');

  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hello']);
});

test('a holder that wakes after losing its lease writes nothing and calls nothing', async (t) => {
  const desk = await startPair(t);
  const { run, completion: stale } = await startAnswer(desk);
  const viewer = new Client(desk.other, THREAD).run();
  await viewer.shows('assistant: Hel');

  desk.gateway.signal('SIGSTOP');
  const current = (await desk.model.next()).text('Good ');
  await viewer.shows('assistant: Good ');
  stale.text('lo from the past').call(lookup('c1')).finish();
  desk.gateway.signal('SIGCONT');
  await run.shows('assistant: Good ');
  current.text('morning').finish();
  await viewer.endsIn('success');
  await run.endsIn('success');

  assert.deepEqual(viewer.client.outline, ['user: Hi', 'assistant: Good morning']);
  assert.doesNotMatch(JSON.stringify([run.events, viewer.events]), /from the past/);
  assert.equal(desk.tools.requests.length, 0);
});

test('a holder keeps its turn through a silence longer than a lease', async (t) => {
  const desk = await startPair(t, { config: { ...SHORT_LEASE, heartbeat: '250ms' } });
  const { run, completion } = await startAnswer(desk);

  await run.untilHeartbeats(10);
  completion.text('lo').finish();
  await run.endsIn('success');

  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hello']);
  assert.equal(desk.model.requests.length, 1);
});

test('a held thread is due when the configured lease ends', async (t) => {
  const desk = await startDesk(t, { config: { lease: '1m' } });
  const { run, completion } = await startAnswer(desk);

  const [dueMs] = await desk.redis.command('ZSCORE', 'agui:due', THREAD);

  assert.equal(Math.ceil((dueMs - Date.now()) / 30_000), 2);
  completion.finish();
  await run.endsIn('success');
});

test('a node that has lost a turn reads its end at once, beside a stream reader', async (t) => {
  const desk = await startPair(t);
  const { gateway, model, other } = desk;
  const { run } = await startAnswer(desk);
  const journal = await fetch(`${gateway.url}/api/streams/threads/${THREAD}`);
  t.defer(() => journal.body.cancel());
  await eventually('its subscription', async () => {
    return (await desk.redis.command('PUBSUB', 'CHANNELS', `*:${THREAD}`))[0];
  });
  gateway.signal('SIGSTOP');
  await model.answer('Done');
  await eventually('the end', async () => (await other.thread(THREAD)).status === 'idle');
  gateway.signal('SIGCONT');
  await gateway.logged({ message: `thread ${THREAD}: this node has lost its lease` });

  // Catching up takes a few round trips to Redis, and a poll would take thousands.
  for (let count = 0; count < 50; count++) await gateway.get(threadPath('another'));
  assert.equal(run.events.at(-1).type, 'RUN_FINISHED');
  await run.endsIn('success');
});
