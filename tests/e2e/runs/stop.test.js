// Ending a turn early: the stop signal and the limit on steps.
import assert from 'node:assert/strict';

import { approve, Client } from '../support/client.js';
import {
  chat, lookup, PICK, pick, reachApproval, startAnswer, startDesk, THREAD,
} from '../support/desk.js';
import { isTerminal } from '../support/event-stream.js';
import { test } from '../support/test.js';

const STOP = { type: 'stop' };

test('closing a socket stops nothing, and a stop on another node stops everything', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);
  await run.disconnect();
  const viewers = [desk.client.moveTo(other).run(), new Client(desk.gateway, THREAD).run()];
  completion.text('lo');
  await Promise.all(viewers.map((viewer) => viewer.shows('assistant: Hello')));
  assert.equal(completion.isClosed, false);

  await other.accept(THREAD, STOP);

  await completion.closed();
  for (const viewer of viewers) {
    await viewer.endsIn('cancelled');
    assert.equal(viewer.events.filter(isTerminal).length, 1);
    assert.deepEqual(viewer.client.outline, ['user: Hi', 'assistant: Hello']);
  }
});

test('a run can start as soon as a stop is answered, and a late stop spares it', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const { run } = await startAnswer(desk, { runId: 'r1' });

  await other.accept(THREAD, { ...STOP, runId: 'r1' });
  const next = new Client(other, THREAD).say('Again', { runId: 'r2' });
  const completion = await desk.model.next();
  await other.sendSignal(THREAD, { ...STOP, runId: 'r1' });
  completion.text('Here I am.').finish();

  await run.endsWithoutComparing('cancelled');
  await next.endsIn('success');
  assert.deepEqual(completion.conversation, ['user: Hi', 'assistant: Hel', 'user: Again']);
  assert.equal(next.client.outline.at(-1), 'assistant: Here I am.');
});

test('a stop that names the run of a viewer stops the turn', async (t) => {
  const desk = await startDesk(t);
  const { run } = await startAnswer(desk);
  const viewer = new Client(desk.gateway, THREAD).run({ runId: 'viewer' });
  await viewer.started();

  await desk.gateway.accept(THREAD, { ...STOP, runId: 'viewer' });

  await run.endsIn('cancelled');
  await viewer.endsIn('cancelled');
});

test('a stop in mid-tool abandons the call, whose outcome is then unknown', async (t) => {
  const desk = await startDesk(t);
  const run = desk.client.say('Where is O-7?');
  await desk.model.callTools(lookup('c1'));
  const call = await desk.tools.called('lookup');

  await desk.gateway.accept(THREAD, STOP);

  await call.closed();
  await run.endsIn('cancelled');
  const request = await chat(desk, 'Never mind.', 'All right.');
  assert.equal(request.conversation.at(-2), 'tool: <tool_outcome_unknown>');
});

test('a stop in the middle of arguments leaves a history that the model accepts', async (t) => {
  const desk = await startDesk(t);
  const run = desk.client.say('Where is O-7?');
  (await desk.model.next()).reasoning('Hmm').call({ ...lookup('c1'), input: '{"order' });
  await run.shows('call: lookup {"order');

  await desk.gateway.accept(THREAD, STOP);

  await run.endsIn('cancelled');
  const request = await chat(desk, 'Never mind.', 'All right.');
  for (const call of request.body.messages.flatMap((message) => message.tool_calls ?? [])) {
    assert.doesNotThrow(() => JSON.parse(call.function.arguments));
  }
  assert.equal(desk.tools.requests.length, 0);
});

test('a stop cancels an approval for good', async (t) => {
  const desk = await startDesk(t);
  const interrupt = await reachApproval(desk);

  await desk.gateway.accept(THREAD, STOP);

  const fresh = await new Client(desk.gateway, THREAD).run().endsIn('success');
  assert.equal(fresh.client.outline.at(-1), 'tool: <cancelled>');
  const late = await desk.client.resume(approve(interrupt)).endsIn('success');
  assert.deepEqual(late.notices.map(({ code }) => code), ['interrupt_cancelled', 'turn_cancelled']);
  await chat(desk, 'Hi', 'Hello');
  assert.equal(desk.tools.requests.length, 0);
});

test('a stop closes the calls that wait for the client', async (t) => {
  const { client, gateway, model } = await startDesk(t);
  const run = client.say('Choose.', { tools: [PICK] });
  await model.callTools(pick('p1'));
  await run.endsIn('success');

  await gateway.accept(THREAD, STOP);

  await client.addResult('p1', 'green').run().endsIn('success');
  assert.deepEqual(client.outline, ['user: Choose.', 'call: pick {}', 'tool: <cancelled>']);
  assert.equal((await gateway.thread(THREAD)).status, 'idle');
});

test('a stop keeps queued messages without starting them', async (t) => {
  const desk = await startDesk(t);
  const { run } = await startAnswer(desk);
  await desk.gateway.accept(THREAD, { type: 'message', content: 'Queued' });

  await desk.gateway.accept(THREAD, STOP);

  await run.endsIn('cancelled');
  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hel', 'user: Queued']);
  assert.equal((await desk.gateway.thread(THREAD)).status, 'idle');
  assert.equal(desk.model.requests.length, 1);
});

test('a stopped turn stays stopped when its request is sent again', async (t) => {
  const desk = await startDesk(t);
  const { run } = await startAnswer(desk, { id: 'm1' });
  await desk.gateway.accept(THREAD, STOP);
  await run.endsIn('cancelled');

  await new Client(desk.gateway, THREAD).say('Hi', { id: 'm1' }).endsIn('cancelled');
  await new Client(desk.gateway, THREAD).run().endsIn('success');

  assert.equal(desk.model.requests.length, 1);
});

test('a stop of an idle thread does not affect the next turn', async (t) => {
  const desk = await startDesk(t);
  await chat(desk, 'One', 'First');

  await desk.gateway.sendSignal(THREAD, STOP);

  await chat(desk, 'Two', 'Second');
  assert.equal(desk.client.outline.at(-1), 'assistant: Second');
});

test('maxSteps cancels a turn that keeps calling tools, and the next starts afresh', async (t) => {
  const fixed = { url: undefined, result: 'shipped' };
  const { client, model } = await startDesk(t, { agent: { maxSteps: 2 }, lookup: fixed });

  const looping = client.say('Keep looking.');
  await model.callTools(lookup('c1'));
  await model.callTools(lookup('c2'));
  await looping.endsIn('cancelled');
  assert.equal(client.messages.filter(({ role }) => role === 'tool').length, 2);

  const next = client.say('Once more.');
  await model.callTools(lookup('c3'));
  await model.answer('It has shipped.');
  await next.endsIn('success');
});
