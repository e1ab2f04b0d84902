// An agent's output is stored with plain pushes, and long journals are read apart from scripts.
import assert from 'node:assert/strict';

import { Client } from '../support/client.js';
import { chat, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { spawnGateway, threadPath, writeConfig } from '../support/gateway.js';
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

/** The list that the holder of the one running thread pushes to. */
const findDrafts = (redis) => eventually('the drafts', async () => {
  return (await redis.command('KEYS', '*:drafts:*'))[0];
});

/** The deltas among the thread's events, read as docs/stored-format.md says. */
async function readStoredText(redis) {
  const [entries] = Object.values(await redis.dump(`*:events:${THREAD}`));
  let json = '';
  const events = entries.flatMap(([, [field, text]]) => {
    if (field !== 'drafts') return [JSON.parse(text)];
    return [...text.matchAll(/^\w+ \d+ (\d+) (.*)$/gm)].map(([, shared, rest]) => {
      return JSON.parse((json = json.slice(0, shared) + rest));
    });
  });
  return events.map(({ delta }) => delta ?? '').join('');
}

test('a token is one command, and is published once another node listens', async (t) => {
  const desk = await startDesk(t, { config: { lease: '30s' } });
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);
  let text = 'Hel';
  const count = async (...runs) => (await desk.redis.countCommands(async () => {
    text = await dictate(completion, runs, text, 20);
  })).calls;

  const alone = await count(run);
  assert.deepEqual([alone.rpushx, alone.evalsha, alone.publish], [20, undefined, undefined]);

  const viewer = new Client(other, THREAD).run();
  await viewer.shows(`assistant: ${text}`);
  await count(run, viewer);
  const watched = await count(run, viewer);
  assert.deepEqual([watched.rpushx, watched.publish], [20, 20]);

  completion.finish();
  await Promise.all([run, viewer].map((each) => each.endsIn('success')));
  await eventually('no drafts', async () => !(await desk.redis.command('KEYS', '*:drafts:*'))[0]);
});

test('a node subscribes only to follow what another may store', async (t) => {
  const desk = await startDesk(t, { config: { lease: '30s' } });
  const { calls } = await desk.redis.countCommands(async () => {
    const { run, completion } = await startAnswer(desk);
    await dictate(completion, [run], 'Hel', 3);
    completion.finish();
    await run.endsIn('success');
  });
  assert.deepEqual([calls.subscribe, calls.unsubscribe], [undefined, undefined]);

  const { run, completion } = await startAnswer(desk);
  const follower = await follow(t, desk.gateway, THREAD);
  completion.finish();
  await run.endsIn('success');
  const other = await desk.startNode();
  await other.accept(THREAD, { type: 'message', content: 'More' });
  await desk.model.answer('from elsewhere');
  await follower.untilDelta('from elsewhere');
  await eventually('the end', async () => (await other.thread(THREAD)).status === 'idle');
});

test('tokens that repeat, or share part of a character, are read back whole', async (t) => {
  const desk = await startDesk(t);
  const { run, completion } = await startAnswer(desk);
  let text = 'Hel';
  const long = 'x'.repeat(300);
  for (const token of ['é', 'è', 'è', '🙂', '🙃', '"', '"\n', long, long, 'x']) {
    completion.text(token);
    await run.shows(`assistant: ${(text += token)}`);
  }

  await new Client(await desk.startNode(), THREAD).run().shows(`assistant: ${text}`);
});

test('the lease is renewed without closing the drafts, and a signal is still found', async (t) => {
  const desk = await startDesk(t, { config: { lease: '1s' } });
  const { run } = await startAnswer(desk);
  const key = await findDrafts(desk.redis);
  await eventually('four renewals', async () => (await countCalls(desk.redis, 'llen')) >= 4);
  assert.equal(await findDrafts(desk.redis), key);

  // As if its wake had been lost.
  const [meta] = await desk.redis.threadKeys('meta');
  const stop = JSON.stringify({ type: 'stop', sender: { operator: true } });
  const signals = meta.replace('meta', 'signals');
  await desk.redis.command('XADD', signals, '*', 'ticket', 't', 'signal', stop);

  await run.endsIn('cancelled');
});

