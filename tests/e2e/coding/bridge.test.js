// `agui-sdk acp` with a scripted agent. A set-up costs four processes, so tests have many steps.
import assert from 'node:assert/strict';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { startWorkplace, THREAD } from '../support/bridge.js';
import { approve, deny } from '../support/client.js';
import { FORCE_SUGGEST, SUGGEST } from '../support/copilotkit.js';
import { threadPath } from '../support/gateway.js';
import { blocksOf, runShell } from '../support/manual.js';
import { isRunning } from '../support/process.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const BARE = 'agents: {default: {upstream: {url: "${BRIDGE_URL}"}}}\nlease: 1s\n';
const spoken = (tab) => tab.outline.filter((line) => !line.startsWith('activity'));
const sessionsOf = (place) => place.logged('session/prompt').map(({ sessionId }) => sessionId);
const pidOf = (place) => place.logged('session/prompt').at(-1).pid;
const choicesOf = (place) => place.logged('outcome').map((each) => each.optionId ?? each.outcome);
const choose = (interrupt, payload) => ({ ...approve(interrupt), payload });

async function reachApproval(tab, words = 'edit') {
  return (await tab.say(words).endsIn('interrupt')).interrupts[0];
}

async function reload(place, outcome = 'success') {
  const tab = place.tab();
  await tab.connect().endsIn(outcome);
  return tab;
}

test("the guide's request is answered, by two threads at once", async (t) => {
  const place = await startWorkplace(t);
  const ask = blocksOf('docs/coding-agents.md')[0].at(-1);
  const other = place.tab().say('wait');
  await other.shows('assistant: Hel');

  const answer = await runShell(ask.replace('localhost:9081', place.gateway.url));
  writeFileSync(join(place.checkout, 'go'), '');

  assert.equal(JSON.parse(answer).output, 'Hello');
  await other.endsIn('success');
  assert.equal(new Set(sessionsOf(place)).size, 2);
});

test('text, thoughts, plans, calls and diffs stream, and a prompt has what is new', async (t) => {
  const place = await startWorkplace(t);
  const tab = place.tab();

  await tab.say('everything').endsIn('success');

  assert.deepEqual(spoken(tab), [
    'user: everything', 'reasoning: Let me see.', 'assistant: On it.',
    'call: edit {"path":"a"}', 'tool: ok', 'call: execute {"title":"make"}', 'tool: <tool_failed>',
    'assistant: Fixed.', 'call: other {"title":"Left open"}', 'tool: <tool_outcome_unknown>',
  ]);
  const activities = tab.messages.filter(({ role }) => role === 'activity');
  const toolCallId = tab.messages.find(({ role }) => role === 'tool').toolCallId;
  assert.deepEqual(activities.map(({ activityType, content }) => [activityType, content]), [
    ['plan', { entries: [{ content: 'Fix', priority: 'high', status: 'completed' }] }],
    ['diff', { toolCallId, diffs: [{ path: 'a', oldText: null, newText: 'new' }] }],
  ]);
  await tab.assertSurvivesReload();

  const file = (type, mimeType) => ({ type, source: { type: 'data', value: 'SGk=', mimeType } });
  const files = [file('image', 'image/png'), file('document', 'text/plain'), file('audio', 'a/b')];
  await tab.say([...files, { type: 'text', text: '$(ls) hello' }]).endsIn('success');
  assert.deepEqual(place.logged('session/prompt')[1].prompt.map((each) => each.text ?? each), [
    { type: 'image', data: 'SGk=', mimeType: 'image/png' },
    'An attached file:\nHi',
    '[An attachment that you cannot be given was left out: a/b]',
    '$(ls) hello',
  ]);

  const refused = await tab.say('refuse').failsWith('agent_error');
  assert.match(refused.last.message, /Authentication required/);
  await tab.run().failsWith('agent_error');
  assert.match(place.prompts.at(-1), /^Your last turn was cut off.*refuse$/s);

  await tab.suggest({ tools: [SUGGEST], forwardedProps: FORCE_SUGGEST }).ended();
  assert.deepEqual([place.prompts.length, new Set(sessionsOf(place)).size], [4, 1]);
});

