// Requests that are wrong, and requests that are only unusual.
import assert from 'node:assert/strict';

import { user } from '../support/client.js';
import { chat, startDesk, THREAD } from '../support/desk.js';
import { assertError, threadPath } from '../support/gateway.js';
import { test } from '../support/test.js';
import { outline } from '../support/transcript.js';

const INPUT = { threadId: THREAD, runId: 'r1', messages: [user('m1', 'Hi')] };
const SIGNALS = threadPath(THREAD, '/signals');
const ASK = '/agent/default/ask';

/** Each body gets a 400 whose message matches, nothing is stored, and the gateway still works. */
async function assertAllRejected(t, path, code, cases) {
  const desk = await startDesk(t);
  let current;
  t.onFailure(() => `The last body was ${JSON.stringify(current).slice(0, 200)}`);
  for (const [body, message] of cases) {
    current = body;
    assertError(await desk.gateway.post(path, body), 400, code, message);
  }
  await desk.redis.assertEmpty();
  await chat(desk, 'Hi', 'Hello');
}

/** Posts a run that is expected to work, without the reference client. */
async function assertAccepted({ gateway, model }, body, headers) {
  const running = gateway.request('POST', '/', body, headers);
  await model.answer('Hello');
  const response = await running;
  assert.equal(response.status, 200);
  assert.match(response.text, /"RUN_FINISHED"/);
  assert.deepEqual(outline(await gateway.messages(THREAD)), ['user: Hi', 'assistant: Hello']);
}

test('a body that is not JSON is invalid_json', async (t) => {
  const text = JSON.stringify(INPUT);
  const bodies = [
    '',
    'threadId=t1',
    text.slice(0, -1),
    `${text} trailing`,
    text.replace('Hi', 'line\nbreak'),
    text.replace('Hi', '\\uZZZZ'),
    Buffer.from(text.replace('Hi', '\xff\xfe'), 'latin1'),
    Buffer.from(text.replace('Hi', '\xc0\x80'), 'latin1'),
    '['.repeat(100),
  ];
  await assertAllRejected(t, '/', 'invalid_json', bodies.map((body) => [body, /./]));
});

test('a run with a bad field is told which', async (t) => {
  const changed = (change) => ({ ...INPUT, ...change });
  const withMessage = (message) => changed({ messages: [user('m0', 'Fine'), message] });
  await assertAllRejected(t, '/', 'invalid_request', [
    [[], /object/],
    [changed({ threadId: undefined }), /threadId/],
    [changed({ threadId: 7 }), /threadId/],
    [changed({ threadId: '' }), /threadId/],
    [changed({ threadId: 'x'.repeat(100_000) }), /threadId/],
    [changed({ threadId: undefined, threadid: THREAD }), /threadId/],
    [changed({ runId: undefined }), /runId/],
    [changed({ messages: undefined }), /messages/],
    [changed({ messages: 'Hi' }), /messages/],
    [withMessage('Hi'), /messages\[1\]/],
    [withMessage({ role: 'user', content: 'Hi' }), /messages\[1\]\.id/],
    [withMessage({ id: 'm1', content: 'Hi' }), /messages\[1\]\.role/],
    [withMessage(user('m1', 7)), /messages\[1\]\.content/],
    [withMessage(user('m1', [{ type: 'text' }])), /messages\[1\]\.content\[0\]\.text/],
    [withMessage({ id: 'm1', role: 'tool', content: 'x' }), /messages\[1\]\.toolCallId/],
    [changed({ tools: {} }), /tools/],
    [changed({ tools: [{ description: 'No name.' }] }), /tools\[0\]\.name/],
    [changed({ context: [{ description: 'No value.' }] }), /context\[0\]\.value/],
    [changed({ resume: [{ status: 'resolved' }] }), /resume\[0\]\.interruptId/],
    [changed({ resume: [{ interruptId: 'i1', status: 7 }] }), /resume\[0\]\.status/],
  ]);
});

test('a signal with a bad field is told which', async (t) => {
  await assertAllRejected(t, SIGNALS, 'invalid_request', [
    [{}, /type/],
    [{ type: 'shout' }, /type/],
    [{ type: 'message' }, /content/],
    [{ type: 'message', content: 7 }, /content/],
    [{ type: 'message', content: 'Hi', id: 7 }, /id/],
    [{ type: 'resume', status: 'resolved' }, /interruptId/],
    [{ type: 'resume', interruptId: 'i1', status: 'maybe' }, /status/],
    [{ type: 'stop', runId: 7 }, /runId/],
  ]);
});

test('an ask with a bad field is told which', async (t) => {
  await assertAllRejected(t, ASK, 'invalid_request', [
    [{}, /message/],
    [{ message: 7 }, /message/],
    [{ message: 'Hi', threadId: 7 }, /threadId/],
    [{ message: 'Hi', id: {} }, /id/],
  ]);
});

test('a body that is announced as too large gets 413 before it is sent', async (t) => {
  const { gateway, redis } = await startDesk(t);
  const headers = { 'content-length': String(2 ** 30), expect: '100-continue' };

  assertError(await gateway.request('POST', '/', undefined, headers), 413);

  await redis.assertEmpty();
});

test('nesting that would exhaust a stack gets 413', async (t) => {
  const { gateway } = await startDesk(t);

  const response = await gateway.post('/', '['.repeat(1_000_000));

  assertError(response, 413, 'request_too_large', /limits\.jsonDepth/);
});

test('the form content type that curl -d sends is no obstacle', async (t) => {
  const headers = { 'content-type': 'application/x-www-form-urlencoded', accept: '*/*' };
  await assertAccepted(await startDesk(t), INPUT, headers);
});

test('a chunked body without a content type is accepted', async (t) => {
  await assertAccepted(await startDesk(t), INPUT, { 'transfer-encoding': 'chunked' });
});

test('unknown fields and a newer minor version of the protocol are accepted', async (t) => {
  const messages = [{ ...user('m1', 'Hi'), mood: 'calm' }];
  await assertAccepted(await startDesk(t), { ...INPUT, messages, protocolVersion: '1.9', next: 1 });
});
