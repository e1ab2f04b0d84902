// A stale state never undoes newer work, and its sender's own change still applies.
import assert from 'node:assert/strict';

import { endText, openText, stateDelta, stateSnapshot, text } from '../support/agui-events.js';
import { Client } from '../support/client.js';
import { chat, startDesk, THREAD } from '../support/desk.js';
import { startTeam } from '../support/team.js';
import { test } from '../support/test.js';
import { AgentMock, converse, startOnJournals, startUpstream } from '../support/upstream.js';

async function openTab(gateway) {
  const tab = new Client(gateway, THREAD);
  await tab.connect().endsIn('success');
  return tab;
}

async function writeState({ agent, client }, state) {
  const run = client.say('Change it.');
  await agent.play(stateSnapshot(state), text(run.runId, 'Done.'));
  await run.endsIn('success');
}

/** Posts a message, and resolves with the state that the agent gets and the notices' codes. */
async function post(agent, tab, state = tab.agent.state) {
  tab.agent.setState(state);
  const run = tab.say('And now?');
  const { body } = await agent.answer('Seen.');
  await run.endsIn('success');
  return [body.state, ...run.notices.map(({ code }) => code)];
}

test('tabs that missed a turn keep its work, and add their own', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, gateway } = upstream;
  await writeState(upstream, { todos: ['a'], view: 'all' });
  const tabs = [await openTab(gateway), await openTab(gateway), await openTab(gateway)];
  await writeState(upstream, { todos: ['a', 'b'], view: 'all' });
  tabs[2].moveTo(await startOnJournals(upstream));

  assert.deepEqual(await post(agent, tabs[0]), [{ todos: ['a', 'b'], view: 'all' }, 'stale_state']);
  assert.deepEqual(await post(agent, tabs[1], { todos: ['a', 'c'], view: 'open' }), [
    { todos: ['a', 'b', 'c'], view: 'open' }, 'stale_state',
  ]);
  assert.deepEqual(await post(agent, tabs[2], { todos: [], view: 'all' }), [
    { todos: ['b', 'c'], view: 'open' }, 'stale_state',
  ]);
});

test('a tab that is up to date may undo anything', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client } = upstream;
  await writeState(upstream, { todos: ['a'] });
  await writeState(upstream, { todos: ['a', 'b'] });
  assert.deepEqual(await post(agent, client, { todos: ['a'] }), [{ todos: ['a'] }]);
});

test("a tab that left an agent's run does not undo what came after", async (t) => {
  const { agent, client, gateway } = await startUpstream(t);
  const leave = async (first, ...rest) => {
    const run = client.say('Add one.');
    const attempt = await agent.begin(first);
    await run.until('the first events', () => run.last?.type === first.at(-1).type);
    await run.disconnect();
    attempt.send(...rest).finish();
    await gateway.untilStatus(THREAD, 'idle');
  };
  client.agent.setState({ todos: ['a'] });

  await leave(text('m1', 'Adding.'), stateSnapshot({ todos: ['a', 'b'] }), text('m2', 'Added.'));
  assert.deepEqual(await post(agent, client), [{ todos: ['a', 'b'] }, 'stale_state']);
  const busy = { type: 'CUSTOM', name: 'busy', value: 1 };
  await leave([busy], stateSnapshot({ todos: ['a', 'b', 'c'] }));
  assert.deepEqual(await post(agent, client), [{ todos: ['a', 'b', 'c'] }, 'stale_state']);
});

test('a tab that never hears how its state was merged is still behind', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, gateway } = upstream;
  await writeState(upstream, { todos: ['a'] });
  const tab = await openTab(gateway);
  await writeState(upstream, { todos: ['a', 'b'] });

  for (const [own, merged] of [[['a'], ['a', 'b']], [['a', 'c'], ['a', 'b', 'c']]]) {
    tab.agent.setState({ todos: own });
    await tab.say('Mine.', { cutAfter: 1 }).ended();
    assert.deepEqual((await agent.answer('Seen.')).body.state, { todos: merged });
    await gateway.untilStatus(THREAD, 'idle');
  }
  assert.deepEqual(await post(agent, tab), [{ todos: ['a', 'b', 'c'] }, 'stale_state']);
});

