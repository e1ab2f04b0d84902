// The AI SDK's useChat, on both versions, with its default transport and with the SDK's.
import assert from 'node:assert/strict';

import { takeSeats } from '../browser/support/browser.js';
import { cancel, pick, PICK } from '../e2e/support/desk.js';
import { test } from '../e2e/support/test.js';
import { said } from '../e2e/support/use-chat.js';
import { travelWithKills, travelWithReloads } from './support/journey.js';
import { CHAT, DEFAULT, DURABLE, startChat } from './support/use-chat.js';

const TRANSPORTS = [[DEFAULT, 'the default transport'], [DURABLE, "the SDK's transport"]];

for (const version of [6, 7]) {
  for (const [heading, transport] of TRANSPORTS) {
    const it = (what, body) => test(`useChat ${version} with ${transport} ${what}`, body);

    for (const [cause, travel] of [['a reload', travelWithReloads], ['kill -9', travelWithKills]]) {
      it(`has the history after ${cause} at any point`, (t) => travel(t, version, heading));
    }

    it("edits, regenerates, denies, runs the page's tool, and shows a failure", async (t) => {
      const { chat, model } = await startChat(t, version, heading);
      await chat.say('Red?');
      await model.answer('No');
      await chat.settles('Red?', 'No');
      const [{ id: messageId }] = await chat.read('messages');

      await chat.call('sendMessage', { text: 'Blue?', messageId });
      assert.deepEqual((await model.answer('Yes')).conversation, ['user: Blue?']);
      await chat.settles('Blue?', 'Yes');

      await chat.call('regenerate', { body: { tools: [PICK] } });
      await model.callTools(pick('p1'));
      await chat.page.waitForFunction(() => globalThis.chat.messages[1]?.parts[1]?.input);
      await chat.settles('Blue?');
      await chat.call('addToolOutput', { tool: 'pick', toolCallId: 'p1', output: 'teal' });
      await chat.call('sendMessage');
      assert.equal((await model.callTools(cancel('c1'))).conversation.at(-1), 'tool: teal');
      await chat.page.getByText('Approve').waitFor();
      await chat.settles('Blue?');

      const { id } = (await chat.read('messages')).at(-1).parts.at(-1).approval;
      await chat.call('addToolApprovalResponse', { id, approved: false, reason: 'Keep it.' });
      assert.match((await model.fail(400)).body.messages.at(-1).content, /denied.*Keep it/);
      await chat.is('error');
      await chat.agrees();
    });
  }
}

test('useChat 6 that makes its own chat has the history after a reload at any point', (t) => {
  const edit = (code) => code.replace(/\{ chat: new Chat\((.*)\) \}/, '$1');
  return travelWithReloads(t, 6, DEFAULT, edit);
});

test('useChat 7 with version=7 has the history after kill -9 at any point', (t) => {
  return travelWithKills(t, 7, DURABLE, (code) => code.replace("/chat'", "/chat?version=7'"));
});

for (const version of [6, 7]) {
  const it = (what, body) => test(`useDurableChat on ${version} ${what}`, body);

  it('stops a turn, also one that it joined, and not by unmounting', async (t) => {
    const edit = (code) => code.replace(/^createRoot.*\)(?=\.render)/m, '(globalThis.root = $&)');
    const { chat, model, gateway } = await startChat(t, version, DURABLE, { edit });
    await chat.say('Hi');
    (await model.next()).text('Hel');
    await chat.shows('Hi', 'Hel');
    await chat.press('Stop');
    await chat.settles('Hi', 'Hel');
    assert.equal((await gateway.thread(CHAT)).lastTurn.code, 'stopped');

    await chat.say('More');
    const completion = (await model.next()).text('Su');
    await chat.shows('Hi', 'Hel', 'More', 'Su');
    await chat.page.evaluate(() => globalThis.root.unmount());
    await chat.page.reload();
    completion.text('re');
    await chat.shows('Hi', 'Hel', 'More', 'Sure');
    await chat.press('Stop');
    await chat.settles('Hi', 'Hel', 'More', 'Sure');
    assert.equal((await gateway.thread(CHAT)).lastTurn.code, 'stopped');
  });

  it('gives up its connection among many tabs, and goes on with the answer', async (t) => {
    const { chat, model } = await startChat(t, version, DURABLE);
    await chat.settles();
    await takeSeats(chat.page);
    const rejoined = chat.page.waitForResponse(/\/stream$/);
    await chat.say('Hi');
    const completion = (await model.next()).text('Hel');

    await rejoined;

    assert.notEqual(await chat.read('status'), 'ready');
    completion.text('lo').finish();
    await chat.settles('Hi', 'Hello');
    assert.equal(model.requests.length, 1);
  });

  it('stops a turn that has said nothing yet', async (t) => {
    const { chat, model, gateway } = await startChat(t, version, DURABLE);
    await chat.say('Hi');
    await model.next();

    await chat.press('Stop');

    await chat.settles('Hi');
    assert.equal((await gateway.thread(CHAT)).lastTurn.code, 'stopped');
  });

  it('follows the edit of another tab that leaves its answer', async (t) => {
    const { chat, model, gateway } = await startChat(t, version, DURABLE);
    await chat.say('Red?');
    (await model.next()).text('N');
    await chat.shows('Red?', 'N');
    const body = { id: CHAT, messages: [said('other', 'Blue?')] };

    const edit = gateway.post('/agent/default/chat?history=client', body);

    await model.answer('Yes');
    await edit;
    await chat.settles('Blue?', 'Yes');
  });

  it("takes back the text of a model's attempt that failed", async (t) => {
    const { chat, model } = await startChat(t, version, DURABLE);
    await chat.say('Hi');
    const completion = (await model.next()).text('Hel');
    await chat.shows('Hi', 'Hel');

    completion.end();

    await model.answer('Good day');
    await chat.settles('Hi', 'Good day');
  });

  it('sends a message once the gateway is back, unless it was stopped', async (t) => {
    const { chat, model, crash } = await startChat(t, version, DURABLE);
    const sayInOutage = async (text) => {
      await chat.say(text);
      await chat.page.locator('output').getByText('reconnecting').waitFor();
    };

    await crash(() => sayInOutage('Hi'));
    await model.answer('Hello');
    await chat.settles('Hi', 'Hello');

    await crash(() => sayInOutage('Never mind').then(() => chat.press('Stop')));
    await chat.settles('Hi', 'Hello');
    assert.equal(model.requests.length, 1);
  });

  it('counts a regeneration once whose response was lost', async (t) => {
    const { chat, model } = await startChat(t, version, DURABLE);
    await chat.say('Hi');
    await model.answer('Hello');
    await chat.settles('Hi', 'Hello');
    const lose = (route) => route.fetch().then(() => route.abort());
    await chat.page.route('**/chat', lose, { times: 1 });

    await chat.call('regenerate');

    await model.answer('Good day');
    await chat.settles('Hi', 'Good day');
    assert.equal(model.requests.length, 2);
  });

  it('puts a message that was sent early behind the history', async (t) => {
    const edit = (code) => code.replace("/chat'", "/chat?history=client'");
    const { chat, model } = await startChat(t, version, DURABLE, { edit });
    await chat.say('Hi');
    await model.answer('Hello');
    await chat.settles('Hi', 'Hello');
    await chat.page.route('**/messages?*', () => {}, { times: 1 });
    await chat.page.reload();
    await chat.page.locator('output').getByText('connecting').waitFor();

    await chat.say('More');

    assert.equal((await model.answer('Sure')).conversation.length, 3);
    await chat.settles('Hi', 'Hello', 'More', 'Sure');
  });
}
