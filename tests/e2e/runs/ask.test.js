// POST /agent/{agent}/ask: a turn without SSE.
import assert from 'node:assert/strict';

import { approve } from '../support/client.js';
import { cancel, lookup, startDesk, THREAD } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { test } from '../support/test.js';
import { outline } from '../support/transcript.js';

const ASK = '/agent/default/ask';

test('an ask makes a thread and returns the final text, and the thread can go on', async (t) => {
  const { gateway, model, tools } = await startDesk(t);

  const first = gateway.post(ASK, { message: 'Where is O-7?' });
  await model.callTools(lookup('c1'));
  await tools.answer('lookup', 'shipped');
  await model.answer('It has shipped.');
  const { status, body } = await first;
  const { threadId } = body;
  assert.equal(status, 200);
  assert.deepEqual(body, { threadId, status: 'completed', output: 'It has shipped.' });

  const second = gateway.post(ASK, { threadId, message: 'Thanks' });
  const request = await model.answer('Welcome.');
  assert.deepEqual((await second).body, { threadId, status: 'completed', output: 'Welcome.' });
  assert.equal(request.conversation[0], 'user: Where is O-7?');
});

test('asks without a thread id do not share a thread', async (t) => {
  const { gateway, model } = await startDesk(t);

  const asks = ['One', 'Two'].map((message) => gateway.post(ASK, { message }));
  const requests = [await model.answer('Hello'), await model.answer('Hello')];
  const [first, second] = await Promise.all(asks);

  assert.notEqual(first.body.threadId, second.body.threadId);
  assert.deepEqual(requests.map(({ conversation }) => conversation.length), [1, 1]);
});

test('an ask that needs a person returns its interrupts, which a signal answers', async (t) => {
  const { gateway, model, tools } = await startDesk(t);

  const ask = gateway.post(ASK, { threadId: THREAD, message: 'Cancel O-7.' });
  await model.callTools(cancel('c1'));
  const { body } = await ask;
  assert.equal(body.status, 'waiting');
  assert.deepEqual(body.interrupts, (await gateway.thread(THREAD)).interrupts);

  await gateway.accept(THREAD, { type: 'resume', ...approve(body.interrupts[0]) });
  await tools.answer('cancel', 'refunded');
  await model.answer('Cancelled.');
  await gateway.untilStatus(THREAD, 'idle');
  assert.equal(outline(await gateway.messages(THREAD)).at(-1), 'assistant: Cancelled.');
});

test('an ask that is repeated with its id gets its own answer again and starts nothing',
  async (t) => {
    const { gateway, model } = await startDesk(t);
    const ask = (id, message) => gateway.post(ASK, { threadId: THREAD, id, message });
    const [original] = await Promise.all([ask('a1', 'One'), model.answer('First')]);
    await Promise.all([ask('a2', 'Two'), model.answer('Second')]);

    const repeat = await ask('a1', 'One');

    assert.equal(original.body.output, 'First');
    assert.deepEqual(repeat.body, original.body);
    assert.equal(model.requests.length, 2);
  });

test('asks that queue on one thread each get their own answer', async (t) => {
  const { gateway, model } = await startDesk(t);
  const first = gateway.post(ASK, { threadId: THREAD, message: 'One' });
  const completion = await model.next();
  const second = gateway.post(ASK, { threadId: THREAD, message: 'Two' });
  await gateway.untilQueued(THREAD, 1);

  completion.text('First').finish();
  await model.answer('Second');

  assert.equal((await first).body.output, 'First');
  assert.equal((await second).body.output, 'Second');
});

test('an ask that is stopped is cancelled', async (t) => {
  const { gateway, model } = await startDesk(t);
  const ask = gateway.post(ASK, { threadId: THREAD, message: 'Hi' });
  await model.next();

  await gateway.accept(THREAD, { type: 'stop' });

  const { status, body } = await ask;
  assert.deepEqual([status, body.status], [200, 'cancelled']);
});

test('an ask whose turn fails gets 502 with the code of the failure', async (t) => {
  const { gateway, model } = await startDesk(t);

  const ask = gateway.post(ASK, { message: 'Hi' });
  await model.fail(400);

  assertError(await ask, 502, 'model_error');
});
