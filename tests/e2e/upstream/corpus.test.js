// AG-UI's conformance streams and RFC 6902's cases, sent by an upstream agent. The thread has to
// hold what the reference client builds from the same stream with no gateway between.
import assert from 'node:assert/strict';

import { stateDelta, stateSnapshot } from '../support/agui-events.js';
import { checkEach } from '../support/cases.js';
import { Client, user } from '../support/client.js';
import { corpusNames, corpusTest, readCorpus } from '../support/corpus.js';
import { assertThreadHolds, readDirectly } from '../support/reference.js';
import { outline } from '../support/transcript.js';
import { startOnJournals, startUpstream } from '../support/upstream.js';

const messages = [user('u1', 'Hi')];

function streamsThatAre(outcome) {
  const all = corpusNames('agui-streams').map((name) => [name, readCorpus('agui-streams', name)]);
  return Object.fromEntries(all.filter(([, { expect }]) => expect.outcome === outcome));
}

async function relay({ agent, gateway }, threadId, stream) {
  const run = new Client(gateway, threadId, { messages }).run();
  const attempt = await agent.next();
  await run.started();
  attempt.send(stream).end();
  return run.ended();
}

/** `expected` has, by thread, the `messages`, `state` and `outcome` that a reconnect must give. */
async function assertStored(upstream, expected) {
  const checkOn = (node) => {
    return checkEach(expected, (each, id) => assertThreadHolds(node, id, each, each.outcome));
  };
  await checkOn(upstream.gateway);
  await checkOn(await startOnJournals(upstream));
}

corpusTest('a stream that the reference client accepts is stored as it builds it', async (t) => {
  const upstream = await startUpstream(t);
  const expected = {};

  await checkEach(streamsThatAre('completed'), async ({ stream }, name) => {
    const direct = await readDirectly(stream, messages);
    assert.ifError(direct.error);
    const last = stream.at(-1);
    const outcome = last.outcome?.type === 'interrupt' ? 'interrupt' : 'success';
    expected[name] = { ...direct, outcome };

    const run = await relay(upstream, name, stream);

    if (last.type === 'RUN_FINISHED') {
      await run.endsIn(outcome);
      assert.deepEqual(run.interrupts, last.outcome?.interrupts);
    } else if (last.type === 'RUN_ERROR') {
      await run.failsWith(last.code ?? 'upstream_error');
      const cut = { status: 'failed', code: run.last.code, message: last.message };
      const answer = direct.messages.at(-1);
      if (answer.role === 'assistant') answer.metadata = { 'agui-gateway.cut': cut };
      assert.equal(run.last.message, last.message);
    } else {
      await run.failsWith('upstream_truncated');
      const cut = { status: 'failed', code: run.last.code, message: run.last.message };
      direct.messages.at(-1).metadata = { 'agui-gateway.cut': cut };
    }
  });

  await assertStored(upstream, expected);
});

corpusTest('a stream that the reference client rejects fails, and its text stays', async (t) => {
  const upstream = await startUpstream(t);
  const expected = {};

  await checkEach(streamsThatAre('failed'), async ({ stream }, name) => {
    let direct = await readDirectly(stream, messages);
    assert.ok(direct.error, 'The reference client accepted it.');
    for (let length = stream.length - 1; direct.error; length -= 1) {
      direct = await readDirectly(stream.slice(0, length), messages);
    }

    const run = await relay(upstream, name, stream);

    await run.failsWith('upstream_malformed');
    const withoutHalfCalls = outline(direct.messages).filter((line) => !line.startsWith('call:'));
    assert.deepEqual(run.client.outline, withoutHalfCalls);
    expected[name] = run.client.agent;
  });

  await assertStored(upstream, expected);
});

corpusTest('each JSON Patch case leaves the state that the reference client has', async (t) => {
  const upstream = await startUpstream(t);
  const cases = corpusNames('json-patch').flatMap((file) => {
    return readCorpus('json-patch', file).map((each, index) => [`${file}-${index}`, each]);
  });
  const enabled = Object.fromEntries(cases.filter(([, { disabled }]) => !disabled));
  const expected = {};

  await checkEach(enabled, async ({ doc, patch, error, expected: patched = doc }, name) => {
    const ids = { threadId: name, runId: 'r1' };
    const events = [stateSnapshot(doc), stateDelta(...patch)];
    const stream = [{ type: 'RUN_STARTED', ...ids }, ...events, { type: 'RUN_FINISHED', ...ids }];
    const direct = await readDirectly(stream, messages);
    assert.deepEqual(direct.state, patched);
    expected[name] = direct;

    const run = await relay(upstream, name, stream);

    if (direct.error) {
      await run.failsWith('upstream_malformed');
    } else {
      await run.endsIn('success');
      // An operation of an unknown kind is stripped, which leaves a patch that applies.
      const isStripped = direct.warnings.some((warning) => warning.includes('unrecognised'));
      const notices = error && !isStripped ? ['invalid_patch'] : [];
      assert.deepEqual(run.notices.map(({ code }) => code), notices);
    }
  });

  await assertStored(upstream, expected);
});
