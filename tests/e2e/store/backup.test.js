// The backups and restores of docs/storage.md, run as they are written while threads change.
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';

import { RULES } from '../support/acl.js';
import { assertError, startGateway, threadPath, writeConfig } from '../support/gateway.js';
import { photo, questionsOf } from '../support/long.js';
import { blocksOf, runShell } from '../support/manual.js';
import { startRedis } from '../support/redis.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const [, PRIVATE_BACKUP, PRIVATE_RESTORE, OWN_BACKUP, OWN_RESTORE] = blocksOf('docs/storage.md');
const AGENTS = { default: { model: { api: 'script', pace: 0, rules: [{ text: 'Noted.' }] } } };
const KEPT = ['untouched', 'moved', 'continued', 'deleted-hot'];
const MARKER = 'agui-gateway-archive';
const PHOTO = photo(20 * 1024);

/** It looks into no thread's folder, since that may vanish meanwhile. Their parents stay. */
function countFolders(archive) {
  const parents = readdirSync(archive).filter((name) => name !== MARKER);
  return parents.flatMap((name) => readdirSync(join(archive, name))).length;
}

/** `redisCli` is a command that reaches Redis, and `archive` the folder. */
function makeSite(t, { folder, args, url, archive, redisCli, env }) {
  const run = (line) => runShell(line, folder, env);
  const hasLeftRedis = async (threadId) => {
    const keys = await run(`${redisCli} --scan --pattern 'agui:{*}:*:${threadId}'`);
    return !/:(journal|objects):/.test(keys);
  };
  return {
    run,
    redisCli,
    archive,
    start(after) {
      const config = { agents: AGENTS, archive: { url, after }, limits: { segmentSize: '1KiB' } };
      return startGateway(t, ['--config', writeConfig(t, config), ...args]);
    },
    untilMoved: (threadId) => eventually(`${threadId} to move`, () => hasLeftRedis(threadId)),
    countThreads: () => countFolders(archive) - 1, // one has the pairing's token
  };
}

function makePrivateSite(t) {
  const folder = t.directory();
  const data = join(folder, 'agui-gateway-data');
  const redisCli = 'redis-cli -s agui-gateway-data/redis.sock';
  return makeSite(t, { folder, args: ['--data', data], archive: join(data, 'archive'), redisCli });
}

/** The gateway has only the rights that docs/deployment.md gives it. */
async function makeOwnSite(t) {
  const folder = t.directory();
  const [archive, directory] = ['archive', 'redis'].map((name) => join(folder, name));
  [archive, directory].forEach((path) => mkdirSync(path));
  const settings = ['--dir', directory, '--user', 'gateway', '>secret', ...RULES];
  const redis = await startRedis(t, { persistent: true, settings });
  const env = { ARCHIVE: archive, REDIS_DIR: directory, REDIS_URL: redis.url };
  const args = ['--redis', redis.url.replace('//', '//gateway:secret@')];
  const redisCli = `redis-cli -u ${redis.url}`;
  return { ...makeSite(t, { folder, args, url: archive, archive, redisCli, env }), redis };
}

async function say(gateway, threadId, message, id) {
  const response = await gateway.post('/agent/default/ask', { threadId, message, id });
  assert.equal(response.body.status, 'completed', response.text);
}

async function remove(gateway, threadId) {
  assert.equal((await gateway.request('DELETE', threadPath(threadId))).status, 200);
}

const readKept = (gateway) => Promise.all(KEPT.map((id) => gateway.messages(id)));

/** Leaves three threads in the archive and two in Redis. Resolves with a node that moves none. */
async function fill(site) {
  const archiver = await site.start('1ms');
  for (const id of ['untouched', 'continued', 'deleted-cold']) {
    await say(archiver, id, `First of ${id}`);
    await site.untilMoved(id);
  }
  await archiver.stop();
  const gateway = await site.start('1d');
  for (const id of ['moved', 'deleted-hot']) await say(gateway, id, `First of ${id}`);
  // Redis would wait five seconds for more replicas.
  await site.run(`${site.redisCli} CONFIG SET repl-diskless-sync-delay 0`);
  return gateway;
}

async function changeThreads(site, gateway) {
  await say(gateway, 'continued', [PHOTO], 'second');
  await remove(gateway, 'deleted-hot');
  await remove(gateway, 'deleted-cold');
  await gateway.stop();
  const archiver = await site.start('1ms');
  await site.untilMoved('moved');
  await site.untilMoved('continued');
  await eventually('the removal', () => site.countThreads() === 3);
  return archiver;
}

/** Resolves with the messages that Redis's copy has, once the gateway has stopped. */
async function backUp(site, lines) {
  const gateway = await fill(site);
  const messages = await readKept(gateway);
  for (const line of lines.slice(0, -1)) await site.run(line);
  const archiver = await changeThreads(site, gateway);
  await site.run(lines.at(-1));
  await remove(archiver, 'untouched');
  await eventually('the removal', () => site.countThreads() === 2);
  await archiver.stop();
  return messages;
}

async function assertRestored(site, messages) {
  const gateway = await site.start('1ms');
  assert.deepEqual(await readKept(gateway), messages);
  const lost = await gateway.get(threadPath('deleted-cold', '/messages'));
  assertError(lost, 500, 'thread_unreadable', /missing from the archive/);
  await remove(gateway, 'deleted-cold');
  const { threads } = await gateway.read('/threads');
  assert.deepEqual(threads.map(({ id }) => id).sort(), [...KEPT].sort());

  // The archive knows this id and this photo, from a turn that the restore has undone.
  await say(gateway, 'continued', 'Another');
  await say(gateway, 'continued', [PHOTO], 'second');
  await site.untilMoved('continued');
  await gateway.stop();
  const next = await site.start('1d');
  const questions = questionsOf(await next.messages('continued'));
  assert.deepEqual(questions, ['First of continued', 'Another', [PHOTO]]);
  for (const id of KEPT) await remove(next, id);
  await eventually('the archive to be empty', () => site.countThreads() === 0);
}

test('a backup of the private Redis and its archive restores', async (t) => {
  const site = makePrivateSite(t);
  const messages = await backUp(site, PRIVATE_BACKUP);

  for (const line of PRIVATE_RESTORE) await site.run(line);

  await assertRestored(site, messages);
});

test("a backup of one's own Redis and its archive restores", async (t) => {
  const site = await makeOwnSite(t);
  const messages = await backUp(site, OWN_BACKUP);
  await site.redis.kill();

  for (const line of OWN_RESTORE) await site.run(line);
  await site.redis.start();

  await assertRestored(site, messages);
});

test('a copy of the archive that lacks its marker is away, until the file is made', async (t) => {
  const site = makePrivateSite(t);
  await (await fill(site)).stop();
  const marker = join(site.archive, MARKER);
  renameSync(marker, `${marker}.away`);
  const gateway = await site.start('1d');

  assertError(await gateway.get(threadPath('untouched', '/messages')), 503, 'store_unavailable');
  await site.run(`touch ${marker}`);

  assert.deepEqual(questionsOf(await gateway.messages('untouched')), ['First of untouched']);
});
