// Streams behind nginx.
import assert from 'node:assert/strict';

import { Client, user } from '../support/client.js';
import { lookup, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { startNginx } from '../support/nginx.js';
import { test } from '../support/test.js';

test('a stream tells proxies not to buffer or cache it', async (t) => {
  const { client } = await startDesk(t);

  const { headers } = await client.run().endsIn('success');

  assert.match(headers.get('content-type'), /^text\/event-stream/);
  assert.equal(headers.get('x-accel-buffering'), 'no');
  assert.match(headers.get('cache-control'), /no-cache|no-store/);
});

test('behind default nginx each token arrives before the model sends the next', async (t) => {
  const { gateway, model } = await startDesk(t);
  const client = new Client(gateway, THREAD, { proxy: await startNginx(t, gateway) });

  const { run, completion } = await startAnswer({ client, model });
  completion.text('lo');
  await run.shows('assistant: Hello');
  completion.finish();
  await run.endsIn('success');

  assert.deepEqual(run.ofType('TEXT_MESSAGE_CONTENT').map(({ delta }) => delta), ['Hel', 'lo']);
});

test('heartbeats carry a stream past an idle timeout and are never stored', async (t) => {
  const { gateway, model, redis, tools } = await startDesk(t, { config: { heartbeat: '500ms' } });
  const proxy = await startNginx(t, gateway, 'proxy_read_timeout 2s;');
  const client = new Client(gateway, THREAD, { proxy, messages: [user('m1', 'Where is O-7?')] });
  const run = client.run();
  await model.callTools(lookup('c1'));
  const slow = await tools.called('lookup');
  const stored = () => Promise.all([redis.length('events'), redis.length('journal')]);
  const before = await stored();

  await run.untilHeartbeats(10);
  assert.deepEqual(await stored(), before);

  slow.respond(200, 'shipped');
  await model.answer('It has shipped.');
  await run.endsIn('success');
});
