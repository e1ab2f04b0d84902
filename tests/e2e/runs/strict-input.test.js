// What a request says is honoured as it was meant, or refused by name.
import assert from 'node:assert/strict';
import { gzipSync } from 'node:zlib';

import { OPERATOR_KEY, startGuardedDesk } from '../support/callers.js';
import { assertError } from '../support/gateway.js';
import { complete, park, SCRIPTED } from '../support/scripted.js';
import { test } from '../support/test.js';

function resource(httpMethod, path, body) {
  return { method: 'resource/request', params: { httpMethod, path }, body };
}

test('an operator can list the threads of one owner, and a user only their own', async (t) => {
  const { alice, bob, operator } = await startGuardedDesk(t, SCRIPTED);
  await complete(alice, 'a1');
  await park(alice, 'a2');
  await park(bob, 'b1');
  const ids = ({ body }) => body.threads.map(({ id }) => id).sort();

  assert.deepEqual(ids(await operator.get('/threads?owner=alice')), ['a1', 'a2']);
  assert.deepEqual(ids(await operator.get('/threads?owner=alice&status=waiting')), ['a2']);
  assert.deepEqual(ids(await operator.get('/threads?owner=carol')), []);
  assert.deepEqual(ids(await operator.post('/', resource('GET', '/threads?own%65r=bob'))), ['b1']);
  assert.deepEqual(ids(await bob.get('/threads?owner=bob')), ['b1']);
  assertError(await bob.get('/threads?owner=alice'), 403, 'forbidden', /^owner: /);
});

test('a parameter or member that would have no effect is refused by name', async (t) => {
  const { gateway, operator } = await startGuardedDesk(t, SCRIPTED);
  await complete(operator, 't1');
  const before = await operator.read('/threads');
  const input = { threadId: 't1', runId: 'r9', messages: [] };

  for (const [name, method, path, body] of [
    ['user', 'GET', '/threads?user=u2'],
    ['owner', 'GET', '/threads?owner='],
    ['agentId', 'GET', '/threads?agentId='],
    ['owner', 'GET', '/threads?owner=a&owner=b'],
    ['includeArchived', 'GET', '/threads?includeArchived=1'],
    ['includeArchived', 'GET', '/threads?status=waiting&includeArchived=false'],
    ['owner', 'GET', '/threads', { owner: 'u2' }],
    ['after', 'GET', '/threads/t1/messages?after=m1'],
    ['since', 'GET', '/threads/t1/events?since=1'],
    ['limit', 'GET', '/threads/t1/journal?limit=1'],
    ['type', 'GET', '/api/streams/a?type=shipped'],
    ['dryRun', 'DELETE', '/threads/t1?dryRun=true'],
    ['dryRun', 'DELETE', '/threads/t1', { dryRun: true }],
    ['owner', 'PATCH', '/threads/t1', { name: 'New', owner: 'u2' }],
    ['archived', 'POST', '/threads/t1/archive', { archived: false }],
    ['thread_id', 'POST', '/agent/default/ask', { message: 'Hi', thread_id: 't1' }],
    ['run_id', 'POST', '/agent/default/stop/t1', { run_id: 'r1' }],
    ['agentId', 'POST', '/threads/t1/signals', { type: 'message', content: 'Hi', agentId: 'a' }],
    ['content', 'POST', '/threads/t1/signals', { type: 'stop', content: 'Hi' }],
    ['approved', 'POST', '/threads/t1/signals', {
      type: 'resume', interruptId: 'i', status: 'resolved', approved: false,
    }],
    ['agent', 'POST', '/?agent=other', input],
    ['param', 'POST', '/', { method: 'info', param: {} }],
    ['params.threadId', 'POST', '/', {
      method: 'agent/run', params: { agentId: 'default', threadId: 't2' }, body: input,
    }],
    ['user', 'POST', '/', resource('GET', '/threads?user=u2')],
    ['title', 'POST', '/', resource('PATCH', '/threads/t1', { title: 'New' })],
  ]) {
    const length = { 'content-length': JSON.stringify(body)?.length ?? 0 };
    const response = await operator.request(method, path, body, length);
    assertError(response, 400, 'invalid_request', new RegExp(`^${name}: `));
  }
  assert.deepEqual(await gateway.read(`/threads?access_token=${OPERATOR_KEY}`), before);

  assert.match((await operator.post('/', { ...input, later: 1 })).text, /RUN_FINISHED/);
  await operator.accept('t1', { type: 'message', content: 'Hi', runId: null });
});

test('a body is read in its declared charset, or refused with the cause', async (t) => {
  const { operator } = await startGuardedDesk(t, SCRIPTED);
  await complete(operator, 't1');
  const text = '{"name":"Zürich"}';
  const rename = (body, headers) => operator.request('PATCH', '/threads/t1', body, headers);
  const charset = (name) => ({ 'content-type': `application/json; charset=${name}` });

  for (const [body, headers] of [
    [Buffer.from(text, 'latin1'), charset('ISO-8859-1')],
    [Buffer.from(`\uFEFF${text}`, 'utf16le'), charset('"utf-16"')],
    [`\uFEFF${text}`, { ...charset('utf8'), 'content-encoding': 'Identity' }],
  ]) {
    await rename({ name: 'Other' });
    assert.equal((await rename(body, headers)).body.name, 'Zürich');
  }
  const latin = Buffer.from(text, 'latin1');
  assertError(await rename(latin, charset('utf-8')), 415, 'invalid_text', /utf-8 at byte 10/);
  assertError(await rename(text, charset('klingon')), 415, 'invalid_text', /klingon/);
  const swelling = Buffer.alloc(10_000, 0x82);
  assertError(await rename(swelling, charset('tscii')), 415, 'invalid_text', /grows too much/);
  assertError(await rename(latin), 400, 'invalid_json', /UTF-8/);

  const packed = await rename(gzipSync(text), { 'content-encoding': 'gzip' });
  assertError(packed, 415, 'unsupported_encoding', /^Content-Encoding: /);
  assert.equal(packed.headers['accept-encoding'], 'identity');
  const layered = await rename(gzipSync(text), { 'transfer-encoding': 'gzip, chunked' });
  assertError(layered, 415, 'unsupported_encoding', /^Transfer-Encoding: /);
});
