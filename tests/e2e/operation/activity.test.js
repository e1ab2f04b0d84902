// The counts that all nodes add up for the console's charts.
import assert from 'node:assert/strict';

import { RULES } from '../support/acl.js';
import { untilCounted } from '../support/activity.js';
import { NO_RETRY, startDesk } from '../support/desk.js';
import { assertError } from '../support/gateway.js';
import { startRedis } from '../support/redis.js';
import { test } from '../support/test.js';

const KEPT_MS = 14 * 86_400_000;

test('nodes add up their turns by the hour, even as they stop on a full Redis', async (t) => {
  const redis = await startRedis(t);
  await redis.command('ACL', 'SETUSER', 'gateway', '>secret', ...RULES);
  const store = { url: `redis://gateway:secret@127.0.0.1:${redis.port}` };
  const { gateway, model, startNode } = await startDesk(t, { store, model: { retry: NO_RETRY } });
  const other = await startNode();
  await gateway.accept('t1', { type: 'message', content: 'Hi' });
  await model.answer('Hello');
  await gateway.untilStatus('t1', 'idle');
  await other.accept('t2', { type: 'message', content: 'Hi' });
  await model.fail(500);
  await other.untilStatus('t2', 'idle');

  await redis.command('CONFIG', 'SET', 'maxmemory', '1');
  await other.stop();

  const turns = { completed: 1, incomplete: 0, cancelled: 0, failed: 1 };
  assert.deepEqual(await untilCounted(gateway, 2), { ...turns, firstTokens: 1 });
  const stored = Object.entries(await redis.dump('*activity*'));
  for (const [key, fields] of stored) {
    assert.match(key, /^agui:activity:\d+$/);
    assert.match(fields.join(), /^((completed|failed|firstToken:\d+),1,?)+$/);
    assert.ok(Math.abs(KEPT_MS - Number(await redis.command('PTTL', key))) < 60_000);
  }
  const { hours, firstTokenBoundsMs } = await gateway.read('/activity?hours=1000');
  assert.equal(hours.length, 336);
  assert.ok(Date.now() - Date.parse(hours.at(-1).start) < 3_660_000);
  assert.equal(hours[0].firstTokens.length, firstTokenBoundsMs.length + 1);
  assertError(await gateway.get('/activity?hours=0'), 400, 'invalid_request');
});
