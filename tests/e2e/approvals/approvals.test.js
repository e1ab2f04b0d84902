// Tools that need approval, and the answers that a person may give.
import assert from 'node:assert/strict';

import { approve, Client, deny } from '../support/client.js';
import { cancel, chat, lookup, reachApproval, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';
import { resultOf } from '../support/transcript.js';

async function approveAndFinish({ client, model, tools }, interrupt, editedArgs) {
  const run = client.resume(approve(interrupt, editedArgs));
  const call = await tools.answer('cancel', 'refunded');
  const request = await model.answer('Cancelled.');
  await run.endsIn('success');
  return { run, call, request };
}

test('an approval describes the call and the answer that it wants', async (t) => {
  const desk = await startDesk(t);

  const interrupt = await reachApproval(desk);

  assert.equal(interrupt.reason, 'tool_call');
  assert.equal(interrupt.toolCallId, 'c1');
  assert.match(interrupt.message, /./);
  assert.equal(interrupt.responseSchema.properties.approved.type, 'boolean');
  const thread = await desk.gateway.thread(THREAD);
  assert.equal(thread.status, 'waiting');
  assert.deepEqual(thread.interrupts, [interrupt]);
  assert.equal(desk.tools.requests.length, 0);
});

test('an approved call runs, and its approval is not offered again', async (t) => {
  const desk = await startDesk(t);
  const { run, call } = await approveAndFinish(desk, await reachApproval(desk));

  assert.deepEqual(call.body, { orderId: 'O-7' });
  assert.deepEqual(run.ofType('TOOL_CALL_START'), []);
  assert.deepEqual(run.notices, []);
  await new Client(desk.gateway, THREAD).run().endsIn('success');
  assert.deepEqual((await desk.gateway.thread(THREAD)).interrupts, []);
  await chat(desk, 'Thanks', 'You are welcome.');
});

test('editedArgs replace the arguments for the tool, the model and the transcript', async (t) => {
  const desk = await startDesk(t);
  const interrupt = await reachApproval(desk);

  const { call, request } = await approveAndFinish(desk, interrupt, { orderId: 'O-8' });

  assert.deepEqual(call.body, { orderId: 'O-8' });
  assert.equal(request.conversation[1], 'call: cancel {"orderId":"O-8"}');
  assert.equal(desk.client.outline[1], 'call: cancel {"orderId":"O-8"}');
});

for (const [name, answer] of [
  ['a denial', deny],
  ['a cancelled answer', ({ id }) => ({ interruptId: id, status: 'cancelled' })],
  ['a cancelled answer that says approved', (each) => ({ ...approve(each), status: 'cancelled' })],
]) {
  test(`${name} runs nothing and gives the model a denied result`, async (t) => {
    const desk = await startDesk(t);

    const run = desk.client.resume(answer(await reachApproval(desk)));
    const request = await desk.model.answer('I have left it.');
    await run.endsIn('success');

    assert.equal(request.conversation.at(-1), 'tool: <denied>');
    assert.equal(desk.tools.requests.length, 0);
  });
}

test('an invalid answer runs nothing and leaves the approval open', async (t) => {
  const desk = await startDesk(t);
  const interrupt = await reachApproval(desk);

  for (const payload of [
    undefined,
    true,
    'yes',
    {},
    { approved: 'true' },
    { approved: 1 },
    { Approved: true },
    { approved: true, editedArgs: { orderId: 8 } },
    { approved: true, editedArgs: {} },
    { approved: true, editedArgs: 'O-8' },
  ]) {
    const run = desk.client.resume({ interruptId: interrupt.id, status: 'resolved', payload });
    await run.endsIn('interrupt');
    assert.deepEqual(run.interrupts, [interrupt], JSON.stringify(payload));
  }

  assert.equal(desk.tools.requests.length, 0);
  const { call } = await approveAndFinish(desk, interrupt);
  assert.deepEqual(call.body, { orderId: 'O-7' });
});

test('an answer to an unknown interrupt gets a notice and changes nothing', async (t) => {
  const desk = await startDesk(t);
  const interrupt = await reachApproval(desk);

  const run = new Client(desk.gateway, THREAD).resume(approve({ id: 'no-such-interrupt' }));
  await run.endsIn('interrupt');

  assert.deepEqual(run.interrupts, [interrupt]);
  assert.equal(run.notices.length, 1);
  assert.match(run.notices[0].code, /^[a-z_]+$/);
  assert.match(run.notices[0].message, /./);
});

test('a tool message is neither an approval nor the result of a server tool', async (t) => {
  const desk = await startDesk(t);
  const interrupt = await reachApproval(desk);

  const client = new Client(desk.gateway, THREAD, { messages: desk.client.messages });
  const run = await client.addResult('c1', '{"approved":true}').run().endsIn('interrupt');

  assert.deepEqual(run.interrupts, [interrupt]);
  assert.deepEqual(client.outline, ['user: Cancel O-7.', 'call: cancel {"orderId":"O-7"}']);
});

test('after a restart a plain message waits behind the approval and is then answered',
  async (t) => {
    const desk = await startDesk(t);
    const interrupt = await reachApproval(desk);
    await desk.gateway.kill();
    const gateway = await desk.startNode();

    const restored = await new Client(gateway, THREAD).run().endsIn('interrupt');
    assert.deepEqual(restored.interrupts, [interrupt]);
    const client = new Client(gateway, THREAD);
    const plain = await client.say('Is it done?').endsIn('interrupt');
    assert.deepEqual(plain.interrupts, [interrupt]);
    assert.equal(client.outline.at(-1), 'user: Is it done?');

    const resumed = client.resume(approve(interrupt));
    await desk.tools.answer('cancel', 'refunded');
    const first = await desk.model.answer('Cancelled.');
    await desk.model.answer('Yes.');
    await resumed.endsIn('success');

    assert.equal(first.conversation.at(-1), 'tool: refunded');
    assert.deepEqual(client.outline, [
      'user: Cancel O-7.',
      'call: cancel {"orderId":"O-7"}',
      'tool: refunded',
      'assistant: Cancelled.',
      'user: Is it done?',
      'assistant: Yes.',
    ]);
  });

test('of two approvals sent to two nodes at once, one runs the tool', async (t) => {
  const desk = await startDesk(t);
  const nodes = [desk.gateway, await desk.startNode()];
  const interrupt = await reachApproval(desk);

  const runs = nodes.map((node) => new Client(node, THREAD).resume(approve(interrupt)));
  await desk.tools.answer('cancel', 'refunded');
  await desk.model.answer('Cancelled.');
  await Promise.all(runs.map((run) => run.endsIn('success')));

  assert.equal(desk.tools.requests.length, 1);
  assert.equal(runs.flatMap((run) => run.notices).length, 1);
});

test('answers repeated or contradicted after a failure change nothing', async (t) => {
  const desk = await startDesk(t);
  const nodes = [desk.gateway, await desk.startNode()];
  const interrupt = await reachApproval(desk);
  const approved = desk.client.resume(approve(interrupt));
  await desk.tools.answer('cancel', 'refunded');
  await desk.model.fail(400);
  await approved.failsWith('model_error');

  const repeats = nodes.map((node) => new Client(node, THREAD).resume(approve(interrupt)));
  await Promise.all(repeats.map((run) => run.endsIn('success')));
  const denial = await new Client(nodes[1], THREAD).resume(deny(interrupt)).endsIn('success');

  for (const run of [...repeats, denial]) {
    const first = run === denial ? 'already_answered' : 'answer_repeated';
    assert.deepEqual(run.notices.map(({ code }) => code), [first, 'turn_failed']);
    assert.equal(resultOf(run.client.messages, 'c1'), 'refunded');
  }
  assert.equal(desk.tools.requests.length, 1);
});

test('a resumed run that fails finishes first, so that its client can run again', async (t) => {
  const desk = await startDesk(t);
  const run = desk.client.resume(approve(await reachApproval(desk)));
  await desk.tools.answer('cancel', 'refunded');
  await desk.model.fail(400);
  await run.failsWith('model_error');

  assert.equal(run.events.at(-2).type, 'RUN_FINISHED');
  assert.deepEqual(desk.client.agent.pendingInterrupts, []);
  await chat(desk, 'Did it work?', 'Yes.');
});

test('three approvals have their own ids and are answered in any order', async (t) => {
  const { client, gateway, model, tools } = await startDesk(t);
  const asked = client.say('Cancel all three.');
  await model.callTools(cancel('c1', 'O-1'), cancel('c2', 'O-2'), cancel('c3', 'O-3'));
  const { interrupts } = await asked.endsIn('interrupt');
  const [first, second, third] = interrupts;
  assert.equal(new Set(interrupts.map(({ id }) => id)).size, 3);
  assert.deepEqual(interrupts.map(({ toolCallId }) => toolCallId), ['c1', 'c2', 'c3']);

  const partial = new Client(gateway, THREAD).resume(approve(third));
  await tools.answer('cancel', 'third refunded', 'O-3');
  await partial.endsIn('interrupt');
  assert.deepEqual(partial.interrupts, [first, second]);

  const rest = client.resume(approve(third), deny(second), approve(first));
  await tools.answer('cancel', 'first refunded', 'O-1');
  const request = await model.answer('Two are cancelled.');
  await rest.endsIn('success');

  const results = ['tool: first refunded', 'tool: <denied>', 'tool: third refunded'];
  assert.deepEqual(request.conversation.slice(-3), results);
  assert.equal(tools.requests.length, 2);
});

test('a tool without a gate runs while its sibling waits for approval', async (t) => {
  const desk = await startDesk(t);
  const asked = desk.client.say('Cancel O-7 and check O-1.');
  await desk.model.callTools(cancel('c1'), lookup('c2', 'O-1'));
  await desk.tools.answer('lookup', 'shipped');
  await asked.endsIn('interrupt');
  assert.equal(resultOf(desk.client.messages, 'c2'), 'shipped');

  const { request } = await approveAndFinish(desk, asked.interrupts[0]);

  assert.deepEqual(request.conversation.slice(-2), ['tool: refunded', 'tool: shipped']);
});

test('an old answer does not approve a later call that has the same provider id', async (t) => {
  const desk = await startDesk(t);
  const old = await reachApproval(desk);
  await approveAndFinish(desk, old);
  const current = await reachApproval(desk);

  const run = await new Client(desk.gateway, THREAD).resume(approve(old)).endsIn('interrupt');

  assert.notEqual(current.id, old.id);
  assert.deepEqual(run.interrupts, [current]);
  assert.equal(desk.tools.requests.length, 1);
});
