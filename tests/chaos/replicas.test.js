// Under default settings a node waits for the replicas that its Redis has.
import assert from 'node:assert/strict';

import { approve, Client } from '../e2e/support/client.js';
import { chat, reachApproval, THREAD } from '../e2e/support/desk.js';
import { assertError, threadPath } from '../e2e/support/gateway.js';
import { test } from '../e2e/support/test.js';
import { eventually } from '../e2e/support/wait.js';
import { assertWaitsForReplica, startDeskOn } from './support/desk.js';
import {
  countOf, cutOff, hostsOf, PASSWORD, startMember, startReplica,
} from './support/replication.js';
import { startWatchedRedis } from './support/sentinel.js';

/** More than pass while each node asks its primary twice about its replicas. */
const WAITS_IN_VAIN = 16;

const urlOf = (server, user = '') => `redis://${user}:${PASSWORD}@${hostsOf([server])}`;

test('an approval that only a cut-off primary has starts no tool, so it runs once', async (t) => {
  const store = await startWatchedRedis(t, { replicaCount: 1, sentinelCount: 1 });
  const [primary, replica] = store.servers;
  const desk = await startDeskOn(t, store.url);
  const { gateway, other, model, tools } = desk;
  const interrupt = await reachApproval(desk);
  const name = 'Once this is acknowledged, the replica has the open approval';
  assert.equal((await gateway.request('PATCH', threadPath(THREAD), { name })).status, 200);

  await cutOff(primary, [replica]);
  const enough = (await countOf([primary], 'cmdstat_wait')) + WAITS_IN_VAIN;
  const answer = { type: 'resume', ...approve(interrupt) };
  gateway.sendSignal(THREAD, answer).catch(() => {});
  await eventually('WAIT', async () => {
    assert.equal(tools.requests.length, 0);
    return (await countOf([primary], 'cmdstat_wait')) > enough;
  });
  await primary.kill();
  replica.process.signal('SIGCONT');
  await other.until('it leaves the old primary', () => other.stderr.includes('no longer holds'));
  await other.untilReadiness(200);

  await other.accept(THREAD, answer);
  await tools.answer('cancel', 'refunded');
  await model.answer('Cancelled.');
  await other.untilStatus(THREAD, 'idle');
  assert.equal(tools.requests.length, 1);
});

test('a replica is waited for once it is there, and takes over with the approval', async (t) => {
  const primary = await startMember(t);
  const desk = await startDeskOn(t, urlOf(primary));
  const { gateway, model, tools } = desk;
  const interrupt = await reachApproval(desk);
  assert.equal(await countOf([primary], 'cmdstat_wait'), 0);

  const replica = await startReplica(t, primary);
  await eventually('the node to wait for it', async () => {
    await gateway.request('DELETE', threadPath('another'));
    return countOf([primary], 'cmdstat_wait');
  });
  await gateway.accept(THREAD, { type: 'resume', ...approve(interrupt) });
  const call = await tools.called('cancel');
  await primary.kill();
  await gateway.untilReadiness(503);
  // As if a host name had been pointed at it.
  await replica.command('REPLICAOF', 'NO', 'ONE');
  await replica.command('CONFIG', 'SET', 'port', String(primary.port));
  await gateway.untilReadiness(200);

  assert.equal((await gateway.thread(THREAD)).status, 'running');
  call.respond(200, 'refunded');
  await model.answer('Cancelled.');
  await gateway.untilStatus(THREAD, 'idle');
  await chat({ model, client: new Client(gateway, 'another') }, 'Hi', 'Hello');
  assert.equal(tools.requests.length, 1);
});

test('a replica that is stopped while another stays holds signals up only briefly', async (t) => {
  const primary = await startMember(t);
  const [replica, stopped] = [await startReplica(t, primary), await startReplica(t, primary)];
  const desk = await startDeskOn(t, urlOf(primary));
  await desk.gateway.untilReadiness(200);

  await stopped.kill();
  await desk.gateway.until('it goes on', () => /now wait for 1 replica/.test(desk.gateway.stderr));

  await assertWaitsForReplica(desk, { primary, replica });
});

test('replicas are waited for, deletions too, where the user may not call INFO', async (t) => {
  const primary = await startMember(t);
  const replica = await startReplica(t, primary);
  const rules = ['on', `>${PASSWORD}`, '~*', '&*', '+@all', '-@dangerous'];
  await primary.command('ACL', 'SETUSER', 'gateway', ...rules);
  const desk = await startDeskOn(t, urlOf(primary, 'gateway'));

  await assertWaitsForReplica(desk, { primary, replica });

  await cutOff(primary, [replica]);
  assertError(await desk.gateway.request('DELETE', threadPath(THREAD)), 503);
});
