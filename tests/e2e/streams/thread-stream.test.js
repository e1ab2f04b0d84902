// A thread's journal as a stream, and the events that act on it.
import assert from 'node:assert/strict';

import { chat, INSTRUCTIONS, lookup, startDesk, THREAD } from '../support/desk.js';
import { assertError, threadPath } from '../support/gateway.js';
import { append, followStream, readStream } from '../support/streams.js';
import { test } from '../support/test.js';
import { outline } from '../support/transcript.js';

const PATH = `/threads/${THREAD}`;

test('a message starts a turn, once, and readers see the journal', async (t) => {
  const { gateway, model, redis, startNode } = await startDesk(t);
  const reader = await followStream(t, await startNode(), PATH);
  const message = { type: 'message', payload: 'Hello?', idempotencyKey: 'k' };
  const event = await append(gateway, PATH, message);
  await model.answer('Hello.');
  await gateway.untilStatus(THREAD, 'idle');
  assert.deepEqual(await append(gateway, PATH, message), event);

  assert.deepEqual(outline(await gateway.messages(THREAD)), ['user: Hello?', 'assistant: Hello.']);
  const journal = (await redis.journal(THREAD)).map((record) => ({ streamPath: PATH, ...record }));
  assert.deepEqual(await readStream(gateway, PATH), journal);
  assert.deepEqual(await reader.until(journal.length), journal);
  assert.deepEqual(journal[event.offset - 1], event);
});

test('context reaches the model for one turn, and no client', async (t) => {
  const desk = await startDesk(t);
  const { gateway, client, model, tools } = desk;
  await append(gateway, PATH, { type: 'context', payload: 'A gold customer.' });
  const run = client.say('Where is O-7?');
  const first = await model.callTools(lookup('c1'));
  const call = await tools.called('lookup');
  await append(gateway, PATH, { type: 'context', payload: { text: 'The depot is flooded.' } });
  call.respond(200, 'late');
  const second = await model.answer('It is late.');
  await run.endsIn('success');

  assert.match(first.rawBody, /A gold customer/);
  assert.match(second.rawBody, /A gold customer.*The depot is flooded/);
  assert.equal((await gateway.read('/threads?agentId=default')).threads.length, 1);
  assert.doesNotMatch(JSON.stringify(run.events), /gold|flooded/);
  assert.doesNotMatch((await chat(desk, 'Thanks.', 'Welcome.')).rawBody, /gold|flooded/);
});

test("configure sets a thread's model, instructions and tools, and null undoes it", async (t) => {
  const desk = await startDesk(t, ({ model }) => ({
    model: { fallback: { api: 'openai-chat', url: `${model.url}/v1`, name: 'larger' } },
  }));
  const configure = (payload) => append(desk.gateway, PATH, { type: 'configure', payload });
  const summary = ({ body }) => {
    return [body.model, body.messages[0].content, body.tools.map((tool) => tool.function.name)];
  };
  const usual = summary(await chat(desk, 'One.', 'Yes.'));
  assert.equal(usual[1], INSTRUCTIONS);

  await configure({ model: 'larger', instructions: 'Be brief.', tools: ['lookup'] });
  assert.deepEqual(summary(await chat(desk, 'Two.', 'Yes.')), ['larger', 'Be brief.', ['lookup']]);
  for (const payload of [{ model: 'unheard-of' }, { tools: ['lookup', 'shell'] }]) {
    const response = await desk.gateway.post(`/api/streams${PATH}`, { type: 'configure', payload });
    assertError(response, 400, 'invalid_request', /payload\.(model|tools)/);
  }
  for (const [type, payload] of [
    ['configure', { tool: ['lookup'] }],
    ['message', { content: 'Hi', tool: 'lookup' }],
    ['context', { text: 'Late.', tool: 'lookup' }],
  ]) {
    const response = await desk.gateway.post(`/api/streams${PATH}`, { type, payload });
    assertError(response, 400, 'invalid_request', /^payload\.tool: unknown member/);
  }
  await configure({ model: null, instructions: null, tools: null });
  assert.deepEqual(summary(await chat(desk, 'Three.', 'Yes.')), usual);
});

test('other events start nothing, and go with their thread', async (t) => {
  const { gateway, redis } = await startDesk(t);
  await append(gateway, PATH, { type: 'note', payload: 1, idempotencyKey: 'k' });
  await gateway.untilStatus(THREAD, 'idle');
  assert.deepEqual(await gateway.messages(THREAD), []);
  assert.ok((await gateway.request('DELETE', threadPath(THREAD))).status < 300);
  await redis.assertEmpty();
  assert.deepEqual(await readStream(gateway, PATH), []);
});
