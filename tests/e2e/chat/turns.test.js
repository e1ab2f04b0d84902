// useChat on a model: what it sends and what it is shown.
import assert from 'node:assert/strict';

import { Tab } from '../support/copilotkit.js';
import { chat as converse, lookup, NO_RETRY, startDesk, THREAD } from '../support/desk.js';
import { test } from '../support/test.js';
import { Chat, chunksOf, said, talk, withChat } from '../support/use-chat.js';
import { eventually } from '../support/wait.js';

const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42' +
  'mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

test('reasoning, text and a tool are one message, and CopilotKit shares the thread', async (t) => {
  const desk = withChat(await startDesk(t));
  const { chat, gateway, model, tools } = desk;
  const sent = chat.sendMessage({ text: 'Where is O-7?', metadata: { page: 'orders' } });
  const first = (await model.next()).reasoning('Look it up.').text('One ');
  await chat.shows('assistant: One ');
  first.text('moment.').call({ id: 'c1', name: 'lookup', input: '{"orderId":' });
  await chat.shows('lookup input-streaming');
  first.moreArguments('"O-7"}').finish();
  await chat.shows('lookup input-available');
  await tools.answer('lookup', { status: 'shipped' });
  await model.answer('It has shipped.');
  await chat.settles(sent);

  assert.deepEqual(chat.outline, [
    'user: Where is O-7?',
    'reasoning: Look it up.',
    'assistant: One moment.',
    'lookup output-available',
    'assistant: It has shipped.',
  ]);
  const { input, output } = chat.call('lookup');
  assert.deepEqual([input, output], [{ orderId: 'O-7' }, { status: 'shipped' }]);
  assert.deepEqual([chat.messages.length, chat.toolCalls, chat.finishReason], [2, [], 'stop']);
  const last = (await gateway.messages(THREAD)).at(-1);
  assert.deepEqual(chat.lastMessage.metadata, { 'agui-gateway.messageId': last.id });
  await chat.assertConverged();

  const client = new Tab(gateway, THREAD);
  await client.connect().endsIn('success');
  assert.equal(client.outline.at(-1), 'assistant: It has shipped.');
  await converse({ client, model }, 'Thanks', 'You are welcome.');
  const page = await chat.reloaded();
  assert.deepEqual(page.outline.slice(-2), ['user: Thanks', 'assistant: You are welcome.']);
  assert.equal((await talk({ chat: page, model }, 'Bye', 'Bye.')).conversation.length, 8);
  await page.assertConverged();
});

test('token by token, reasoning, text and arguments arrive as they were written', async (t) => {
  const { chat, gateway, model, tools } = withChat(await startDesk(t));
  const tokens = ['a', ' "b', '"', '\\', 'é', '\n', '🙂', 'x'.repeat(2000), '!'];
  const sent = chat.sendMessage({ text: 'Spell it' });
  const completion = await model.next();
  for (const [method, role] of [['reasoning', 'reasoning'], ['text', 'assistant']]) {
    let text = '';
    for (const token of tokens) {
      completion[method](token);
      await chat.shows(`${role}: ${(text += token)}`);
      // Another reader comes and goes.
      if (token === 'é') assert.equal((await gateway.messages(THREAD)).at(-1).content, text);
    }
  }
  completion.call({ id: 'c1', name: 'lookup', input: '{"orderId":"' });
  let orderId = '';
  for (const token of tokens) {
    completion.moreArguments(JSON.stringify(token).slice(1, -1));
    orderId += token;
    await eventually('the arguments', () => chat.call('lookup')?.input?.orderId === orderId);
  }
  completion.moreArguments('"}').finish();
  await tools.answer('lookup', {});
  await model.answer('Done.');

  await chat.settles(sent);
  await chat.assertConverged();
});

test('files reach the model as data and as URLs, and come back as they were sent', async (t) => {
  const desk = withChat(await startDesk(t));
  const url = `data:image/png;base64,${PIXEL}`;
  const files = [
    { type: 'file', mediaType: 'image/png', filename: 'dot.png', url },
    { type: 'file', mediaType: 'image/jpeg', url: 'https://files.example/cat.jpg' },
  ];

  const request = await talk(desk, { text: 'What are these?', files }, 'A dot and a cat.');

  const urls = request.body.messages.at(-1).content.map((part) => part.image_url?.url);
  assert.deepEqual(urls, [url, files[1].url, undefined]);
  const [{ content }] = await desk.gateway.messages(THREAD);
  assert.deepEqual(content[0].source, { type: 'data', value: PIXEL, mimeType: 'image/png' });
  await desk.chat.assertConverged();
});

test("the body's system, context and state reach the model", async (t) => {
  const context = [{ description: 'Page', value: 'Basket' }];
  const body = { system: 'Be brief.', context, state: { colour: 'teal' } };
  const desk = withChat(await startDesk(t), { body });

  const { body: prompt } = await talk(desk, 'Hi', 'Hello');

  for (const words of [/Be brief/, /Basket/, /teal/]) assert.match(JSON.stringify(prompt), words);
  assert.deepEqual(desk.chat.dataOf('state'), [body.state]);
  assert.deepEqual((await desk.chat.history()).state, body.state);
});

