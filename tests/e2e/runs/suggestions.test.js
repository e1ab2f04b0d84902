// CopilotKit asks for suggestions several times a page, each on a thread id that it makes up.
// They are streamed and never stored.
import assert from 'node:assert/strict';

import { call, openCall } from '../support/agui-events.js';
import { checkEach } from '../support/cases.js';
import { Client, user } from '../support/client.js';
import { FORCE_SUGGEST, SUGGEST, Tab } from '../support/copilotkit.js';
import { chat, lookup, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';
import { startUpstream } from '../support/upstream.js';

const IDEAS = '{"suggestions":[{"title":"Track it","message":"Where is O-7?"}]}';
const FORCED = { tools: [SUGGEST], forwardedProps: FORCE_SUGGEST };
const messages = [
  user('u1', 'Hi'),
  { id: 'a1', role: 'assistant', content: 'Hello' },
  user('made-up', 'Suggest what to say.'),
];
const CONVERSATION = ['user: Hi', 'assistant: Hello', 'user: Suggest what to say.'];
const SUGGESTED = [...CONVERSATION, `call: ${SUGGEST.name} ${IDEAS}`];

const tabOn = (gateway, options) => new Tab(gateway, 'made-up', { messages, ...options });
const suggestion = (input) => ({ id: 'c1', name: SUGGEST.name, input });
const toolNames = (completion) => (completion.body.tools ?? []).map((tool) => tool.function.name);

test("/suggest streams a call of the client's tool, and leaves Redis empty", async (t) => {
  const { gateway, model, redis } = await startDesk(t);
  const context = [{ description: 'Current page', value: 'the order list' }];

  const run = tabOn(gateway, { state: { basket: 'teapot' } }).suggest({ ...FORCED, context });
  const completion = (await model.next()).call(suggestion(IDEAS.slice(0, 20)));
  await run.shows(`call: ${SUGGEST.name} ${IDEAS.slice(0, 20)}`);
  await redis.assertEmpty();
  completion.moreArguments(IDEAS.slice(20)).finish();
  await run.endsWithoutComparing('success');

  assert.deepEqual(run.client.outline, SUGGESTED);
  assert.deepEqual(completion.conversation, CONVERSATION);
  assert.deepEqual(toolNames(completion), [SUGGEST.name]);
  assert.deepEqual(completion.body.tool_choice, FORCE_SUGGEST.toolChoice);
  assert.match(completion.system, /the order list/);
  assert.match(completion.system, /teapot/);
  await redis.assertEmpty();
});

test('a run that forces copilotkitSuggest is a suggestion on any route', async (t) => {
  const { gateway, model, redis } = await startDesk(t);
  const clients = {
    '/': new Client(gateway, 'made-up', { messages }),
    '/agent/default': new Client(gateway, 'made-up', { messages, path: '/agent/default' }),
    '/agent/default/run': tabOn(gateway),
    'agent/run': tabOn(gateway, { singleRoute: true }),
  };

  await checkEach(clients, async (client) => {
    const run = client.run(FORCED);
    const completion = await model.callTools(suggestion(IDEAS));
    await run.endsWithoutComparing('success');
    assert.deepEqual(client.outline, SUGGESTED);
    assert.deepEqual(toolNames(completion), [SUGGEST.name]);
    await redis.assertEmpty();
  });

  // CopilotKit sometimes follows such a run with a stop.
  assert.equal(await tabOn(gateway).stop(), false);
  await redis.assertEmpty();
});

test('a run that only offers copilotkitSuggest, or forces another tool, is stored', async (t) => {
  const desk = await startDesk(t);
  const forwardedProps = { toolChoice: { type: 'function', function: { name: 'lookup' } } };

  await chat(desk, 'One', 'First', { tools: [SUGGEST] });
  await chat(desk, 'Two', 'Second', { tools: [SUGGEST], forwardedProps });

  assert.equal((await desk.gateway.messages(THREAD)).length, 4);
});

test('a suggestion runs no server tool, even when the model calls one', async (t) => {
  const { gateway, model, redis, tools } = await startDesk(t);

  const run = tabOn(gateway).suggest({ tools: [SUGGEST] });
  const completion = await model.callTools(lookup('c1'));
  await run.ended();

  assert.deepEqual(toolNames(completion), [SUGGEST.name]);
  assert.equal(tools.requests.length, 0);
  await redis.assertEmpty();
});

test('a suggestion that names a stored thread neither reads nor changes it', async (t) => {
  const desk = await startDesk(t);
  await chat(desk, 'Stored question', 'Stored answer');
  const records = await desk.redis.length('journal');

  const run = new Tab(desk.gateway, THREAD, { messages, state: { a: 1 } }).suggest(FORCED);
  const completion = await desk.model.callTools(suggestion(IDEAS));
  await run.endsWithoutComparing('success');

  assert.deepEqual(completion.conversation, CONVERSATION);
  assert.equal(await desk.redis.length('journal'), records);
  await desk.client.assertConverged();
});

test('closing the connection cancels a suggestion, also before its first token', async (t) => {
  const { gateway, model, redis } = await startDesk(t);

  const silent = tabOn(gateway).suggest(FORCED);
  const unanswered = await model.next();
  await silent.started();
  await silent.disconnect();
  await unanswered.closed();

  const run = tabOn(gateway).run(FORCED);
  const completion = (await model.next()).call(suggestion('{"sugg'));
  await run.shows(`call: ${SUGGEST.name} {"sugg`);
  await run.disconnect();
  await completion.closed();

  await redis.assertEmpty();
});

test("a model's refusal ends a suggestion with RUN_ERROR", async (t) => {
  const { gateway, model, redis } = await startDesk(t);

  const run = tabOn(gateway).suggest(FORCED);
  await model.fail(400);
  await run.endsWithoutComparing('error');

  assert.equal(run.last.code, 'model_error');
  await redis.assertEmpty();
});

test('a node that shuts down in mid-suggestion drops it and exits cleanly', async (t) => {
  const { gateway, model } = await startDesk(t);
  const run = tabOn(gateway).suggest(FORCED);
  const completion = (await model.next()).call(suggestion('{"sugg'));
  await run.shows(`call: ${SUGGEST.name} {"sugg`);

  await gateway.stop();

  await completion.closed();
  await run.broken();
});

test('an upstream agent is asked for suggestions, and they are not stored', async (t) => {
  const { agent, gateway, redis } = await startUpstream(t);

  const run = tabOn(gateway).suggest(FORCED);
  const { body } = await agent.play(call('c1', SUGGEST.name, IDEAS));
  await run.endsWithoutComparing('success');

  assert.deepEqual(run.client.outline, SUGGESTED);
  assert.deepEqual([body.messages, body.tools], [messages, [SUGGEST]]);
  assert.deepEqual(body.forwardedProps, FORCE_SUGGEST);
  await redis.assertEmpty();
});

test("closing the connection cancels an upstream agent's suggestion", async (t) => {
  const { agent, gateway, redis } = await startUpstream(t);
  const run = tabOn(gateway).suggest(FORCED);
  const attempt = await agent.begin(openCall('c1', SUGGEST.name, '{"sugg'));
  await run.shows(`call: ${SUGGEST.name} {"sugg`);

  await run.disconnect();

  await attempt.closed();
  await redis.assertEmpty();
});