test("a tab from before the first turn does not bring back the page's first state", async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway } = upstream;
  const early = new Client(gateway, THREAD, { state: { todos: [] } });
  client.agent.setState({ todos: [] });
  await writeState(upstream, { todos: ['a'] });
  await post(agent, client, { todos: ['a', 'b'] });

  assert.deepEqual(await post(agent, early), [{ todos: ['a', 'b'] }, 'stale_state']);
});

test("a tab that left in mid-answer does not undo the model's later patch", async (t) => {
  const desk = await startDesk(t, { agent: { state: { type: 'object' } } });
  const { client, model, gateway } = desk;
  client.agent.setState({ todos: ['a'] });
  const run = client.say('Add b.');
  const completion = (await model.next()).text('Addi');
  await run.shows('assistant: Addi');
  await run.disconnect();
  const patch = [{ op: 'add', path: '/todos/-', value: 'b' }];
  completion.text('ng.').call({ id: 'c1', name: 'update_state', input: { patch } }).finish();
  await model.answer('Added.');
  await gateway.untilStatus(THREAD, 'idle');

  client.agent.setMessages(client.messages.slice(0, 1));
  const again = new Client(gateway, THREAD, {
    messages: client.messages, state: client.agent.state, path: '/agent/default/run',
  }).run();
  await model.answer('Added, as I said.');
  await again.endsIn('success');
  await chat(desk, 'Thanks.', 'Welcome.');

  assert.deepEqual(await gateway.state(THREAD), { todos: ['a', 'b'] });
});

test("a client that sends only what is new sets its values, and keeps the agent's", async (t) => {
  const { agent, gateway } = await startUpstream(t);
  const fresh = () => new Client(gateway, THREAD);

  for (const mode of ['a', 'b', 'a']) {
    assert.deepEqual(await post(agent, fresh(), { mode }), [{ mode }]);
  }
  await writeState({ agent, client: fresh() }, { mode: 'a', todos: ['x'] });

  for (const mode of ['b', 'b', 'a']) {
    const seen = await post(agent, fresh(), { mode });
    assert.deepEqual(seen, [{ mode, todos: ['x'] }, 'stale_state']);
  }
});

test('a tab too far behind to be compared changes nothing', async (t) => {
  const upstream = await startUpstream(t);
  const large = (round) => ({ round, notes: String(round).repeat(900_000) });
  await writeState(upstream, { round: 0 });
  const tab = await openTab(upstream.gateway);
  for (let round = 1; round <= 6; round += 1) await writeState(upstream, large(round));

  const seen = await post(upstream.agent, tab, { round: 0, mine: 1 });
  assert.deepEqual(seen, [large(6), 'stale_state']);
});

test('an agent at work does not undo what a tab posts meanwhile', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, client, gateway } = upstream;
  await writeState(upstream, { todos: ['a'] });
  const tab = await openTab(gateway);
  const first = client.say('Add b and d.');
  const attempt = await agent.begin(openText('m1', 'Adding'));
  tab.agent.setState({ todos: ['c', 'a'] });
  const second = tab.say('I added c.');
  await gateway.untilQueued(THREAD, 1);

  const append = { op: 'add', path: '/todos/2', value: 'd' };
  attempt.send(stateSnapshot({ todos: ['a', 'b'] }), stateDelta(append), endText('m1')).finish();
  const { body } = await agent.answer('Seen.');
  await Promise.all([first.endsIn('success'), second.endsIn('success')]);

  assert.deepEqual(body.state, { todos: ['c', 'a', 'b', 'd'] });
  await converse(upstream, 'Thanks.', 'Welcome.');
});

test('members that run side by side each keep their change', async (t) => {
  const agent = await new AgentMock().start(t);
  const remote = { upstream: { url: agent.url } };
  const agents = { default: { parallel: ['remote', 'remote'] }, remote };
  const { client, gateway } = await startTeam(t, agents);
  client.agent.setState({ found: ['a'], left: 0, right: 0 });
  const run = client.say('Search.');
  const attempts = [await agent.begin(), await agent.begin()];

  attempts[0].send(stateSnapshot({ found: ['a', 'b'], left: 1, right: 0 })).finish();
  await run.until("the first member's state", () => client.agent.state.left === 1);
  attempts[1].send(stateSnapshot({ found: ['a', 'c'], left: 0, right: 1 })).finish();
  await run.endsIn('success');

  assert.deepEqual(await gateway.state(THREAD), { found: ['a', 'b', 'c'], left: 1, right: 1 });
});
