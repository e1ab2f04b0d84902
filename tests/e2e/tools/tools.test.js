// Server tools: what they are sent, and what the model is told when they fail.
import assert from 'node:assert/strict';

import { Client } from '../support/client.js';
import { cancel, chat, lookup, NO_RETRY, startDesk, THREAD } from '../support/desk.js';
import { freePort } from '../support/process.js';
import { test } from '../support/test.js';
import { resultOf } from '../support/transcript.js';

/** A turn with one call, which `serve` answers. Resolves with the result that the model gets. */
async function callOnce({ client, model }, call, serve = () => {}) {
  const run = client.say('Go on.');
  await model.callTools(call);
  await serve();
  const request = await model.answer('Done.');
  await run.endsIn('success');
  const result = request.body.messages.at(-1).content;
  assert.equal(client.messages.at(-2).content, result);
  return result;
}

function assertToolError(result, code, message = /./) {
  const error = JSON.parse(result);
  assert.deepEqual([error.status, error.code], ['error', code]);
  assert.match(error.message, message);
}

test('a tool gets the arguments as its body, with its headers and the thread', async (t) => {
  const desk = await startDesk(t, { lookup: { headers: { Authorization: 'Bearer tool-key' } } });

  const result = await callOnce(desk, lookup('c1'), () => desk.tools.answer('lookup', 'shipped'));

  const [{ method, url, headers, body }] = desk.tools.requests;
  assert.equal(`${method} ${url}`, 'POST /lookup');
  assert.deepEqual(body, { orderId: 'O-7' });
  assert.match(headers['content-type'], /^application\/json/);
  assert.equal(headers.authorization, 'Bearer tool-key');
  assert.equal(headers['x-thread-id'], THREAD);
  assert.match(headers['idempotency-key'], /./);
  assert.equal(result, 'shipped');
});

test('a GET tool gets an argument in its URL, percent-encoded', async (t) => {
  const desk = await startDesk(t, ({ tools }) => ({
    lookup: { method: 'GET', url: `${tools.url}/lookup/{orderId}/status` },
  }));

  await callOnce(desk, lookup('c1', 'a/b c?d#é'), () => desk.tools.answer('lookup', 'shipped'));

  const [{ method, url, rawBody }] = desk.tools.requests;
  assert.equal(`${method} ${url}`, 'GET /lookup/a%2Fb%20c%3Fd%23%C3%A9/status');
  assert.equal(rawBody, '');
});

test('a tool with a fixed result needs no server', async (t) => {
  const desk = await startDesk(t, { lookup: { url: undefined, result: 'always shipped' } });

  assert.equal(await callOnce(desk, lookup('c1')), 'always shipped');
});

test('parallel calls run at the same time and reach the model in the order of the calls',
  async (t) => {
    const { client, model, tools } = await startDesk(t);
    const run = client.say('Where are O-1 and O-2?');
    await model.callTools(lookup('c1', 'O-1'), lookup('c2', 'O-2'));
    const first = await tools.called('lookup', 'O-1');

    await tools.answer('lookup', 'packed', 'O-2');
    await run.shows('tool: packed');
    first.respond(200, 'shipped');
    const request = await model.answer('On their way.');
    await run.endsIn('success');

    assert.deepEqual(request.conversation.slice(-2), ['tool: shipped', 'tool: packed']);
    assert.equal(resultOf(client.messages, 'c1'), 'shipped');
  });

test('408, 429, 5xx and a lost connection are retried with one idempotency key', async (t) => {
  const retry = { maxAttempts: 5, initialInterval: '5ms' };
  const desk = await startDesk(t, { lookup: { retry } });
  const { tools } = desk;

  const result = await callOnce(desk, lookup('c1'), async () => {
    for (const status of [408, 429, 502]) (await tools.called('lookup')).respond(status, 'busy');
    (await tools.called('lookup')).hangUp();
    await tools.answer('lookup', 'shipped');
  });

  assert.equal(result, 'shipped');
  assert.equal(new Set(tools.requests.map(({ headers }) => headers['idempotency-key'])).size, 1);
});

test('the same call in two threads has two idempotency keys', async (t) => {
  const desk = await startDesk(t);

  for (const client of [desk.client, new Client(desk.gateway, 'thread-2')]) {
    await callOnce({ ...desk, client }, lookup('c1'), () => desk.tools.answer('lookup', 'shipped'));
  }

  const [first, second] = desk.tools.requests.map(({ headers }) => headers['idempotency-key']);
  assert.notEqual(first, second);
});

test('a tool that keeps failing is reported to the model and does not fail the turn', async (t) => {
  const desk = await startDesk(t);

  const result = await callOnce(desk, lookup('c1'), async () => {
    for (const status of [500, 500, 500]) (await desk.tools.called('lookup')).respond(status, '');
  });

  assertToolError(result, 'tool_outcome_unknown');
});

test("a tool's refusal is not retried, and the model reads its reason", async (t) => {
  const desk = await startDesk(t);

  const result = await callOnce(desk, lookup('c1'), async () => {
    (await desk.tools.called('lookup')).respond(404, 'There is no such order.');
  });

  assertToolError(result, 'tool_failed', /There is no such order/);
});

test('a tool that cannot be reached has failed', async (t) => {
  const desk = await startDesk(t, { lookup: { url: `http://127.0.0.1:${await freePort()}/` } });

  assertToolError(await callOnce(desk, lookup('c1')), 'tool_failed');
});

test('a call that outlasts its timeout has an unknown outcome', async (t) => {
  const desk = await startDesk(t, { lookup: { timeout: '1s', retry: NO_RETRY } });

  const result = await callOnce(desk, lookup('c1'), async () => {
    await (await desk.tools.called('lookup')).closed();
  });

  assertToolError(result, 'tool_outcome_unknown');
});

test('a call that loses a reused connection is not sent again behind the policy', async (t) => {
  const desk = await startDesk(t, { lookup: { retry: NO_RETRY } });
  await callOnce(desk, lookup('c1'), () => desk.tools.answer('lookup', 'shipped'));

  const result = await callOnce(desk, lookup('c2'), async () => {
    (await desk.tools.called('lookup')).hangUp();
  });

  assertToolError(result, 'tool_outcome_unknown');
});

test('a call to a tool that does not exist gets an error, and the thread goes on', async (t) => {
  const desk = await startDesk(t);

  const result = await callOnce(desk, { id: 'c1', name: 'no_such_tool', input: {} });

  assertToolError(result, 'unknown_tool', /no_such_tool/);
  await chat(desk, 'Hi', 'Hello');
});

for (const [name, input, message] of [
  ['of the wrong type', { orderId: 7 }, /orderId/],
  ['without a required property', {}, /orderId/],
  ['that are not JSON', '{"orderId":', /./],
]) {
  test(`arguments ${name} go back to the model, not to the tool or an approver`, async (t) => {
    const desk = await startDesk(t);

    for (const call of [lookup('c1'), cancel('c2')]) {
      assertToolError(await callOnce(desk, { ...call, input }), 'invalid_arguments', message);
    }

    assert.equal(desk.tools.requests.length, 0);
  });
}
