// POST /agent/{agent}/run. CopilotKit marks neither a regeneration nor an edit, and a tab that has
// fallen behind looks much like both.
import assert from 'node:assert/strict';

import { approve, Client } from '../support/client.js';
import { Tab, withTab } from '../support/copilotkit.js';
import {
  chat, lookup, PICK, pick, reachApproval, startAnswer, startDesk, THREAD,
} from '../support/desk.js';
import { test } from '../support/test.js';
import { startOnJournals } from '../support/upstream.js';

const TWO_TURNS = ['user: One', 'assistant: First', 'user: Two', 'assistant: Second'];

async function startTab(t) {
  return withTab(await startDesk(t));
}

async function startWithTwoTurns(t) {
  const desk = await startTab(t);
  await chat(desk, 'One', 'First', { id: 'u1' });
  await chat(desk, 'Two', 'Second', { id: 'u2' });
  return desk;
}

function copyOf(tab) {
  return new Tab(tab.gateway, THREAD, { messages: tab.messages });
}

test('regenerating replaces the latest answer, in other tabs and in the journal', async (t) => {
  const desk = await startWithTwoTurns(t);
  const { client, model } = desk;
  const other = copyOf(client);

  const run = client.runFrom('u2');
  const request = await model.answer('Better');
  await run.endsIn('success');

  assert.deepEqual(request.conversation, TWO_TURNS.slice(0, 3));
  assert.deepEqual(client.outline, [...TWO_TURNS.slice(0, 3), 'assistant: Better']);
  await other.connect().endsIn('success');
  await client.moveTo(await startOnJournals(desk)).assertSurvivesReload();
});

test('regenerating keeps the results of server tools and runs none again', async (t) => {
  const { client, model, tools } = await startTab(t);
  const first = client.say('Where is O-7?', { id: 'u1' });
  await model.callTools(lookup('c1'));
  await tools.answer('lookup', 'shipped');
  await model.answer('It has shipped.');
  await first.endsIn('success');

  const run = client.runFrom('u1');
  const request = await model.answer('It is on its way.');
  await run.endsIn('success');

  const kept = ['user: Where is O-7?', 'call: lookup {"orderId":"O-7"}', 'tool: shipped'];
  assert.deepEqual(request.conversation, kept);
  assert.deepEqual(client.outline, [...kept, 'assistant: It is on its way.']);
  assert.equal(tools.requests.length, 1);
  await client.assertSurvivesReload();
});

test('a repeated request regenerates once, and a new runId regenerates again', async (t) => {
  const desk = await startTab(t);
  const { client, model } = desk;
  await chat(desk, 'Hi', 'First', { id: 'u1', runId: 'r1' });

  await client.runFrom('u1', { runId: 'r1' }).endsIn('success');
  assert.deepEqual(client.outline, ['user: Hi', 'assistant: First']);
  for (const [runId, answer] of [['r2', 'Second'], ['r3', 'Third']]) {
    const run = client.runFrom('u1', { runId });
    await model.answer(answer);
    await run.endsIn('success');
    await client.runFrom('u1', { runId }).endsIn('success');
    assert.deepEqual(client.outline, ['user: Hi', `assistant: ${answer}`]);
  }

  assert.equal(model.requests.length, 3);
});

test('the request that regenerates on /run only catches up on the AG-UI routes', async (t) => {
  const { client, gateway, model } = await startWithTwoTurns(t);

  for (const path of ['/', '/agent/default']) {
    const plain = new Client(gateway, THREAD, { path, messages: client.messages.slice(0, 3) });
    await plain.run().endsIn('success');
    await plain.run().endsIn('success');
    assert.deepEqual(plain.outline, TWO_TURNS);
  }

  assert.equal(model.requests.length, 2);
});

test('the whole conversation starts a turn with no new message, once for its runId', async (t) => {
  const desk = await startTab(t);
  const { client, model } = desk;
  await chat(desk, 'Hi', 'Hello');
  client.agent.setState({ page: 'orders' });
  const retry = copyOf(client);

  const run = client.run({ runId: 'r2' });
  const request = await model.answer('Anything else?');
  await run.endsIn('success');
  await retry.run({ runId: 'r2' }).endsIn('success');
  await client.run({ runId: 'r2' }).endsIn('success');

  assert.deepEqual(request.conversation, ['user: Hi', 'assistant: Hello']);
  assert.deepEqual(client.outline, ['user: Hi', 'assistant: Hello', 'assistant: Anything else?']);
  assert.deepEqual(client.agent.state, { page: 'orders' });
  assert.equal(model.requests.length, 2);
  await client.assertSurvivesReload();
});

