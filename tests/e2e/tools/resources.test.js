// A resource is opened once for a turn, and closed however the turn ends.
import assert from 'node:assert/strict';

import { lookup, NO_RETRY, QUICK_RETRY, startDesk, THREAD } from '../support/desk.js';
import { runCommand, threadPath, writeConfig } from '../support/gateway.js';
import { test } from '../support/test.js';

function startWithBox(t) {
  return startDesk(t, ({ tools: { url } }) => {
    const hook = (path) => ({ url: `${url}/${path}`, retry: QUICK_RETRY });
    return {
      model: { retry: NO_RETRY },
      lookup: { resource: 'box', url: `${url}/lookup/{resourceId}` },
      agent: { resources: { box: { open: hook('open'), close: hook('close/{resourceId}') } } },
    };
  });
}

/** Leaves a turn with an open box, and the model's next request unanswered. */
async function useBox({ client, model, tools }, id) {
  const run = client.say('Look.');
  await model.callTools(lookup(`call-in-${id}`));
  await tools.answer('open', { id });
  await tools.answer(`lookup/${id}`, 'found');
  return { run, completion: await model.next() };
}

test('parallel calls share one resource, whose id the model cannot choose', async (t) => {
  const { client, model, tools } = await startWithBox(t);
  const run = client.say('Look twice.');
  const forged = { id: 'c2', name: 'lookup', input: { orderId: 'O-2', resourceId: 'other' } };
  await model.callTools(lookup('c1', 'O-1'), forged);
  const opening = await tools.answer('open', { id: 'box-1' });
  const calls = [await tools.answer('lookup', 'a'), await tools.answer('lookup', 'b')];
  await model.answer('Done.');
  await run.endsIn('success');
  const closing = await tools.answer('close', '');

  assert.deepEqual(opening.body, { resource: 'box', threadId: THREAD });
  for (const { url, headers } of calls) {
    assert.deepEqual([url, headers['x-resource-id']], ['/lookup/box-1', 'box-1']);
  }
  assert.equal(closing.url, '/close/box-1');
  assert.deepEqual(closing.body, { resource: 'box', resourceId: 'box-1', threadId: THREAD });
});

test('it is closed after a failure, a stop and a deletion', async (t) => {
  const desk = await startWithBox(t);
  const { gateway, redis, tools } = desk;
  const failing = await useBox(desk, 'failed');
  failing.completion.fail(400);
  await failing.run.failsWith('model_error');
  await tools.answer('close/failed', '');

  const stopped = await useBox(desk, 'stopped');
  await gateway.accept(THREAD, { type: 'stop' });
  await stopped.run.endsIn('cancelled');
  await tools.answer('close/stopped', '');

  await useBox(desk, 'deleted');
  const deletion = gateway.request('DELETE', threadPath(THREAD));
  (await tools.called('close/deleted')).respond(503, '');
  await tools.answer('close/deleted', '');
  assert.equal((await deletion).status, 200);
  await redis.assertEmpty();
});

test('an opening that a stop overtakes is completed and closed', async (t) => {
  const { client, gateway, model, tools } = await startWithBox(t);
  const run = client.say('Look.');
  await model.callTools(lookup('c1'));
  const opening = await tools.called('open');
  await gateway.accept(THREAD, { type: 'stop' });
  await run.endsIn('cancelled');

  opening.respond(200, { id: 'late' });
  await tools.answer('close/late', '');
  assert.equal(client.outline.at(-1), 'tool: <cancelled>');
});

test('another node closes it, with the same key', async (t) => {
  const desk = await startWithBox(t);
  await desk.startNode();
  const { run, completion } = await useBox(desk, 'orphan');
  completion.text('Done.').finish();
  await run.endsIn('success');
  const lost = await desk.tools.called('close/orphan');
  await desk.gateway.kill();

  const repeated = await desk.tools.answer('close/orphan', '');
  assert.equal(repeated.headers['idempotency-key'], lost.headers['idempotency-key']);
});

test('a call whose resource cannot be opened does not run, and the next tries again', async (t) => {
  const { client, model, tools } = await startWithBox(t);
  const run = client.say('Look.');
  await model.callTools(lookup('c1'));
  await tools.answer('open', { name: 'no id' });
  await model.callTools(lookup('c2'));
  await tools.answer('open', { id: 'second' });
  await tools.answer('lookup/second', 'found');
  await model.answer('Done.');
  await run.endsIn('success');
  await tools.answer('close/second', '');
  assert.equal(client.outline[2], 'tool: <resource_unavailable>');
});

test('a URL whose {resourceId} the model would fill is refused', async (t) => {
  const url = 'http://127.0.0.1:1';
  const agent = {
    model: { api: 'script', rules: [{ text: 'Hi.' }] },
    resources: { box: { open: url, close: url } },
    tools: { read: { url: `${url}/{resourceId}` } },
  };
  const config = writeConfig(t, { agents: { agent } });
  const { code, stderr } = await runCommand(t, ['--check', '--config', config]);
  assert.notEqual(code, 0);
  assert.match(stderr, /tools\.read\.url: has \{resourceId\}/);
});
