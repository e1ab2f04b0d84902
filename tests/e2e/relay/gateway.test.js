// A gateway, a relay and an agent that cannot resume. A second run would fail the mock's test.
import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

import { call, endText, moreText, openText, result, text } from '../support/agui-events.js';
import { Client } from '../support/client.js';
import { FORCE_SUGGEST, SUGGEST } from '../support/copilotkit.js';
import { THREAD } from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { startGateway } from '../support/gateway.js';
import { blocksOf } from '../support/manual.js';
import { freePort, Process } from '../support/process.js';
import { startRelay } from '../support/relay.js';
import { test } from '../support/test.js';
import { AgentMock, converse, startGatewayFor, startUpstreamAnswer } from '../support/upstream.js';

const COUNTING_AGENT = fileURLToPath(new URL('../../../deploy/agent.mjs', import.meta.url));

async function startChain(t, settings, path = '/agui') {
  const agent = await new AgentMock().start(t);
  const listen = ['--listen', `127.0.0.1:${await freePort()}`];
  const restartRelay = () => startRelay(t, agent.url + path, [], listen);
  const relay = await restartRelay();
  const upstream = { url: relay.url, headers: { authorization: 'Bearer agent-key' }, ...settings };
  return { agent, relay, restartRelay, ...(await startGatewayFor(t, upstream, { lease: '1s' })) };
}

async function assertFailedAndRetried({ agent, gateway, client }, run, code) {
  await run.failsWith(code);
  assert.equal((await gateway.thread(THREAD)).lastTurn.status, 'failed');
  client.agent.setMessages(client.messages.slice(0, 1));
  const retry = client.run();
  await agent.answer('Hello');
  await retry.endsIn('success');
  assert.equal(client.outline.at(-1), 'assistant: Hello');
}

test("the manual's two commands make a gateway that goes through a relay", async (t) => {
  const agent = await new AgentMock().start(t);
  const [ofRelay, ofGateway] = blocksOf('docs/relay.md')[0].map((line) => line.split(' '));
  const { pathname } = new URL(ofRelay.at(-1));
  const relay = await startRelay(t, agent.url + pathname, ofRelay.slice(2));
  const url = ofGateway.pop().replace('http://127.0.0.1:9082', relay.url);
  const gateway = await startGateway(t, [...ofGateway.slice(1), url]);

  const attempt = await converse({ agent, client: new Client(gateway, THREAD) }, 'Hi', 'Hello');

  assert.equal(attempt.url, pathname);
});

test('after kill -9 in mid-answer another node completes it, from the same run', async (t) => {
  const chain = await startChain(t);
  const { gateway, client } = chain;
  const { run, attempt } = await startUpstreamAnswer(chain);

  await gateway.kill();
  await run.broken();
  attempt.send(moreText('m1', 'lo'));
  const rejoined = client.moveTo(await chain.startNode()).run();
  await rejoined.shows('assistant: Hello');
  attempt.send(moreText('m1', '!'), endText('m1')).finish();

  await rejoined.endsIn('success');
  assert.deepEqual(client.outline, ['user: Hi', 'assistant: Hello!']);
  assert.equal(attempt.headers.authorization, 'Bearer agent-key');
});

test('token by token, each is stored with its cursor and has an id that resumes', async (t) => {
  const chain = await startChain(t);
  const { gateway, client } = chain;
  const follower = await follow(t, gateway, THREAD);
  const { run, attempt } = await startUpstreamAnswer(chain);
  const tokens = ['lo', ',', ' "', 'wörld', '"', '\n', '🙂', '!'];
  for (const token of tokens) {
    attempt.send(moreText('m1', token));
    await follower.untilDelta(token);
  }
  const seen = follower.frames.slice(-tokens.length);

  await gateway.kill();
  await run.broken();
  const other = await chain.startNode();
  for (const [index, { id }] of seen.slice(0, -1).entries()) {
    const resumed = await follow(t, other, THREAD, id);
    await resumed.untilDelta('!');
    assert.deepEqual(resumed.frames, seen.slice(index + 1));
  }
  attempt.send(endText('m1')).finish();
  await client.moveTo(other).run().endsIn('success');
  assert.equal(client.outline.at(-1), `assistant: Hel${tokens.join('')}`);
});

test('after kill -9 in mid-tool, a run that ends with no node up is stored whole', async (t) => {
  const { agent, gateway, client, startNode } = await startChain(t);
  const run = client.say('Hi');
  const attempt = await agent.begin(call('c1', 'lookup'));
  await run.shows('call: lookup {}');

  await gateway.kill();
  await run.broken();
  attempt.send(result('c1', 'shipped'), text('m1', 'It has left.')).finish();

  await client.moveTo(await startNode()).run().endsIn('success');
  const answer = ['call: lookup {}', 'tool: shipped', 'assistant: It has left.'];
  assert.deepEqual(client.outline, ['user: Hi', ...answer]);
});

test('a node that is frozen loses the run, and does not disturb it when it wakes', async (t) => {
  const chain = await startChain(t);
  const { attempt, run } = await startUpstreamAnswer(chain);
  const other = new Client(await chain.startNode(), THREAD);

  chain.gateway.signal('SIGSTOP');
  attempt.send(moreText('m1', 'lo'));
  const watched = other.run();
  await watched.shows('assistant: Hello');
  chain.gateway.signal('SIGCONT');
  await run.shows('assistant: Hello');
  attempt.send(moreText('m1', '!'), endText('m1')).finish();

  await watched.endsIn('success');
  assert.deepEqual(other.outline, ['user: Hi', 'assistant: Hello!']);
});