test('an agent can speak first, on a thread that has no messages', async (t) => {
  const { client, model } = await startTab(t);

  const run = client.run();
  await run.until('the model to be asked', () => model.requests.length > 0);
  await model.answer('How can I help?');
  await run.endsIn('success');

  assert.deepEqual(client.outline, ['assistant: How can I help?']);
  await client.assertSurvivesReload();
});

test('an edit drops all that followed, in other tabs and in the journal', async (t) => {
  const desk = await startWithTwoTurns(t);
  const { client, model } = desk;
  const other = copyOf(client);

  const run = client.runFrom('u1', { content: 'Uno' });
  const request = await model.answer('Primero');
  await run.endsIn('success');

  assert.deepEqual(request.conversation, ['user: Uno']);
  assert.deepEqual(client.outline, ['user: Uno', 'assistant: Primero']);
  await other.connect().endsIn('success');
  await client.moveTo(await startOnJournals(desk)).assertSurvivesReload();
});

test('a stale tab gets the turns that it missed before its own question', async (t) => {
  const desk = await startTab(t);
  await chat(desk, 'One', 'First');
  const stale = { ...desk, client: copyOf(desk.client) };
  await chat(desk, 'Two', 'Second');

  const request = await chat(stale, 'Three', 'Third');
  await chat(stale, 'Four', 'Fourth');

  assert.deepEqual(request.conversation, [...TWO_TURNS, 'user: Three']);
  const later = ['user: Three', 'assistant: Third', 'user: Four', 'assistant: Fourth'];
  assert.deepEqual(stale.client.outline, [...TWO_TURNS, ...later]);
  await stale.client.assertSurvivesReload();
});

test('a stale tab does not bring back an answer that was regenerated', async (t) => {
  const desk = await startTab(t);
  await chat(desk, 'Hi', 'Discarded', { id: 'u1' });
  const stale = { ...desk, client: copyOf(desk.client) };
  const run = desk.client.runFrom('u1');
  await desk.model.answer('Kept');
  await run.endsIn('success');

  const request = await chat(stale, 'Thanks', 'Welcome');

  assert.deepEqual(request.conversation, ['user: Hi', 'assistant: Kept', 'user: Thanks']);
  await stale.client.assertSurvivesReload();
});

test('a stale tab with nothing new only catches up', async (t) => {
  const { client, gateway, model } = await startWithTwoTurns(t);

  for (const count of [0, 1, 2]) {
    const stale = new Tab(gateway, THREAD, { messages: client.messages.slice(0, count) });
    await stale.run().endsIn('success');
    assert.deepEqual(stale.outline, TWO_TURNS);
  }

  assert.equal(model.requests.length, 2);
});

test('a request with nothing new follows a running turn and does not restart it', async (t) => {
  const desk = await startTab(t);
  const { run, completion } = await startAnswer(desk, { id: 'u1' });

  const second = copyOf(desk.client).runFrom('u1');
  await second.shows('assistant: Hel');
  completion.text('lo').finish();

  await run.endsIn('success');
  await second.endsIn('success');
  assert.deepEqual(second.client.outline, ['user: Hi', 'assistant: Hello']);
  assert.equal(desk.model.requests.length, 1);
});

test('a second tab that also ran a frontend tool starts no second answer', async (t) => {
  const { client, model } = await startTab(t);
  const asked = client.say('Pick one.', { tools: [PICK] });
  await model.callTools(pick('c1'));
  await asked.endsIn('success');
  const [callId] = asked.last.outcome.pendingToolCallIds;
  const other = copyOf(client);

  const run = client.addResult(callId, 'teal').run({ tools: [PICK] });
  await model.answer('Teal it is.');
  await run.endsIn('success');
  await other.addResult(callId, 'red').run({ tools: [PICK] }).endsIn('success');

  assert.deepEqual(other.outline.slice(-2), ['tool: teal', 'assistant: Teal it is.']);
  assert.equal(model.requests.length, 2);
});

test('the tool message that comes with an approval is not taken for the result', async (t) => {
  const desk = await startTab(t);
  const { client, model, tools } = desk;
  const interrupt = await reachApproval(desk);

  client.addResult(interrupt.toolCallId, '{"approved":true}');
  const run = client.resume(approve(interrupt));
  await tools.answer('cancel', 'refunded');
  await model.answer('Cancelled.');
  await run.endsIn('success');
  await client.resume(approve(interrupt)).endsIn('success');

  assert.deepEqual(client.outline.slice(2), ['tool: refunded', 'assistant: Cancelled.']);
  assert.equal(model.requests.length, 2);
  await client.assertSurvivesReload();
});
