// Coming back to a thread: after a reload, after a restart, and on another node.
import assert from 'node:assert/strict';

import { Client, user } from '../support/client.js';
import { chat, lookup, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

/** A turn with one message of every kind. */
async function reasonAndLookUp({ client, model, tools }) {
  const run = client.say('Where is O-7?');
  (await model.next()).reasoning('Look it up.').call(lookup('c1')).finish();
  await tools.answer('lookup', 'shipped');
  await model.answer('It has shipped.');
  await run.endsIn('success');
}

test('a reload in mid-answer gets a snapshot, the open message again and the rest', async (t) => {
  const desk = await startDesk(t);
  const { run, completion } = await startAnswer(desk);
  await run.disconnect();

  const fresh = new Client(desk.gateway, THREAD);
  const rejoined = fresh.run();
  await rejoined.shows('assistant: Hel');
  completion.text('lo').finish();
  await rejoined.endsIn('success');

  assert.equal(rejoined.events[1].type, 'MESSAGES_SNAPSHOT');
  assert.equal(rejoined.ofType('TEXT_MESSAGE_START').length, 1);
  assert.deepEqual(fresh.outline, ['user: Hi', 'assistant: Hello']);
});

test('a reload in the middle of tool arguments gets the whole call once', async (t) => {
  const { client, gateway, model, tools } = await startDesk(t);
  const run = client.say('Where is O-7?');
  const completion = (await model.next()).call({ id: 'c1', name: 'lookup', input: '{"order' });
  await run.shows('call: lookup {"order');
  await run.disconnect();

  const fresh = new Client(gateway, THREAD);
  const rejoined = fresh.run();
  await rejoined.shows('call: lookup {"order');
  completion.moreArguments('Id":"O-7"}').finish();
  await tools.answer('lookup', 'shipped');
  await model.answer('It has shipped.');
  await rejoined.endsIn('success');

  assert.equal(rejoined.ofType('TOOL_CALL_START').length, 1);
  assert.equal(fresh.outline[1], 'call: lookup {"orderId":"O-7"}');
});

test('a turn finishes while no one is watching', async (t) => {
  const desk = await startDesk(t);
  const { run, completion } = await startAnswer(desk);
  await run.disconnect();

  completion.call(lookup('c1')).finish();
  await desk.tools.answer('lookup', 'shipped');
  await desk.model.answer('It has shipped.');
  await desk.gateway.untilStatus(THREAD, 'idle');

  await desk.client.run().endsIn('success');
  assert.equal(desk.client.outline.at(-1), 'assistant: It has shipped.');
});

test('messages and state come back after a restart, without a model call', async (t) => {
  const desk = await startDesk(t);
  desk.client.agent.setState({ cart: ['O-7'] });
  await chat(desk, 'One', 'First');
  await chat(desk, 'Two', 'Second');
  await desk.gateway.stop();

  const fresh = new Client(await desk.startNode(), THREAD);
  await fresh.run().endsIn('success');

  assert.equal(fresh.messages.length, 4);
  assert.deepEqual(fresh.messages, desk.client.messages);
  assert.deepEqual(fresh.agent.state, { cart: ['O-7'] });
  assert.equal(desk.model.requests.length, 2);
});

test('a reconnect is one run and does not replay an old failure', async (t) => {
  const desk = await startDesk(t);
  const failed = desk.client.say('One');
  await desk.model.fail(400);
  await failed.endsIn('error');
  await chat(desk, 'Two', 'Second');

  const fresh = new Client(desk.gateway, THREAD);
  const run = await fresh.run().endsIn('success');

  assert.deepEqual(run.ofType('RUN_ERROR'), []);
  assert.deepEqual(fresh.outline, ['user: One', 'user: Two', 'assistant: Second']);
});

test('another node gives the live tail during a turn and the transcript after it', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);

  const during = new Client(other, THREAD).run();
  await during.shows('assistant: Hel');
  assert.equal((await other.thread(THREAD)).status, 'running');
  completion.text('lo');
  await during.shows('assistant: Hello');
  completion.finish();
  await run.endsIn('success');
  await during.endsIn('success');
  const after = await new Client(other, THREAD).run().endsIn('success');

  assert.deepEqual(during.client.messages, desk.client.messages);
  assert.deepEqual(after.client.messages, desk.client.messages);
});

