// What an upstream agent is told of its thread and run, and what it says of them in return.
import assert from 'node:assert/strict';

import { AUTH, callersOf, withCallers } from '../support/callers.js';
import { Client } from '../support/client.js';
import { THREAD } from '../support/desk.js';
import { threadPath } from '../support/gateway.js';
import { startTeam } from '../support/team.js';
import { test } from '../support/test.js';
import { AgentMock, converse, startUpstream } from '../support/upstream.js';

const UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;

async function idOfTurn(agent, caller, threadId = THREAD) {
  const client = new Client(caller, threadId);
  const { body, headers } = await converse({ agent, client }, 'Hi', 'Hello');
  assert.equal(headers['x-thread-id'], encodeURIComponent(threadId));
  assert.equal((await caller.thread(threadId)).upstreamThreadId, body.threadId);
  return body.threadId;
}

test("an agent's thread belongs to one owner and one life", async (t) => {
  const upstream = withCallers(await startUpstream(t, {}, { auth: AUTH }));
  const { agent, alice, bob, operator } = upstream;
  const remove = async (caller) => {
    assert.equal((await caller.request('DELETE', threadPath(THREAD), {})).status, 200);
  };

  const first = await idOfTurn(agent, alice);
  assert.equal(await idOfTurn(agent, callersOf(await upstream.startNode()).alice), first);
  assert.equal(await idOfTurn(agent, operator), first);
  await remove(alice);
  const second = await idOfTurn(agent, alice);
  await remove(alice);
  const ids = [first, second, await idOfTurn(agent, bob), await idOfTurn(agent, bob, first)];

  for (const id of ids) assert.match(id, UUID);
  assert.equal(new Set(ids).size, ids.length);
});

test("a thread without an owner keeps the client's id", async (t) => {
  const { agent, operator } = withCallers(await startUpstream(t, {}, { auth: AUTH }));

  assert.equal(await idOfTurn(agent, operator, 'café 1'), 'café 1');
});

test("a user's member has a UUID too, and is told the client's thread", async (t) => {
  const agent = await new AgentMock().start(t);
  const agents = { default: { sequence: ['remote'] }, remote: { upstream: { url: agent.url } } };
  const { client } = withCallers(await startTeam(t, agents, { auth: AUTH }));

  const { body, headers } = await converse({ agent, client }, 'Hi', 'Hello');

  assert.match(body.threadId, UUID);
  assert.equal(headers['x-thread-id'], THREAD);
});

test("parentRunId reaches the agent, and its run's metadata the client", async (t) => {
  const { agent, gateway } = await startUpstream(t);
  const play = async (runId, parentRunId, started, ending) => {
    const messages = [{ id: runId, role: 'user', content: 'Hi' }];
    const posting = gateway.post('/', { threadId: THREAD, runId, parentRunId, messages });
    const attempt = await agent.next();
    assert.equal(attempt.body.parentRunId, parentRunId);
    const ids = { threadId: THREAD, runId };
    attempt.send({ type: 'RUN_STARTED', ...ids, ...started }, { ...ids, ...ending }).end();
    const events = (await posting).text.match(/(?<=^data: ).*/gm).map((data) => JSON.parse(data));
    assert.equal(events[0].parentRunId, parentRunId);
    return events.at(-1).metadata;
  };
  const finish = { type: 'RUN_FINISHED', metadata: { cost: 2 } };
  const error = { type: 'RUN_ERROR', message: 'No.', metadata: { trace: 'b' } };

  const started = { parentRunId: 'p', metadata: { trace: 'a', cost: 0 } };
  assert.deepEqual(await play('r1', 'p', started, finish), { trace: 'a', cost: 2 });
  assert.deepEqual(await play('r2', undefined, { parentRunId: 'own' }, error), {
    'agui-gateway.parentRunId': 'own', trace: 'b',
  });
  assert.equal(await play('r3', undefined, {}, { type: 'RUN_FINISHED' }), undefined);
});

test("a part's metadata may be any value", async (t) => {
  const upstream = await startUpstream(t);
  const values = ['a label', 7, ['x'], false];
  const content = values.map((metadata) => ({ type: 'text', text: 'Hi', metadata }));

  const { body } = await converse(upstream, content, 'Hello');

  assert.deepEqual(body.messages[0].content, content);
});