test('every id that a client saw among the drafts resumes exactly, on another node', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const follower = await follow(t, desk.gateway, THREAD);
  const { run, completion } = await startAnswer(desk);
  await dictate(completion, [run], 'Hel', 12);
  await follower.untilDelta(' 11');
  const seen = follower.frames.filter(({ event }) => event?.type === 'TEXT_MESSAGE_CONTENT');
  const assertResumes = async () => {
    for (const [index, { id }] of seen.slice(0, -1).entries()) {
      const resumed = await follow(t, other, THREAD, id);
      await resumed.untilDelta(' 11');
      const frames = resumed.frames.filter(({ event }) => event).slice(0, seen.length - index - 1);
      assert.deepEqual(frames, seen.slice(index + 1));
    }
  };

  await assertResumes();
  completion.finish();
  await run.endsIn('success');
  await assertResumes();
});

test('whoever comes or goes in mid-answer on the same node finds all that was shown', async (t) => {
  const desk = await startDesk(t);
  const { run, completion } = await startAnswer(desk);
  let text = await dictate(completion, [run], 'Hel', 5);
  assert.equal((await desk.gateway.messages(THREAD)).at(-1).content, text);

  text = await dictate(completion, [run], text, 5);
  const viewer = new Client(desk.gateway, THREAD).run();
  await viewer.shows(`assistant: ${text}`);
  text = await dictate(completion, [run, viewer], text, 5);
  await desk.gateway.accept(THREAD, { type: 'stop' });

  await Promise.all([run, viewer].map((each) => each.endsIn('cancelled')));
  assert.equal((await desk.gateway.messages(THREAD)).at(-1).content, text);
});

test('a kill loses no token that a client saw, and leaves no drafts', async (t) => {
  const desk = await startDesk(t, { config: { lease: '1s' } });
  const { run, completion } = await startAnswer(desk);
  const text = await dictate(completion, [run], 'Hel', 12);
  const key = await findDrafts(desk.redis);

  await desk.gateway.kill();
  await desk.startNode();
  await desk.model.next();

  assert.equal(await readStoredText(desk.redis), text);
  assert.deepEqual(await desk.redis.command('EXISTS', key), ['0']);
});

test('a token that follows a gap in the drafts is never shown or kept', async (t) => {
  const desk = await startDesk(t, { config: { lease: '30s' } });
  const { run, completion } = await startAnswer(desk);
  await dictate(completion, [run], 'Hel', 5);

  // As a failover to a replica that lacks the last two.
  await desk.redis.command('LTRIM', await findDrafts(desk.redis), '0', '-3');
  completion.text(' after');

  await desk.gateway.logged({ message: `thread ${THREAD}: this node has lost its lease` });
  assert.equal(await readStoredText(desk.redis), 'Hel 0 1 2');
  assert.doesNotMatch(desk.client.outline.join(), /after/);
});

test('a full Redis takes no token, and none is shown until it has room', async (t) => {
  const desk = await startDesk(t);
  const run = desk.client.say('Hi');
  const completion = await desk.model.next();
  await findDrafts(desk.redis);
  const refusals = async () => {
    const statistics = (await desk.redis.command('INFO', 'errorstats')).join();
    return Number(statistics.match(/errorstat_OOM:count=(\d+)/)?.[1] ?? 0);
  };

  await desk.redis.command('CONFIG', 'SET', 'maxmemory', '1');
  completion.text('Hello');
  await eventually('the push and two scripts to be refused', async () => (await refusals()) >= 3);
  assert.equal(await readStoredText(desk.redis), '');
  assert.doesNotMatch(desk.client.outline.join(), /Hello/);

  await desk.redis.command('CONFIG', 'SET', 'maxmemory', '0');
  await run.shows('assistant: Hello');
});

test('a thread that is deleted in mid-answer leaves no drafts', async (t) => {
  const desk = await startDesk(t);
  const { run, completion } = await startAnswer(desk);
  await dictate(completion, [run], 'Hel', 3);
  const other = await desk.startNode();

  assert.equal((await other.request('DELETE', threadPath(THREAD))).status, 200);
  completion.text(' more');

  await desk.redis.assertEmpty();
});

test('a thread whose events cannot be written costs the others none', async (t) => {
  const desk = await startDesk(t);
  const damaged = await startAnswer({ ...desk, client: new Client(desk.gateway, 'damaged') });
  const key = await findDrafts(desk.redis);
  const { run, completion } = await startAnswer(desk);
  await desk.redis.command('SET', key, 'not a list');

  desk.gateway.signal('SIGSTOP');
  damaged.completion.text('lo');
  completion.text('lo');
  desk.gateway.signal('SIGCONT');
  await run.shows('assistant: Hello');

  assert.match(JSON.stringify(await desk.redis.dump('*:drafts:*')), / lo\\"/);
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
