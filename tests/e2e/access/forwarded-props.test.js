// Apps put tokens in forwardedProps, so those are kept only while a turn needs them.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

import { endText } from '../support/agui-events.js';
import { Client } from '../support/client.js';
import { THREAD } from '../support/desk.js';
import { threadPath } from '../support/gateway.js';
import { startTeam } from '../support/team.js';
import { test } from '../support/test.js';
import { AgentMock, startUpstream, startUpstreamAnswer } from '../support/upstream.js';

const bearing = (name) => ({ forwardedProps: { token: `token-of-${name}` } });

/** The names of the tokens that are anywhere in Redis. */
async function tokensIn(redis) {
  await redis.command('CONFIG', 'SET', 'rdbcompression', 'no');
  await redis.command('SAVE');
  const [, directory] = await redis.command('CONFIG', 'GET', 'dir');
  const bytes = readFileSync(join(directory, 'dump.rdb'), 'latin1');
  return [...new Set(bytes.match(/(?<=token-of-)[a-z]+/g))].sort();
}

test('they last through a wait and a crash, and go when their turn ends', async (t) => {
  const upstream = await startUpstream(t);
  const { agent, gateway, redis } = upstream;
  const { run, attempt } = await startUpstreamAnswer(upstream, bearing('first'));
  const queued = new Client(gateway, THREAD).say('And then?', bearing('second'));
  await gateway.untilQueued(THREAD, 1);
  attempt.send(endText('m1')).interrupt({ id: 'i1', reason: 'confirmation' });
  await Promise.all([run.endsIn('interrupt'), queued.endsIn('interrupt')]);
  assert.deepEqual(await tokensIn(redis), ['first', 'second']);
  assert.doesNotMatch((await gateway.get(threadPath(THREAD, '/journal'))).text, /token-of/);

  await gateway.kill();
  const node = await upstream.startNode();
  await node.accept(THREAD, { type: 'resume', interruptId: 'i1', status: 'resolved' });
  const resumed = await agent.answer('Done.');
  const next = await agent.begin();

  assert.equal(resumed.body.forwardedProps.token, 'token-of-first');
  assert.equal(next.body.forwardedProps.token, 'token-of-second');
  assert.deepEqual(await tokensIn(redis), ['second']);
  next.finish();
  await node.untilStatus(THREAD, 'idle');
  assert.deepEqual(await tokensIn(redis), []);
});

test("a stop takes the turn's, its members' and those of messages that it holds", async (t) => {
  const agent = await new AgentMock().start(t);
  const { client, gateway, redis } = await startTeam(t, {
    default: { sequence: ['remote'] },
    remote: { upstream: { url: agent.url } },
  });
  const run = client.say('Go.', bearing('first'));
  assert.equal((await agent.begin()).body.forwardedProps.token, 'token-of-first');
  const queued = new Client(gateway, THREAD).say('And then?', bearing('second'));
  await gateway.untilQueued(THREAD, 1);

  await gateway.accept(THREAD, { type: 'stop' });
  await Promise.all([run.endsIn('cancelled'), queued.endsIn('cancelled')]);

  assert.deepEqual(await tokensIn(redis), []);
});