test('on SIGTERM a node leaves without waiting for the answer, which goes on', async (t) => {
  const chain = await startChain(t);
  const { run, attempt } = await startUpstreamAnswer(chain);

  chain.gateway.signal('SIGTERM');
  assert.deepEqual(await chain.gateway.ended(), { code: 0, signal: null });
  await run.ended();
  attempt.send(moreText('m1', 'lo'), endText('m1')).finish();

  await chain.client.moveTo(await chain.startNode()).run().endsIn('success');
  assert.deepEqual(chain.client.outline, ['user: Hi', 'assistant: Hello']);
});

test('when the relay is killed the turn fails, and can be retried', async (t) => {
  const chain = await startChain(t);
  const { run, attempt } = await startUpstreamAnswer(chain);

  await chain.relay.kill();
  await attempt.closed();
  await chain.restartRelay();

  await assertFailedAndRetried(chain, run, 'upstream_truncated');
});

test("when the agent's connection breaks the turn fails, and can be retried", async (t) => {
  const chain = await startChain(t);
  const { run, attempt } = await startUpstreamAnswer(chain);

  attempt.response.socket.resetAndDestroy();

  await assertFailedAndRetried(chain, run, 'upstream_truncated');
});

test("after kill -9 of the compose file's agent the turn fails, and the next works", async (t) => {
  const port = String(await freePort());
  const startAgent = async (paceMs) => {
    const agent = new Process(t, process.execPath, [COUNTING_AGENT, '127.0.0.1', port, paceMs]);
    await agent.until('it listens', () => agent.stdout);
    return agent;
  };
  const agent = await startAgent('60000');
  const relay = await startRelay(t, `http://127.0.0.1:${port}/`);
  const { client } = await startGatewayFor(t, { url: relay.url });
  const run = client.say('Count');
  await run.shows('assistant: 1');

  agent.signal('SIGKILL');

  await run.failsWith('upstream_truncated');
  await startAgent('1');
  await client.say('Again').endsIn('success');
  assert.equal(client.outline.at(-1), 'assistant: 1 2 3 4 5 6 7 8 9 10');
});

test('a run is stopped when the gateway refuses it, or stops it before any event', async (t) => {
  const chain = await startChain(t);
  const { run, attempt } = await startUpstreamAnswer(chain);
  attempt.write('data: {]\n\n');
  await run.failsWith('upstream_malformed');
  await attempt.closed();

  const early = chain.client.say('Again');
  const silent = await chain.agent.next();
  await chain.gateway.accept(THREAD, { type: 'stop' });
  await early.endsIn('cancelled');
  await silent.closed();
});

test('a suggestion is stopped when its client leaves', async (t) => {
  const chain = await startChain(t);
  const client = new Client(chain.gateway, THREAD);
  const run = client.say('Ideas?', { tools: [SUGGEST], forwardedProps: FORCE_SUGGEST });
  const attempt = await chain.agent.begin(openText('m1', 'Hel'));
  await run.shows('assistant: Hel');

  await run.disconnect();

  await attempt.closed();
});

test('a run whose very first bytes are malformed is stopped too', async (t) => {
  const { agent, client } = await startChain(t);
  const run = client.say('Hi');

  const attempt = await agent.begin(moreText('never-started', 'Hel'));

  await run.failsWith('upstream_malformed');
  await attempt.closed();
});

test('an agent that keeps its response open after the run is hung up on', async (t) => {
  const { agent, client } = await startChain(t);
  const run = client.say('Hi');

  const attempt = await agent.begin(text('m1', 'Hello'));
  const { threadId, runId } = attempt.body;
  attempt.send({ type: 'RUN_FINISHED', threadId, runId });

  await run.endsIn('success');
  await attempt.closed();
});

test("a stop reaches CopilotKit's runtime through the relay, before the next run", async (t) => {
  const chain = await startChain(t, {}, '/agent/desk/run');
  const { run, attempt } = await startUpstreamAnswer(chain);

  await chain.gateway.accept(THREAD, { type: 'stop' });
  await run.endsIn('cancelled');
  const next = chain.client.say('Again');

  await attempt.closed();
  const stop = await chain.agent.next();
  assert.equal(stop.url, `/agent/desk/stop/${attempt.body.threadId}`);
  stop.respond(200, { stopped: true });
  await chain.agent.answer('Hello');
  await next.endsIn('success');
});

test("idleTimeout counts the agent's keep-alives, and its silence stops the run", async (t) => {
  const chain = await startChain(t, { idleTimeout: '1s' });
  const { run, attempt } = await startUpstreamAnswer(chain);

  for (let count = 0; count < 15; count++, await pause(100)) attempt.write(': ping\n\n');
  attempt.send(moreText('m1', 'lo'));
  await run.shows('assistant: Hello');

  await run.failsWith('upstream_unavailable');
  await attempt.closed();
});

test("the gateway's errors quote the agent as they do without a relay", async (t) => {
  const { agent, client } = await startChain(t);

  const refused = client.say('Hi');
  await agent.refuse(401);
  assert.match((await refused.failsWith('upstream_error')).last.message, /401: .*mock refuses/);

  const misled = client.say('Hi');
  (await agent.next()).respond(200, '<p>Sign in</p>', { 'content-type': 'text/html' });
  assert.match((await misled.failsWith('upstream_malformed')).last.message, /a stream.*Sign in/);
});

test('a run that the relay could not send is tried again, without upstream.retry', async (t) => {
  const port = await freePort();
  const relay = await startRelay(t, `http://127.0.0.1:${port}/`);
  const { client } = await startGatewayFor(t, { url: relay.url });

  const run = client.say('Hi');
  await relay.logged({ status: 502 });
  await (await new AgentMock().start(t, port)).answer('Hello');

  await run.endsIn('success');
});