test('a failed turn is an error, a reload tells it too, and regenerate tries again', async (t) => {
  const { chat, model } = withChat(await startDesk(t, { model: { retry: NO_RETRY } }));
  const sent = chat.sendMessage({ text: 'Hi' });
  await model.fail(429);
  await sent;

  assert.match(chat.error.message, /429/);
  assert.deepEqual(chat.notices, ['model_rate_limited']);
  await chat.assertConverged();
  const page = await chat.reloaded();
  await page.resumeStream();
  assert.equal(page.error.message, chat.error.message);

  const again = chat.regenerate();
  await model.answer('Hello');
  await chat.settles(again);
  assert.deepEqual(chat.outline, ['user: Hi', 'assistant: Hello']);
  await chat.assertConverged();
});

test('an answer that is stopped or reaches its limit keeps its text, and says so', async (t) => {
  const { chat, gateway, model } = withChat(await startDesk(t));
  const cutOf = () => chat.lastMessage.metadata['agui-gateway.cut'].code;
  const sent = chat.sendMessage({ text: 'Hi' });
  (await model.next()).text('Hel');
  await chat.shows('assistant: Hel');
  await gateway.post(`/agent/default/stop/${THREAD}`);
  await chat.settles(sent);
  assert.deepEqual([chat.finishReason, cutOf()], ['other', 'stopped']);

  const more = chat.sendMessage({ text: 'Go on' });
  await model.answer('Hello and', { reason: 'length' });
  await chat.settles(more);
  assert.deepEqual([chat.finishReason, cutOf()], ['length', 'max_tokens']);
  await chat.assertConverged();
});

test('a request that is sent again counts once, during its turn and after it', async (t) => {
  const { gateway, model, tools } = await startDesk(t);
  for (const query of ['', '?history=client']) {
    const body = { id: `chat${query}`, messages: [said('u1', 'Where is O-7?')] };
    const post = () => gateway.post(`/agent/default/chat${query}`, body);
    const first = post();
    await model.callTools(lookup('c1'));
    const call = await tools.called('lookup');
    const second = post();
    call.respond(200, 'shipped');
    await model.answer('Shipped.');

    for (const response of [await first, await second, await post()]) {
      assert.equal(response.headers['x-vercel-ai-ui-message-stream'], 'v1');
      const chunks = chunksOf(response);
      assert.deepEqual(chunks[0], { type: 'start', messageId: 'u1:answer' });
      assert.deepEqual(chunks.flatMap(({ delta }) => delta ?? []), ['Shipped.']);
    }
  }
  assert.deepEqual([model.requests.length, tools.requests.length], [4, 2]);
});

test('a stale tab loses nothing, and its message waits for the turn in progress', async (t) => {
  const desk = withChat(await startDesk(t));
  const { chat, gateway, model } = desk;
  await talk(desk, 'One', 'First');
  const stale = await chat.reloaded();
  const sent = chat.sendMessage({ text: 'Two' });
  const running = (await model.next()).text('Sec');
  const queued = stale.sendMessage({ text: 'Three' });
  await gateway.untilQueued(THREAD, 1);
  const watcher = await chat.reloaded();
  const watched = watcher.resumeStream();
  running.text('ond').finish();
  await chat.settles(sent);
  const request = await model.answer('Third');
  await stale.settles(queued);
  await watcher.settles(watched);

  assert.equal(request.conversation.length, 5);
  assert.equal(chat.outline.at(-1), 'assistant: Second');
  assert.deepEqual(stale.outline.slice(2), ['user: Three', 'assistant: Third']);
  assert.equal(watcher.outline.at(-1), 'assistant: Third');
});

test('a history from elsewhere is imported, and none of its tools runs', async (t) => {
  const call = { type: 'tool-cancel', toolCallId: 'c1', input: { orderId: 'O-7' } };
  const parts = [
    { type: 'step-start' },
    { ...call, state: 'output-available', output: { refund: 5 }, providerExecuted: true },
    { type: 'step-start' },
    { type: 'text', text: 'Cancelled.', state: 'done' },
  ];
  const messages = [
    said('s1', 'Speak plainly.', 'system'),
    said('u1', 'Cancel O-7.'),
    { id: 'a1', role: 'assistant', parts },
  ];
  const desk = withChat(await startDesk(t), { messages });

  const request = await talk(desk, 'Thanks', 'Welcome.');

  assert.deepEqual(request.conversation, [
    'user: Cancel O-7.',
    'call: cancel {"orderId":"O-7"}',
    'tool: {"refund":5}',
    'assistant: Cancelled.',
    'user: Thanks',
  ]);
  const stored = (await desk.chat.history()).messages;
  delete stored[2].metadata;
  assert.deepEqual(stored.slice(0, 3), messages);
});

test('the history comes in pages of whole turns, and an unknown chat is empty', async (t) => {
  const desk = withChat(await startDesk(t));
  const { chat, gateway } = desk;
  assert.deepEqual(await chat.history(), { messages: [], state: {} });
  assert.equal((await gateway.get(`/agent/default/chat/${THREAD}/stream`)).status, 204);
  for (const word of ['One', 'Two', 'Three']) await talk(desk, word, `${word}!`);

  const newest = await chat.history('?limit=2');
  const oldest = await chat.history(`?limit=2&before=${newest.nextBefore}`);

  assert.deepEqual([newest.messages.length, oldest.nextBefore], [4, undefined]);
  await new Chat(gateway, { messages: [...oldest.messages, ...newest.messages] }).assertConverged();
});
