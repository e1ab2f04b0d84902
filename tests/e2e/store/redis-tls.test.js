// The rediss:// forms of --redis, against servers that speak only TLS.
import assert from 'node:assert/strict';
import { join } from 'node:path';

import { PRIMARY_NAME, SENTINEL_PASSWORD, startSentinel } from '../../chaos/support/sentinel.js';
import { certify } from '../support/certificates.js';
import { Client } from '../support/client.js';
import { chat, deskAgent, THREAD } from '../support/desk.js';
import {
  ANY_PORT, runCommand, spawnGateway, startGateway, writeConfig,
} from '../support/gateway.js';
import { startModel } from '../support/model-mock.js';
import { freePort } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { test } from '../support/test.js';

const LOOPBACK = 'IP:127.0.0.1';

/** `alternativeName` is what its certificate is for. */
async function startSecureRedis(t, { alternativeName = LOOPBACK, checksClients, settings } = {}) {
  const authority = await certify(t, 'authority');
  const { cert, key } = await certify(t, 'redis', authority, alternativeName);
  const tlsSettings = (port) => Object.entries({
    port: '0',
    'tls-port': String(port),
    'tls-cert-file': cert,
    'tls-key-file': key,
    'tls-ca-cert-file': authority.cert,
    'tls-auth-clients': checksClients ? 'yes' : 'no',
    'tls-replication': 'yes',
  });
  const port = await freePort();
  const flags = tlsSettings(port).flatMap(([name, value]) => [`--${name}`, value]);
  const redis = await startRedis(t, { persistent: true, settings: [...flags, ...settings ?? []] });
  const urlWith = (options, start = `rediss://127.0.0.1:${port}`) => {
    return `${start}?${new URLSearchParams({ ca: authority.cert, ...options })}`;
  };
  return Object.assign(redis, { port, authority, tlsSettings, urlWith });
}

async function assertWorks(t, redis, url, env) {
  const gateway = await startGateway(t, ['--demo', '--redis', url], env);
  await new Client(gateway, THREAD).say('Cancel order O-7.').endsIn('interrupt');
  assert.equal((await redis.threadKeys('journal')).length, 1);
}

/** Each case is a URL, and the cause that the log has to give. */
async function assertRefused(t, redis, ...cases) {
  await Promise.all(cases.map(async ([url, cause]) => {
    const gateway = spawnGateway(t, ['--demo', '--redis', url, ...ANY_PORT]);
    await gateway.until(`it logs ${cause}`, () => cause.test(gateway.stderr));
    assert.equal(gateway.stdout, '');
  }));
  await redis.assertEmpty();
}

test('a certificate is accepted from the authority in `ca`', async (t) => {
  const redis = await startSecureRedis(t);

  await assertWorks(t, redis, redis.urlWith());
});

test("without `ca`, the system's authorities are trusted", async (t) => {
  const redis = await startSecureRedis(t, { alternativeName: 'DNS:localhost' });

  const env = { SSL_CERT_FILE: redis.authority.cert };
  await assertWorks(t, redis, `rediss://localhost:${redis.port}`, env);
});

test('a certificate from another authority is refused', async (t) => {
  const redis = await startSecureRedis(t);
  const stranger = await certify(t, 'stranger');
  const cause = /certificate was refused: .*(self.signed|issuer)/;

  const urls = [redis.urlWith({ ca: stranger.cert }), `rediss://127.0.0.1:${redis.port}`];
  await assertRefused(t, redis, ...urls.map((url) => [url, cause]));
});

test('a certificate for another host is refused, unless `serverName` is that host', async (t) => {
  const redis = await startSecureRedis(t, { alternativeName: 'DNS:redis.test' });

  await assertRefused(
    t,
    redis,
    [redis.urlWith(), /IP address mismatch/],
    [redis.urlWith({}, `rediss://localhost:${redis.port}`), /hostname mismatch/],
    [redis.urlWith({ serverName: 'other.test' }), /hostname mismatch/],
  );
  await assertWorks(t, redis, redis.urlWith({ serverName: 'redis.test' }));
});

test('a Redis that checks clients takes only a certificate from its authority', async (t) => {
  const redis = await startSecureRedis(t, { checksClients: true });
  const foreign = await certify(t, 'gateway', await certify(t, 'stranger'));

  await assertRefused(
    t,
    redis,
    [redis.urlWith(), /certificate required/],
    [redis.urlWith(foreign), /unknown ca/],
  );
  await assertWorks(t, redis, redis.urlWith(await certify(t, 'gateway', redis.authority)));
});

test('a file that cannot be used is named at the start', async (t) => {
  const [own, other] = [await certify(t, 'own'), await certify(t, 'other')];
  const missing = join(t.directory(), 'missing.pem');
  const port = await freePort();

  for (const [option, file] of [['ca', missing], ['cert', own.key], ['key', other.key]]) {
    const query = new URLSearchParams({ ca: own.cert, ...own, [option]: file });
    const url = `rediss://127.0.0.1:${port}?${query}`;
    const { code, stderr } = await runCommand(t, ['--demo', '--redis', url, ...ANY_PORT]);

    assert.notEqual(code, 0);
    assert.ok(stderr.includes(`${option}: `) && stderr.includes(file), stderr);
  }
});

test('a Redis without TLS is not spoken to in plain text', async (t) => {
  const redis = await startRedis(t);

  await assertRefused(t, redis, [`rediss://127.0.0.1:${redis.port}`, /TLS/]);
});

test('text of many TLS records comes back exactly, also after Redis restarts', async (t) => {
  const redis = await startSecureRedis(t);
  const model = await startModel(t);
  const config = writeConfig(t, { agents: { default: deskAgent(model.url, model.url) } });
  const gateway = await startGateway(t, ['--config', config, '--redis', redis.urlWith()]);
  const text = Array.from({ length: 60_000 }, (_, index) => `é${index}`).join();
  await chat({ client: new Client(gateway, THREAD), model }, text, text);

  await redis.kill();
  await gateway.untilReadiness(503);
  await redis.start();
  await gateway.untilReadiness(200);

  assert.deepEqual((await gateway.messages(THREAD)).map(({ content }) => content), [text, text]);
});

test('a sentinel and its primary are both reached over TLS', async (t) => {
  const redis = await startSecureRedis(t, { checksClients: true });
  const linesFor = (port) => redis.tlsSettings(port).map((words) => words.join(' '));
  const sentinel = await startSentinel(t, redis.port, 1, linesFor);
  const identity = await certify(t, 'gateway', redis.authority);

  const start = `rediss+sentinel://127.0.0.1:${sentinel.port}/${PRIMARY_NAME}`;
  const options = { ...identity, sentinelPassword: SENTINEL_PASSWORD };
  await assertWorks(t, redis, redis.urlWith(options, start));
});

test('a cluster is reached over TLS', async (t) => {
  const bus = ['--tls-cluster', 'yes', '--cluster-port', String(await freePort())];
  const redis = await startSecureRedis(t, { settings: ['--cluster-enabled', 'yes', ...bus] });
  await redis.command('CLUSTER', 'ADDSLOTSRANGE', '0', '16383');

  await assertWorks(t, redis, redis.urlWith({}, `rediss+cluster://127.0.0.1:${redis.port}`));
});
