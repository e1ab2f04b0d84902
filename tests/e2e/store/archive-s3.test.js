// The archive's S3 back end by itself, through tests/unit/archive_client.c.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

import { checkEach } from '../support/cases.js';
import { freePort, Process } from '../support/process.js';
import { HANG_UP, s3Error, startS3 } from '../support/s3.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const BUILD = dirname(process.env.GATEWAY_BINARY ?? 'build-test/agui-gateway');
const CLIENT = resolve(BUILD, 'tests/unit/archive_client');

const PUT = ['put', 'folder', 'a', 'text'];
const GET = ['get', 'folder', 'a'];
const REMOVE = ['remove', 'folder'];

/** Makes `calls` at once. Each gives its line, or the bytes of a get that succeeds. */
async function call(t, s3, calls, { url = s3.url, timeoutMs = 15_000, env } = {}) {
  const directory = t.directory();
  const file = (index) => join(directory, String(index));
  const words = calls.flatMap(([operation, folder, name = '', bytes], index) => {
    if (operation === 'put') writeFileSync(file(index), bytes);
    return [operation, folder, name, file(index)];
  });
  const args = [url, String(timeoutMs), ...words];
  const client = new Process(t, CLIENT, args, { env: { ...s3.env, ...env } });
  assert.deepEqual(await client.ended(), { code: 0, signal: null }, client.stderr);
  const lines = client.stdout.trimEnd().split('\n');
  assert.equal(lines.length, calls.length);
  const isRead = (index) => calls[index][0] === 'get' && lines[index] === 'ok';
  return lines.map((line, index) => (isRead(index) ? readFileSync(file(index)) : line));
}

function assertAll(lines, pattern) {
  for (const line of lines) assert.match(String(line), pattern);
}

test('objects of any size come back whole, in one request each', async (t) => {
  const s3 = await startS3(t);
  const objects = [0, 1, 100_000, 32 << 20].map((size) => [`size-${size}.x`, randomBytes(size)]);

  const puts = await call(t, s3, objects.map((object) => ['put', 'folder', ...object]));
  const gets = await call(t, s3, objects.map(([name]) => ['get', 'folder', name]));

  assertAll(puts, /^ok$/);
  for (const [index, [name, bytes]] of objects.entries()) {
    assert.ok(bytes.equals(Buffer.from(gets[index])), `${name}: ${gets[index].slice(0, 200)}`);
  }
  assert.equal(s3.requests.length, 8);
  assert.deepEqual(await s3.keys(), objects.map(([name]) => `fo/folder/${name}`));
});

test('calls on one object keep their order, and others do not wait for it', async (t) => {
  const s3 = await startS3(t);
  const release = s3.hang(({ body }) => String(body) === 'text');
  const other = ['put', 'folder2', 'a', 'other'];

  const calls = call(t, s3, [PUT, ['put', 'folder', 'a', 'new'], GET, REMOVE, GET, REMOVE, other]);
  await eventually('the other put', () => s3.requests.some(({ status }) => status === 200));
  await eventually('the first put', () => s3.requests.length === 2);
  release();

  const lines = (await calls).map((line) => String(line).replace(/:.*/, ''));
  assert.deepEqual(lines, ['ok', 'ok', 'new', 'ok', 'missing', 'ok', 'ok']);
  assert.deepEqual(await s3.keys(), ['fo/folder2/a']);
});

test('a remove takes a thousand objects at a time, and spares the neighbours', async (t) => {
  const s3 = await startS3(t);
  for (let first = 0; first < 2100; first += 700) {
    const names = Array.from({ length: 700 }, (_, index) => String(first + index));
    assertAll(await call(t, s3, names.map((name) => ['put', 'folder', name, '.'])), /^ok$/);
  }
  s3.requests.length = 0;
  await s3.write('fo/folder2/a', '.');
  assert.equal((await s3.keys()).length, 2101);

  assert.deepEqual(await call(t, s3, [REMOVE]), ['ok']);

  const operations = s3.requests.map(({ operation }) => operation);
  assert.deepEqual(operations, ['list', 'delete', 'list', 'delete', 'list', 'delete']);
  assert.deepEqual(await s3.keys(), ['fo/folder2/a']);
});

test('the server refuses a body that changes on its way, and keeps the old one', async (t) => {
  const s3 = await startS3(t);
  const original = Buffer.from('original');
  await s3.write('fo/folder/a', original);
  s3.intercept(({ body }) => void (body[body.length >> 1] ^= 1));

  const lines = await call(t, s3, [PUT, ['put', 'folder', 'a', randomBytes(10 << 20)]]);

  assertAll(lines, /^failed: s3:\/\/threads answered 400: (BadDigest|XAmzContentSHA256Mismatch)/);
  assert.deepEqual(await s3.damage('fo/folder/a'), original);
  assert.notDeepEqual(await s3.read('fo/folder/a'), original);
  await s3.delete('fo/folder/a');
  assert.deepEqual(await s3.keys(), []);
});