test('ids and order are the same live, in a snapshot and after a restart', async (t) => {
  const desk = await startDesk(t);
  const { client } = desk;
  await reasonAndLookUp(desk);
  const live = structuredClone(client.messages);
  assert.equal(live.map(({ role }) => role).join(), 'user,reasoning,assistant,tool,assistant');

  await client.run().endsIn('success');
  assert.deepEqual(client.messages, live);

  await desk.gateway.kill();
  await client.moveTo(await desk.startNode()).run().endsIn('success');
  assert.deepEqual(client.messages, live);
});

test('a client converges whichever of the messages it holds, in whatever order', async (t) => {
  const desk = await startDesk(t);
  await reasonAndLookUp(desk);
  const [question, reasoning, call, result, answer] = desk.client.messages;
  const stray = { id: 'stray', role: 'assistant', content: 'Never said.' };

  for (const messages of [
    [question, answer],
    [answer],
    [question, call, result, answer],
    [question, answer, reasoning],
    [answer, question, call, result],
    [question, stray],
    [question, reasoning, call, result, { ...answer, content: 'It has' }],
  ]) {
    const client = new Client(desk.gateway, THREAD, { messages });
    await client.run().endsIn('success');
    assert.deepEqual(client.messages, desk.client.messages);
  }
});

test('a client that missed turns catches up when it sends the next message', async (t) => {
  const desk = await startDesk(t);
  await chat(desk, 'One', 'First');
  const stale = new Client(desk.gateway, THREAD, { messages: desk.client.messages });
  await chat(desk, 'Two', 'Second');

  await chat({ ...desk, client: stale }, 'Three', 'Third');

  assert.deepEqual(stale.outline, [
    'user: One',
    'assistant: First',
    'user: Two',
    'assistant: Second',
    'user: Three',
    'assistant: Third',
  ]);
});

test('a request that is sent twice, to two nodes at once, runs one turn', async (t) => {
  const desk = await startDesk(t);
  const nodes = [desk.gateway, await desk.startNode()];
  const request = (node) => {
    return new Client(node, THREAD, { messages: [user('m1', 'Hi')] }).run({ runId: 'r1' });
  };

  const runs = nodes.map(request);
  await desk.model.answer('Hello');
  await Promise.all(runs.map((run) => run.endsIn('success')));
  const late = await request(nodes[1]).endsIn('success');

  assert.deepEqual(late.client.outline, ['user: Hi', 'assistant: Hello']);
  assert.equal(desk.model.requests.length, 1);
});

test('an unknown thread is empty and idle, and looking at it stores nothing', async (t) => {
  const { client, gateway, redis } = await startDesk(t);

  const run = await client.run().endsIn('success');

  assert.deepEqual(run.ofType('MESSAGES_SNAPSHOT').at(-1).messages, []);
  assert.deepEqual(await gateway.thread(THREAD), {
    threadId: THREAD,
    status: 'idle',
    interrupts: [],
    pendingToolCallIds: [],
    queued: [],
    usage: [],
  });
  await redis.assertEmpty();
});

test('a reconnect adds nothing to the journal', async (t) => {
  const desk = await startDesk(t);
  await chat(desk, 'Hi', 'Hello');
  const records = await desk.redis.length('journal');

  await desk.client.run().endsIn('success');
  await new Client(desk.gateway, THREAD).run().endsIn('success');

  assert.equal(await desk.redis.length('journal'), records);
});

test('a thread outlives the retention of its events', async (t) => {
  const desk = await startDesk(t, { config: { retention: { events: '100ms' } } });
  await reasonAndLookUp(desk);
  const hasExpired = async () => (await desk.redis.threadKeys('events')).length === 0;
  await eventually('the events to expire', hasExpired);

  const fresh = new Client(desk.gateway, THREAD);
  await fresh.run().endsIn('success');
  assert.deepEqual(fresh.messages, desk.client.messages);

  await chat(desk, 'Thanks', 'You are welcome.');
  assert.equal(desk.client.messages.length, 7);
});
