// What waiting and listing cost one server, in commands as Redis counts them.
import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';

import { untilCounted } from '../support/activity.js';
import { startDesk } from '../support/desk.js';
import { threadPath } from '../support/gateway.js';
import { complete, SCRIPTED } from '../support/scripted.js';
import { append, followStream, range } from '../support/streams.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const WINDOW_MS = 10_000; // a multiple of every period, so that each counts in proportion
const SWEEPS = /^(zrangebyscore|time|info|ping)$/;

async function assertIdleRate(redis, perSecondMax) {
  const { total, calls, seconds } = await redis.countCommands(() => pause(WINDOW_MS));
  console.log(`${total} commands in ${seconds.toFixed(1)} s: ${JSON.stringify(calls)}`);
  assert.ok(calls.zrangebyscore > 0, 'There was no sweep.');
  assert.ok(total <= perSecondMax * seconds, JSON.stringify(calls));
}

test('an idle node sends 5 commands a second at most, with retention too', async (t) => {
  const config = { retention: { threads: '1h', streams: '1s' } };
  const { gateway, redis } = await startDesk(t, { config });
  await append(gateway, '/a', { type: 'tick' });
  await eventually('the first searches', async () => !(await redis.command('KEYS', '*')).length);

  await assertIdleRate(redis, 5);
});

test('ten idle readers of subtrees bring that to 10 at most, and are still woken', async (t) => {
  const { gateway, redis, startNode } = await startDesk(t, SCRIPTED);
  const follow = (path) => followStream(t, gateway, path, { includeChildren: true });
  const readers = await Promise.all(range(0, 10).map((n) => follow(n ? `/shop/${n}` : '/threads')));
  await append(gateway, '/shop/1/a', { type: 'tick' });
  await readers[1].until(1);

  await assertIdleRate(redis, 10);

  // Without the poll's command, only a publication can wake them.
  const other = await startNode();
  await redis.command('ACL', 'SETUSER', 'default', '-zrangebyscore');
  await append(other, '/shop/2/a', { type: 'tick' });
  await complete(other, 't1');
  assert.equal((await readers[2].until(1))[0].streamPath, '/shop/2/a');
  assert.equal((await readers[0].until(1))[0].streamPath, '/threads/t1');
});

test('a page of the list is two commands, and four at most with a filter', async (t) => {
  const { gateway, redis } = await startDesk(t, SCRIPTED);
  await complete(gateway, 'oldest');
  await gateway.post(threadPath('oldest', '/archive'), {});
  await untilCounted(gateway, 1);
  await redis.command('EVAL', `
    local member = redis.call('ZRANGE', KEYS[1], 0, 0)[1]
    local row = string.gsub(redis.call('HVALS', KEYS[2])[1], '"archived":true', '"archived":false')
    for number = 1, 20000 do
      local epoch = string.format('%020d', number)
      redis.call('ZADD', KEYS[1], 0, '9999' .. string.sub(member, 5, 25) .. epoch)
      redis.call('HSET', KEYS[2], epoch, row)
    end`, '2', 'agui:list', 'agui:rows');
  const read = async (query) => {
    let page;
    const { calls } = await redis.countCommands(async () => {
      page = await gateway.read(`/threads?${query}`);
    });
    const own = Object.entries(calls).filter(([name]) => !SWEEPS.test(name));
    return { ...page, count: own.reduce((sum, [, count]) => sum + count, 0) };
  };

  const first = await read('limit=1000');
  const second = await read(`cursor=${first.nextCursor}`);
  assert.deepEqual([first.threads.length, first.count], [1000, 2]);
  assert.deepEqual([second.threads.length, second.count], [100, 2]);
  const filtered = await read('agentId=nobody');
  assert.deepEqual([filtered.threads, filtered.count], [[], 4]);
  let pageCount = 1;
  for (let page = filtered; page.nextCursor; pageCount++) {
    page = await read(`agentId=nobody&cursor=${page.nextCursor}`);
  }
  assert.equal(pageCount, 5);
});

test('one sweep finds thousands of due threads', async (t) => {
  const { redis } = await startDesk(t);

  // A claim takes a thread that does not exist out of the set.
  await redis.command('EVAL', `
    for number = 1, 4000 do redis.call('ZADD', KEYS[1], 1, 't' .. number) end`, '1', 'agui:due');
  const { calls } = await redis.countCommands(() => {
    return eventually('all to be claimed', async () => !(await redis.command('KEYS', '*')).length);
  });

  assert.ok(calls.zrangebyscore < 10, `It took ${calls.zrangebyscore} sweeps.`);
});
