// A prompt that the model refuses for its size or its past is made smaller,
// by default and with a notice.
import assert from 'node:assert/strict';

import { Client, user } from '../support/client.js';
import { chat, lookup, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';

const WINDOW = 40_000;
const TOO_LONG = { error: { code: 'context_length_exceeded', message: 'The prompt is too long.' } };

const textOf = ({ body }) => JSON.stringify(body.messages);
const isSummary = ({ body }) => !body.tools;
const codesOf = (run) => run.notices.map(({ code }) => code);
const long = (name, length) => `START-${name} ${'wörd '.repeat(length / 6)} END-${name}`;

/** Refuses what is too long and writes summaries. Resolves with the first other request. */
async function nextThatFits(model, summaries = [], window = WINDOW) {
  for (;;) {
    const request = await model.next();
    if (Buffer.byteLength(textOf(request)) > window) {
      request.respond(400, TOO_LONG);
    } else if (isSummary(request)) {
      summaries.push(request);
      request.text(`Summary ${summaries.length}.`).finish();
    } else {
      return request;
    }
  }
}

async function ask({ client, model }, content, summaries) {
  const run = client.say(content);
  const request = await nextThatFits(model, summaries);
  request.text('Answer.').finish();
  await run.endsIn('success');
  return { request, codes: codesOf(run) };
}

test('a conversation that outgrows the window is summarised, but not its question', async (t) => {
  const desk = await startDesk(t);
  const summaries = [];
  for (const name of ['one', 'two', 'three']) await chat(desk, long(name, 12_000), 'Noted.');

  const { request, codes } = await ask(desk, long('four', 12_000), summaries);

  assert.deepEqual(codes, ['context_shortened']);
  assert.match(textOf(summaries[0]), /START-one.*END-two/);
  assert.match(request.conversation[0], /Summary 1\./);
  assert.ok(request.conversation.at(-1).endsWith(long('four', 12_000)));
  assert.equal(desk.client.messages.length, 8);

  const count = desk.model.requests.length;
  assert.deepEqual((await ask(desk, 'Hi', summaries)).codes, []);
  assert.equal(desk.model.requests.length, count + 1);
});

test('a paste beyond the window loses its middle, for its summary too', async (t) => {
  const desk = await startDesk(t);
  const summaries = [];

  const pasted = await ask(desk, long('paste', 54_000), summaries);
  const next = await ask(desk, 'Hi', summaries);

  assert.match(pasted.request.conversation[0], /START-paste.*bytes are left out.*END-paste/s);
  assert.ok(textOf(pasted.request).length > WINDOW / 2);
  assert.match(textOf(summaries[0]), /START-paste.*bytes are left out.*END-paste/);
  assert.match(next.request.conversation.join(), /^user: [^,]*Summary 1\.[^,]*Hi$/);
  assert.deepEqual([pasted.codes, next.codes], [['context_shortened'], ['context_shortened']]);
  assert.equal(desk.client.messages[0].content, long('paste', 54_000));
});

test('a file counts by its size, and is cut as text', async (t) => {
  const desk = await startDesk(t, { agent: { compaction: { after: '100KiB', keepTurns: 1 } } });
  const summaries = [];
  const table = `id,city\n${'1,Zürich\n'.repeat(40_000)}2,Bern`;
  const value = Buffer.from(table, 'latin1').toString('base64');
  const source = { type: 'data', mimeType: 'text/csv; charset=latin1', value };
  const content = [{ type: 'text', text: 'Sum it.' }, { type: 'document', source }];

  const { request } = await ask(desk, content);
  const count = desk.model.requests.length;
  await ask(desk, 'Hi', summaries);

  assert.match(textOf(request), /Sum it\..*id,city\\n1,Zürich.*bytes are left out.*2,Bern/);
  assert.match(textOf(summaries[0]), /id,city\\n1,Zürich/);
  assert.equal(desk.model.requests.length, count + 2);
});

test("a turn's own results and arguments are cut, and the limit outlasts its node", async (t) => {
  const desk = await startDesk(t);
  const { client, model, tools } = desk;
  const run = client.say('Look it up.');
  await model.callTools(lookup('c1', 'O'.repeat(50_000)));
  await tools.answer('lookup', long('result', 90_000));
  const first = await nextThatFits(model);
  await run.disconnect();

  await desk.gateway.kill();
  const node = await desk.startNode();
  const again = await model.answer('Found.');
  await node.untilStatus(THREAD, 'idle');

  assert.match(textOf(first), /Look it up\..*START-result.*END-result/);
  assert.equal(textOf(again), textOf(first));
  assert.equal(tools.requests.length, 1);
});

test('a history of many small messages, and a huge one from the client, leave room', async (t) => {
  const desk = await startDesk(t);
  const history = Array.from({ length: 3000 }, (_, index) => {
    return { id: `h${index}`, role: index % 2 ? 'assistant' : 'user', content: long(index, 60) };
  });
  const system = { id: 's', role: 'system', content: long('system', 100_000) };
  const client = new Client(desk.gateway, THREAD, { messages: [system, ...history] });
  const summaries = [];

  const { request } = await ask({ ...desk, client }, 'Hi', summaries);

  assert.match(textOf(summaries[0]), /Earlier messages are left out.*END-2997/);
  assert.match(request.system, /^Help customers.*START-system.*END-system$/s);
  assert.equal(request.conversation.at(-1), 'user: Hi');
});

test('a result that a content filter refused does not fail the next turn', async (t) => {
  const { client, model, tools } = await startDesk(t);
  const error = { code: 'content_filter', message: 'Filtered.' };
  const filter = async () => (await model.next()).respond(400, { error });
  const first = client.say('Look it up.');
  await model.callTools(lookup('c1'));
  await tools.answer('lookup', 'Something foul.');
  await filter();
  await first.failsWith('model_error');

  const second = client.say('Never mind.');
  await filter();
  const request = await model.answer('Fine.');
  await second.endsIn('success');

  assert.match(request.conversation.at(-2), /^tool: .*left out/);
  assert.deepEqual(codesOf(second), ['message_left_out']);
});

test('half a summary does not take the place of the conversation', async (t) => {
  const desk = await startDesk(t, { agent: { compaction: { after: '1KiB', keepTurns: 1 } } });
  await chat(desk, long('one', 2000), 'Noted.');

  const run = desk.client.say('Hi');
  assert.ok(isSummary(await desk.model.answer('The user wrote about', { reason: 'length' })));
  const request = await desk.model.answer('Hello.');
  await run.endsIn('success');

  assert.deepEqual(request.conversation, [
    `user: ${long('one', 2000)}`, 'assistant: Noted.', 'user: Hi',
  ]);
});

const withSpare = ({ model }) => ({
  model: { fallback: { api: 'openai-chat', url: model.url, name: 'spare' } },
});

for (const [name, refusal, answering] of [
  ['gets the whole prompt before anything is cut', null, 'spare'],
  ['that overflows too gets a cut one', [400, TOO_LONG], 'spare'],
  ['that fails leaves a cut prompt to the first model', [401, { error: 'No key.' }], 'mock'],
]) {
  test(`a fallback ${name}`, async (t) => {
    const { client, model } = await startDesk(t, withSpare);
    const run = client.say(long('paste', 54_000));
    (await model.next()).respond(400, TOO_LONG);
    if (refusal) (await model.next()).respond(...refusal);
    const request = await model.answer('Read.');
    await run.endsIn('success');

    assert.equal(model.requests[1].body.model, 'spare');
    assert.equal(textOf(model.requests[1]), textOf(model.requests[0]));
    assert.equal(request.body.model, answering);
    assert.equal(textOf(request).includes('bytes are left out'), refusal !== null);
    assert.equal(codesOf(run).includes('context_shortened'), refusal !== null);
  });
}

test('models that overflow and fail in turn do not hand the prompt back for ever', async (t) => {
  const { client, model } = await startDesk(t, withSpare);
  const run = client.say(long('paste', 54_000));
  (await model.next()).respond(400, TOO_LONG);
  for (let count = 0; count < 3; count++) (await model.next()).respond(401, { error: 'No key.' });

  await run.failsWith('model_error');
  const asked = model.requests.map(({ body }) => body.model);
  assert.deepEqual(asked, ['mock', 'spare', 'mock', 'spare']);
});

test('a prompt that cannot be made to fit goes to the fallback, or fails by name', async (t) => {
  const desk = await startDesk(t, withSpare);
  const client = new Client(desk.gateway, THREAD, { messages: [user('u1', 'Hi')] });
  const run = client.run();

  for (const name of ['mock', 'spare']) {
    const request = await desk.model.next();
    assert.equal(request.body.model, name);
    request.respond(400, TOO_LONG);
  }

  await run.failsWith('context_overflow');
});
