// Typed output, a fallback model, compaction and shared state.
import assert from 'node:assert/strict';

import { Client } from '../support/client.js';
import { chat, lookup, QUICK_RETRY, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';

const COUNT = { type: 'object', properties: { count: { type: 'integer' } }, required: ['count'] };

test('an answer that does not fit `output` is taken back and repaired', async (t) => {
  const { client, model } = await startDesk(t, { agent: { output: COUNT } });
  const run = client.say('How many?');
  const first = await model.answer('Three.');
  const second = await model.answer('{"count":"3"}');
  const third = await model.answer('```json\n{"count":3}\n```');
  await run.endsIn('success');

  assert.ok(first.system.includes(JSON.stringify(COUNT)));
  assert.match(second.conversation.at(-1), /not JSON/);
  assert.match(third.conversation.at(-1), /\$\.count/);
  assert.deepEqual(run.last.result, { count: 3 });
  assert.equal(client.messages.length, 2);
  assert.equal((await chat({ client, model }, 'Now?', '{"count":4}')).conversation.length, 3);
});

test('null is an answer where `output` allows it, and no `result`', async (t) => {
  const output = { type: ['object', 'null'] };
  const { client, model, gateway } = await startDesk(t, { agent: { output } });
  const run = client.say('Any?');
  await model.answer('null');
  await run.endsIn('success');
  assert.ok(!('result' in run.last));

  const asking = gateway.post('/agent/default/ask', { message: 'Any?' });
  await model.answer('null');
  assert.equal((await asking).body.output, null);
});

test('repairs are bounded', async (t) => {
  const { client, model } = await startDesk(t, { agent: { output: COUNT, maxRepairs: 1 } });
  const run = client.say('How many?');
  await model.answer('Three.');
  await model.answer('');
  await run.failsWith('invalid_output');
  assert.deepEqual(client.outline, ['user: How many?']);
});

test('a fallback model serves the rest of the turn once retries are spent', async (t) => {
  const desk = await startDesk(t, ({ model: { url } }) => ({
    model: { fallback: { api: 'openai-chat', url, name: 'spare', retry: QUICK_RETRY } },
  }));
  const { client, model, tools } = desk;
  const { run, completion } = await startAnswer(desk);
  completion.hangUp();
  await model.fail(500);
  await model.fail(429);
  await model.fail(500);
  await model.callTools(lookup('c1'));
  await tools.answer('lookup', 'shipped');
  await model.answer('Shipped.', { usage: { prompt_tokens: 5, completion_tokens: 1 } });
  await run.endsIn('success');
  await chat(desk, 'Again', 'Yes');

  const names = model.requests.map(({ body }) => body.model);
  assert.deepEqual(names, ['mock', 'mock', 'mock', 'spare', 'spare', 'spare', 'mock']);
  assert.equal(run.last.usage[0].model, 'spare');
  assert.ok(!client.outline.includes('assistant: Hel'));
});

const LONG = 'word '.repeat(150);

async function startLong(t) {
  const desk = await startDesk(t, { agent: { compaction: { after: '1KiB', keepTurns: 1 } } });
  await chat(desk, 'One', `First ${LONG}`, { id: 'one' });
  await chat(desk, 'Two', `Second ${LONG}`);
  return desk;
}

test('older turns are summarised once, and clients keep them all', async (t) => {
  const desk = await startLong(t);
  const run = desk.client.say('Three');
  const summariser = await desk.model.answer('They counted.');
  const third = await desk.model.answer('Third');
  await run.endsIn('success');
  assert.match(summariser.conversation.join(), /^user: user: One.*assistant: Second word/s);
  assert.doesNotMatch(summariser.rawBody, /Three|"tools"/);
  assert.match(third.conversation[0], /^user: A summary.*They counted\..*from here\.\n\nThree$/s);
  assert.equal(third.conversation.length, 1);

  await desk.gateway.kill();
  const client = new Client(await desk.startNode(), THREAD);
  const fourth = await chat({ ...desk, client }, 'Four', `Fourth ${LONG}${LONG}`);
  assert.deepEqual(fourth.conversation.slice(0, 1), third.conversation);
  assert.equal(client.messages.length, 8);

  const fifth = client.say('Five');
  assert.match((await desk.model.answer('On.')).rawBody, /They counted.*Three.*Fourth/);
  assert.equal((await desk.model.answer('Fifth')).conversation.length, 1);
  await fifth.endsIn('success');
});

test('an edit of what a summary covers discards it', async (t) => {
  const desk = await startLong(t);
  const run = desk.client.say('Three');
  await desk.model.answer('They counted.');
  await desk.model.answer('Third');
  await run.endsIn('success');

  const client = new Client(desk.gateway, THREAD);
  const { conversation } = await chat({ ...desk, client }, 'Zero', 'Oh', { id: 'one' });
  assert.deepEqual(conversation, ['user: Zero']);
});

test('a turn goes on whole if its summary fails', async (t) => {
  const desk = await startLong(t);
  const run = desk.client.say('Three');
  await desk.model.fail(400);
  assert.equal((await desk.model.answer('Third')).conversation.length, 5);
  await run.endsIn('success');
});

test('the model edits the state only in ways that fit its schema', async (t) => {
  const { client, gateway, model } = await startDesk(t, { agent: { state: COUNT } });
  const edit = (id, ...patch) => ({ id, name: 'update_state', input: { patch } });
  const run = client.say('Count.');
  await model.callTools(
    edit('c1', { op: 'add', path: '/count', value: 1, from: '' }),
    edit('c2', { op: 'replace', path: '/count', value: 'two' }),
    edit('c3', { op: 'replace', path: '/count', value: 5 }, { op: 'remove', path: '/none' }),
    edit('c4', { op: 'move', path: '/other' }),
    edit('c5', { op: 'replace', path: '/count', value: 2 }),
  );
  const { system } = await model.answer('Two.');
  await run.endsIn('success');

  assert.deepEqual(run.ofType('STATE_DELTA').map(({ delta }) => delta), [
    [{ op: 'add', path: '/count', value: 1 }], [{ op: 'replace', path: '/count', value: 2 }],
  ]);
  assert.deepEqual(client.outline.slice(7, 10), Array(3).fill('tool: <invalid_arguments>'));
  assert.deepEqual(await gateway.state(THREAD), { count: 2 });
  assert.match(system, /"count":2/);
});