test('an approval is answered after a reload, and after kill -9 of the gateway', async (t) => {
  const place = await startWorkplace(t);
  const first = await reachApproval(place.tab());
  assert.deepEqual([first.reason, first.message], ['tool_call', 'Edit a.txt']);
  assert.deepEqual(first.metadata.acp.input, { path: 'a.txt' });
  const tab = await reload(place, 'interrupt');
  assert.equal(tab.messages.at(-1).activityType, 'diff');
  assert.equal(place.read('a.txt'), null);
  await tab.resume(approve(first)).endsIn('success');
  assert.deepEqual(spoken(tab), [
    'user: edit', 'call: edit {"path":"a.txt"}', 'tool: a.txt completed', 'assistant: Over.',
  ]);

  const second = await reachApproval(tab);
  await place.gateway.accept(THREAD, { type: 'message', content: 'hello' });
  await place.killAndStartGateway();
  const later = await reload(place, 'interrupt');
  await later.resume(choose(second, { approved: true, optionId: 'id_allow_always' })).ended();

  await eventually('the queued message', () => place.prompts.length === 3);
  assert.deepEqual(place.prompts, ['edit', 'edit', 'hello']);
  assert.deepEqual(choicesOf(place), ['id_allow_once', 'id_allow_always']);
  assert.equal(place.read('a.txt'), 'newnew');
});

test('a denial, an unclear answer and a stop at an approval run nothing', async (t) => {
  const place = await startWorkplace(t);
  const tab = place.tab();
  const first = await reachApproval(tab, 'both');
  for (const [payload, words] of [
    ['yes', /"approved": true or false/],
    [{ approved: true, editedArgs: { path: 'c.txt' } }, /no edited arguments/],
    [{ approved: false, optionId: 'id_allow_once' }, /option that fits/],
  ]) {
    const { interrupts } = await tab.resume(choose(first, payload)).endsIn('interrupt');
    assert.equal(interrupts[0].id, first.id);
    assert.match(interrupts[0].message, words);
  }
  const [second] = (await tab.resume(deny(first)).endsIn('interrupt')).interrupts;
  assert.equal(second.message, 'Edit b.txt');
  await tab.resume(approve(second)).endsIn('success');
  const results = tab.outline.filter((line) => line.startsWith('tool'));
  assert.deepEqual(results, ['tool: <denied>', 'tool: b.txt completed']);

  await reachApproval(tab);
  await tab.stop();
  await eventually('the cancellation', () => place.logged('session/cancel').length === 1);
  const later = await reload(place);
  await later.say('hello').endsIn('success');

  assert.equal(later.outline.at(-1), 'assistant: Hello');
  assert.deepEqual(choicesOf(place), ['id_reject_once', 'id_allow_once', 'cancelled']);
  assert.deepEqual([place.read('a.txt'), place.read('b.txt')], [null, 'new']);
});

for (const [name, config] of [['the example', undefined], ['only a URL', BARE]]) {
  test(`with ${name}, Stop cancels, and a turn outlasts kill -9 of the gateway`, async (t) => {
    const place = await startWorkplace(t, { config });
    const tab = place.tab();
    const stopped = tab.say('wait');
    await stopped.shows('assistant: Hel');
    await tab.stop();
    await stopped.endsIn('cancelled');
    await eventually('the cancellation', () => place.logged('session/cancel').length === 1);

    const cut = tab.say('wait');
    await cut.until('the second answer', () => tab.outline.length === 4);
    await place.gateway.kill();
    writeFileSync(join(place.checkout, 'go'), '');
    await place.startGateway();

    const expected = ['user: wait', 'assistant: Hel', 'user: wait', 'assistant: Hello'];
    assert.deepEqual((await reload(place)).outline, expected);
    assert.deepEqual(place.prompts, ['wait', 'wait']);
    assert.equal(place.logged('initialize').length, 1);
  });
}

test('an agent that ignores Stop is ended before the next message', async (t) => {
  const place = await startWorkplace(t);
  const tab = place.tab();
  const run = tab.say('ignore');
  await run.shows('assistant: No');
  const pid = pidOf(place);

  await tab.stop();
  await run.endsIn('cancelled');
  await tab.say('hello').endsIn('success');

  assert.equal(isRunning(pid), false);
  assert.equal(new Set(sessionsOf(place)).size, 1);
});