test('only an absent object is missing: no bucket, key or server is a failure', async (t) => {
  const s3 = await startS3(t);
  assertAll(await call(t, s3, [GET]), /^missing: s3:\/\/threads answered 404: NoSuchKey/);
  assertAll(await call(t, s3, [GET, REMOVE], { url: 's3://absent' }), /^failed: .*NoSuchBucket/);

  const cases = {
    AWS_SECRET_ACCESS_KEY: ['wrong', /^failed: .* 403: SignatureDoesNotMatch/],
    AWS_ACCESS_KEY_ID: ['wrong', /^failed: .* 403: InvalidAccessKeyId/],
    AWS_ENDPOINT_URL_S3: [`http://127.0.0.1:${await freePort()}`, /^failed: .*connect/],
  };
  await checkEach(cases, async ([value, pattern], name) => {
    assertAll(await call(t, s3, [PUT, GET, REMOVE], { env: { [name]: value } }), pattern);
  });
  assert.deepEqual(await s3.keys(), []);
});

test('no answer but that of S3 passes for success', async (t) => {
  const s3 = await startS3(t);
  const cases = {
    'an outage': [s3Error(503, 'SlowDown'), /^failed: s3:\/\/threads answered 503: SlowDown: As/],
    'a lost connection': [HANG_UP, /^failed: .*connection closed/],
    'a bare 404': [{ status: 404, body: 'Not found' }, /^failed: .* 404$/],
    'a bare 200': [{ status: 200, body: '' }, /^failed: .*not that of S3$/],
    'a sign-in page': [{ status: 200, body: '<html></html>' }, /^failed: .*not that of S3$/],
    'half a body': [
      { status: 200, headers: { etag: '"1"', 'content-length': 9, connection: 'close' }, body: '' },
      /^failed: .*partial/,
    ],
  };
  await checkEach(cases, async ([response, pattern]) => {
    s3.fail(() => true, response);
    assertAll(await call(t, s3, [PUT, GET, REMOVE]), pattern);
  });
});

test('a passing error is tried again, three times at most', async (t) => {
  const s3 = await startS3(t);
  s3.fail(() => s3.requests.length % 2 === 1);
  assert.deepEqual((await call(t, s3, [PUT, GET, REMOVE])).map(String), ['ok', 'text', 'ok']);
  assert.deepEqual(await s3.keys(), []);

  s3.requests.length = 0;
  s3.fail();
  assertAll(await call(t, s3, [PUT]), /^failed: .* 503/);
  assert.equal(s3.requests.length, 4);
});

test('a remove fails if a key stays, and never deletes outside its folder', async (t) => {
  const s3 = await startS3(t);
  const keys = ['fo/folder/a', 'ot/other/a'];
  for (const key of keys) await s3.write(key, '.');

  const body = `<DeleteResult>${s3Error(200, 'AccessDenied').body}</DeleteResult>`;
  s3.fail(({ operation }) => operation === 'delete', { status: 200, body });
  assertAll(await call(t, s3, [REMOVE]), /^failed: .*AccessDenied/);

  const everything = { status: 200, body: await s3.call('GET', '?list-type=2') };
  s3.fail(({ operation }) => operation === 'list', everything);
  assertAll(await call(t, s3, [REMOVE]), /^failed: .*list of a folder/);
  assert.deepEqual(await s3.keys(), keys);
});

test('eight calls run at once, and all end on a server that hangs', async (t) => {
  const s3 = await startS3(t);
  const gets = Array.from({ length: 60 }, (_, index) => ['get', 'folder', String(index)]);
  s3.hang();

  const lines = await call(t, s3, gets, { timeoutMs: 200 });

  assertAll(lines.slice(0, 8), /^failed: it did not answer in time$/);
  assertAll(lines, /^failed: it (did not answer in time|is still busy with earlier calls)$/);
  assertAll(lines.slice(5 * 8), /busy/);
  assert.ok(s3.requests.length <= 5 * 8);
});

test('only a server that is not on this machine is reached through the proxy', async (t) => {
  const s3 = await startS3(t);
  s3.intercept((request) => void (request.url = request.url.replace('http://s3.test', '')));
  const elsewhere = { AWS_ENDPOINT_URL_S3: 'http://s3.test', http_proxy: s3.endpoint };
  assert.deepEqual(await call(t, s3, [PUT], { env: elsewhere }), ['ok']);

  const here = { http_proxy: `http://127.0.0.1:${await freePort()}` };
  assert.equal(String(await call(t, s3, [GET], { env: here })), 'text');
});

test('a session token is signed, and no credential is quoted', async (t) => {
  const sessionToken = `${randomBytes(900).toString('base64')}+/=`;
  const s3 = await startS3(t, { sessionToken });
  assert.deepEqual((await call(t, s3, [PUT, GET, REMOVE])).map(String), ['ok', 'text', 'ok']);

  const { accessKey, secretKey } = s3.account;
  s3.fail(() => true, s3Error(400, 'ExpiredToken', `${accessKey} ${secretKey} ${sessionToken}`));
  assertAll(await call(t, s3, [GET]), /400: ExpiredToken:( \[redacted\]){3}$/);
});
