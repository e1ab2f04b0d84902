// Single events are stored for many threads at once, and long journals are read apart from scripts.
import assert from 'node:assert/strict';

import { Client } from '../support/client.js';
import { chat, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { spawnGateway, writeConfig } from '../support/gateway.js';
import { freePort } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

async function countCalls(redis, command) {
  const statistics = (await redis.command('INFO', 'commandstats')).join();
  return Number(statistics.match(new RegExp(`cmdstat_${command}:calls=(\\d+)`))?.[1] ?? 0);
}

/** Sends each word once the last has been shown, so that each is a batch of its own. */
async function dictate(completion, runs, text, count) {
  for (let number = 0; number < count; number++) {
    completion.text(` ${number}`);
    text += ` ${number}`;
    await Promise.all(runs.map((run) => run.shows(`assistant: ${text}`)));
  }
  return text;
}

test('tokens are published once another node listens, and not before', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);
  const count = async (command) => countCalls(desk.redis, command);
  // A full commit reads `meta` and publishes, and a read only reads.
  const extraPublications = async () => (await count('publish')) - (await count('hmget'));

  const before = await extraPublications();
  const text = await dictate(completion, [run], 'Hel', 20);
  assert.ok((await count('mset')) >= 10);
  assert.ok((await extraPublications()) <= before);

  const viewer = new Client(other, THREAD).run();
  await viewer.shows(`assistant: ${text}`);
  const alone = await extraPublications();
  await dictate(completion, [run, viewer], text, 20);
  assert.ok((await extraPublications()) >= alone + 10);

  completion.finish();
  await Promise.all([run, viewer].map((each) => each.endsIn('success')));
});

test('a thread whose events cannot be written costs the others none', async (t) => {
  const desk = await startDesk(t);
  const damaged = await startAnswer({ ...desk, client: new Client(desk.gateway, 'damaged') });
  const [key] = await desk.redis.threadKeys('events');
  const { run, completion } = await startAnswer(desk);
  await desk.redis.command('SET', key, 'not a stream');

  desk.gateway.signal('SIGSTOP');
  damaged.completion.text('lo');
  completion.text('lo');
  desk.gateway.signal('SIGCONT');
  await run.shows('assistant: Hello');

  const stored = Object.values(await desk.redis.dump(`*:events:${THREAD}`));
  assert.match(JSON.stringify(stored), /"lo\\"/);
  completion.finish();
  await run.endsIn('success');
});

test('a long journal is read whole, by a reader and by a holder', async (t) => {
  const desk = await startDesk(t);
  for (let number = 0; number < 12; number++) await chat(desk, `Question ${number}`, 'Answer');
  const { run, completion } = await startAnswer(desk);
  assert.equal(completion.body.messages.length, 1 + 2 * 12 + 1);

  const viewer = new Client(await desk.startNode(), THREAD).run();
  await viewer.shows('assistant: Hel');
  completion.text('lo').finish();
  await Promise.all([run, viewer].map((each) => each.endsIn('success')));

  assert.deepEqual(viewer.client.messages, desk.client.messages);
  assert.ok((await countCalls(desk.redis, 'hget')) > 0, 'No read was long enough.');
});

test('with reusePort, two processes share a port and each serves it', async (t) => {
  const redis = await startRedis(t);
  const agents = { default: { model: { api: 'script', rules: [{ text: 'Hello' }] } } };
  const listen = `127.0.0.1:${await freePort()}`;
  const args = ['--config', writeConfig(t, { listen, reusePort: true, redis: redis.url, agents })];
  const nodes = [spawnGateway(t, args), spawnGateway(t, args)];
  await Promise.all(nodes.map((node) => node.listening()));

  await nodes[0].accept(THREAD, { type: 'message', content: 'Hi' });
  await eventually('both to have served the thread', async () => {
    assert.equal((await nodes[0].messages(THREAD))[0].content, 'Hi');
    return nodes.every(({ stderr }) => stderr.includes('/messages'));
  });
  await Promise.all(nodes.map((node) => node.stop()));
});
