// Users' text, tools' bytes and opaque ids come back exactly.
import assert from 'node:assert/strict';

import { approve, Client, user } from '../support/client.js';
import { cancel, chat, lookup, startDesk, THREAD } from '../support/desk.js';
import { threadPath } from '../support/gateway.js';
import { test } from '../support/test.js';
import { resultOf, toolCalls } from '../support/transcript.js';

const AWKWARD = [
  'before\0after',
  'lone \ud83d and \ude00 halves',
  '👩‍👩‍👧 🇳🇴 \u{10ffff}',
  'Ελληνικά العربية 日本語 हिन्दी e\u0301',
  '"quotes" \\u0000 \\ %s %n ${HOME}',
  '\r\n\ndata: {}\n\n\t\x1b\x7f\u2028\ufeff ',
].join('|');

const ODD_IDS = [
  'a/b', 'a%2Fb', 'a b', 'a+b', 'a?b#c', '{a}:b', '*', '..', 'A', 'a', 'a\0b', 'a\0c', 'a\nb', '🧵',
];

async function reload(desk) {
  await desk.gateway.stop();
  const client = new Client(await desk.startNode(), THREAD);
  await client.run().endsIn('success');
  return client;
}

test('awkward text survives the model, the stream, the store and a restart', async (t) => {
  const desk = await startDesk(t);
  const state = { [AWKWARD]: AWKWARD };
  desk.client.agent.setState(state);

  const run = desk.client.say(AWKWARD);
  const completion = await desk.model.next();
  completion.reasoning(AWKWARD).text(AWKWARD).finish();
  await run.endsIn('success');
  const reloaded = await reload(desk);

  // Providers refuse half of a surrogate pair, so the model alone gets U+FFFD in its place.
  const wellFormed = AWKWARD.replace(/\p{Surrogate}/gu, '\ufffd');
  assert.equal(completion.body.messages.at(-1).content, wellFormed);
  assert.deepEqual(reloaded.messages.map(({ content }) => content), [AWKWARD, AWKWARD, AWKWARD]);
  assert.deepEqual(reloaded.messages, desk.client.messages);
  assert.deepEqual(reloaded.agent.state, state);
});

test('a surrogate pair split across deltas is whole again, for a client that joins between',
  async (t) => {
    const desk = await startDesk(t);
    const run = desk.client.say('Smile');
    const completion = (await desk.model.next()).text('Here \ud83d');
    const hasBegun = (each) => () => each.client.outline.at(-1)?.startsWith('assistant: Here');
    await run.until('the first delta', hasBegun(run));
    const joined = new Client(desk.gateway, THREAD).run();
    await joined.until('the first delta', hasBegun(joined));

    completion.text('\ude00').finish();
    await run.endsIn('success');
    await joined.endsIn('success');
    const request = await chat(desk, 'Thanks', 'Welcome.');

    assert.equal(joined.client.outline[1], 'assistant: Here 😀');
    assert.equal(request.conversation[1], 'assistant: Here 😀');
  });

test('tool arguments and results keep their bytes', async (t) => {
  const desk = await startDesk(t);
  const input = '{ "z": 9007199254740993,\n"orderId" : "\\u004f-7\\u0000😀", "a": 1.10e+2 }';
  const result = '{ "total": 0.30000000000000004, "note": "\\u00e9é" }\0\r\n';

  const asked = desk.client.say('Cancel it.');
  await desk.model.callTools({ ...cancel('c1'), input });
  await asked.endsIn('interrupt');
  const resumed = desk.client.resume(approve(asked.interrupts[0]));
  const call = await desk.tools.answer('cancel', result);
  const request = await desk.model.answer('Cancelled.');
  await resumed.endsIn('success');

  assert.equal(call.rawBody, input);
  for (const messages of [request.body.messages, (await reload(desk)).messages]) {
    assert.equal(toolCalls(messages)[0].function.arguments, input);
    assert.equal(resultOf(messages, 'c1'), result);
  }
});

test('numbers in the state keep their digits', async (t) => {
  const { gateway, model } = await startDesk(t);
  const state = '{"big":9007199254740993,"sum":0.30000000000000004}';
  const input = JSON.stringify({ threadId: THREAD, runId: 'r1', messages: [user('m1', 'Hi')] });

  await Promise.all([
    gateway.post('/', `${input.slice(0, -1)},"state":${state}}`),
    model.answer('Hello'),
  ]);

  const { text } = await gateway.get(threadPath(THREAD, '/state'));
  assert.ok(text.includes(state), text);
});

test('a long message and a long answer come back whole', async (t) => {
  const desk = await startDesk(t);
  const question = 'é😀x'.repeat(50_000);
  const deltas = Array.from({ length: 2000 }, (_, index) => `${index} `);

  const run = desk.client.say(question);
  const completion = await desk.model.next();
  for (const delta of deltas) completion.text(delta);
  completion.finish();
  await run.endsIn('success');

  assert.ok(completion.body.messages.at(-1).content === question, 'The question changed.');
  assert.equal(desk.client.messages[1].content, deltas.join(''));
});

test('thread and run ids may hold any characters, and no two threads collide', async (t) => {
  const desk = await startDesk(t);

  for (const id of ODD_IDS) {
    const client = new Client(desk.gateway, id);
    await chat({ ...desk, client }, `In ${id}`, 'Hello', { runId: id });
    assert.deepEqual(client.outline, [`user: In ${id}`, 'assistant: Hello']);
    assert.equal((await desk.gateway.thread(id)).threadId, id);
  }

  assert.equal((await desk.redis.threadKeys('journal')).length, ODD_IDS.length);
});

test('message ids may hold any characters, and no two messages collide', async (t) => {
  const desk = await startDesk(t);

  for (const id of ODD_IDS) await chat(desk, 'Hi', 'Hello', { id });

  const questions = (await reload(desk)).messages.filter(({ role }) => role === 'user');
  assert.deepEqual(questions.map(({ id }) => id), ODD_IDS);
});

test('a line break in a thread id stays inside the header that a tool gets', async (t) => {
  const { gateway, model, tools } = await startDesk(t);

  const run = new Client(gateway, 'one\r\nX-Extra: two').say('Where is O-7?');
  await model.callTools(lookup('c1'));
  const { headers } = await tools.answer('lookup', 'shipped');
  await model.answer('It has shipped.');
  await run.endsIn('success');

  assert.equal(headers['x-extra'], undefined);
  assert.match(headers['x-thread-id'], /^one.*two$/);
});