test("a dead agent's approval is withdrawn, and the next message loads its session", async (t) => {
  const place = await startWorkplace(t);
  await reachApproval(place.tab());

  await place.gateway.kill();
  process.kill(pidOf(place), 'SIGKILL');
  await place.startGateway();

  const failure = await eventually('the turn to fail', async () => {
    const { lastTurn, interrupts } = await place.gateway.thread(THREAD);
    return interrupts.length === 0 && lastTurn?.code;
  });
  assert.equal(failure, 'agent_exited');
  const tab = await reload(place);
  const run = tab.say('wait');
  await run.shows('assistant: Hel');
  assert.deepEqual(spoken(tab).slice(2), ['tool: <cancelled>', 'user: wait', 'assistant: Hel']);
  assert.deepEqual(place.prompts, ['edit', 'wait']);
  assert.equal(new Set(sessionsOf(place)).size, 1);

  process.kill(pidOf(place), 'SIGKILL');
  assert.match((await run.failsWith('agent_exited')).last.message, /exited with SIGKILL/);
  assert.equal(place.read('a.txt'), null);
});

test('a bridge that starts again withdraws its approvals and finds its sessions', async (t) => {
  const place = await startWorkplace(t);
  await reachApproval(place.tab());
  await place.gateway.accept(THREAD, { type: 'message', content: 'hello' });

  place.bridge.signal('SIGKILL');
  await place.bridge.ended();
  await place.startBridge();

  await eventually('the queued message', () => place.prompts.length === 2);
  const tab = await reload(place);
  assert.deepEqual(spoken(tab).slice(2), ['tool: <cancelled>', 'user: hello', 'assistant: Hello']);
  assert.deepEqual(place.prompts, ['edit', 'hello']);
  assert.equal(new Set(sessionsOf(place)).size, 1);
});

test('without --gateway, a late approval runs nothing; a lost session is retold', async (t) => {
  const place = await startWorkplace(t, { withdraws: false });
  const tab = place.tab();
  const interrupt = await reachApproval(tab);
  process.kill(pidOf(place), 'SIGKILL');
  await place.bridge.until('a warning', () => place.bridge.stderr.includes('no --gateway'));

  await tab.resume(approve(interrupt)).failsWith('agent_exited');
  rmSync(join(place.checkout, sessionsOf(place)[0]));
  await tab.say('hello').endsIn('success');

  assert.equal(place.read('a.txt'), null);
  assert.match(place.prompts[1], /\{"role":"user","content":"edit"\}\n.*withdrawn.*\n\nhello$/s);

  await reachApproval(tab);
  await tab.stop();
  await (await reload(place)).say('hello').endsIn('success');
  assert.deepEqual([choicesOf(place), place.prompts.at(-1)], [['cancelled'], 'hello']);
});

test('an edit gets a session with what the user sees, and a deletion ends both', async (t) => {
  const place = await startWorkplace(t, { flags: ['--agents', '1'] });
  const tab = place.tab();
  await tab.say('first hello').endsIn('success');
  await tab.say('dropped edit', { id: 'u2' }).endsIn('interrupt');
  const oldPid = pidOf(place);

  const editor = place.tab();
  editor.agent.setMessages(tab.messages);
  const run = editor.runFrom('u2', { content: 'now wait' });
  await run.shows('assistant: Hel');

  assert.deepEqual(place.prompts[2].split('\n').slice(1), [
    '{"role":"user","content":"first hello"}', '{"role":"assistant","content":"Hello"}',
    '', 'now wait',
  ]);
  assert.equal(new Set(sessionsOf(place)).size, 2);
  assert.deepEqual([place.read('a.txt'), isRunning(oldPid)], [null, false]);
  await place.tab('another').say('hello').failsWith('agents_busy');

  await place.gateway.request('DELETE', threadPath(THREAD));
  const files = () => readdirSync(place.state, { recursive: true }).join();
  await eventually('the records to go', () => !files().includes('.json'));
  assert.deepEqual(readdirSync(place.checkout), ['log.jsonl']);
  assert.equal(isRunning(pidOf(place)), false);
});

test("a sidebar's conclusion reaches the agent", async (t) => {
  const place = await startWorkplace(t);
  const { gateway } = place;
  const tab = place.tab();
  await tab.say('hello').endsIn('success');
  await gateway.post(threadPath(THREAD, '/fork'), { threadId: 'side', sidebar: true });

  await gateway.post(threadPath('side', '/conclusion'), { text: 'Use tabs.' });
  await tab.say('Now hello').endsIn('success');

  assert.match(place.prompts.at(-1), /^Now hello.*Use tabs/s);
});
