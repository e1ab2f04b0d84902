// Redis stalls, dies and comes back under a running gateway.
import assert from 'node:assert/strict';

import { endText, moreText } from '../support/agui-events.js';
import { approve, Client, user } from '../support/client.js';
import { chat, lookup, reachApproval, startAnswer, startDesk, THREAD } from '../support/desk.js';
import { follow } from '../support/event-stream.js';
import { Flood } from '../support/flood.js';
import { assertError, threadPath } from '../support/gateway.js';
import { test } from '../support/test.js';
import { startUpstream, startUpstreamAnswer } from '../support/upstream.js';

const PERSISTENT = { redis: { persistent: true } };
const HEARTBEAT = { heartbeat: '100ms' };

// The holder pauses at 256 KiB. One pass of libcurl over a full socket brings up to 400 KiB of a
// flood's text, both for the batch that Redis has not confirmed and past the mark.
const UNSTORED_BYTES_MAX = 1280 * 1024;

const OUTAGES = {
  away: {
    async begin({ gateway, redis }) {
      await redis.command('SAVE');
      await redis.kill();
      await gateway.untilReadiness(503);
    },
    async end({ gateway, redis }) {
      await redis.start();
      await gateway.untilReadiness(200);
    },
  },
  'out of memory': {
    begin: ({ redis }) => redis.command('CONFIG', 'SET', 'maxmemory', '1'),
    end: ({ redis }) => redis.command('CONFIG', 'SET', 'maxmemory', '0'),
  },
};

/** Each leaves a turn in mid-answer, with "Hel" delivered. */
const PRODUCERS = {
  async 'a model'(t) {
    const desk = await startDesk(t, { config: HEARTBEAT });
    const { run, completion } = await startAnswer(desk);
    const flood = () => new Flood(completion.response, (piece) => completion.text(piece));
    return { ...desk, mock: desk.model, run, flood, finish: () => completion.finish() };
  },
  async 'an upstream agent'(t) {
    const setUp = await startUpstream(t, {}, HEARTBEAT);
    const { run, attempt } = await startUpstreamAnswer(setUp);
    const flood = () => new Flood(attempt.response, (piece) => attempt.send(moreText('m1', piece)));
    const finish = () => attempt.send(endText('m1')).finish();
    return { ...setUp, mock: setUp.agent, run, flood, finish };
  },
};

async function assertTakesNoWork(gateway, threadId) {
  const input = { threadId, runId: 'refused', messages: [user('lost', 'Lost')] };
  const responses = [
    await gateway.post('/', input),
    await gateway.post('/agent/default/ask', { threadId, message: 'Lost' }),
    await gateway.sendSignal(threadId, { type: 'message', content: 'Lost' }),
  ];
  for (const response of responses) assertError(response, 503, 'store_unavailable');
}

/** Heartbeats show that the gateway is running, and that the client's stream is open. */
async function untilReadingPauses(run, flood) {
  let length;
  do {
    length = flood.text.length;
    await run.untilHeartbeats(5);
  } while (flood.text.length > length);
  assert.ok(flood.isBlocked, 'The gateway read all that there was.');
}

test('while Redis is away requests get 503, and the gateway recovers by itself', async (t) => {
  const desk = await startDesk(t, PERSISTENT);
  const { gateway, redis } = desk;
  await chat(desk, 'One', 'First');

  await redis.kill();
  await gateway.untilReadiness(503);
  assert.equal((await gateway.get('/healthz')).status, 200);
  await assertTakesNoWork(gateway, THREAD);
  assertError(await gateway.post('/agent/default/ask', { message: 'Lost' }), 503);
  assertError(await gateway.get(threadPath(THREAD, '/messages')), 503);

  await redis.start();
  await gateway.untilReadiness(200);
  const request = await chat(desk, 'Two', 'Second');
  assert.deepEqual(request.conversation, ['user: One', 'assistant: First', 'user: Two']);
});

test('a Redis restart in mid-answer loses no text and restarts no model call', async (t) => {
  const desk = await startDesk(t, PERSISTENT);
  const nodes = [desk.gateway, await desk.startNode()];
  const { run, completion } = await startAnswer(desk);
  const viewer = new Client(nodes[1], THREAD).run();
  await viewer.shows('assistant: Hel');

  await desk.redis.kill();
  await Promise.all(nodes.map((node) => node.untilReadiness(503)));
  completion.text('lo');
  await desk.redis.start();
  await Promise.all(nodes.map((node) => node.untilReadiness(200)));
  completion.text(' again').finish();

  for (const watcher of [run, viewer]) {
    await watcher.endsIn('success');
    assert.deepEqual(watcher.client.outline, ['user: Hi', 'assistant: Hello again']);
  }
  assert.equal(desk.model.requests.length, 1);
});

test('an approval survives a Redis restart', async (t) => {
  const desk = await startDesk(t, PERSISTENT);
  const interrupt = await reachApproval(desk);

  await desk.redis.kill();
  await desk.gateway.untilReadiness(503);
  await desk.redis.start();
  await desk.gateway.untilReadiness(200);
  const run = desk.client.resume(approve(interrupt));
  await desk.tools.answer('cancel', 'refunded');
  await desk.model.answer('Cancelled.');
  await run.endsIn('success');

  assert.deepEqual(desk.client.outline.slice(-2), ['tool: refunded', 'assistant: Cancelled.']);
});

test('no event is shown before Redis has it', async (t) => {
  const desk = await startDesk(t, { config: HEARTBEAT });
  const { run, completion } = await startAnswer(desk);

  desk.redis.process.signal('SIGSTOP');
  t.defer(() => desk.redis.process.signal('SIGCONT'));
  completion.text('lo');
  await run.untilHeartbeats(3);
  assert.equal(desk.client.outline.at(-1), 'assistant: Hel');

  desk.redis.process.signal('SIGCONT');
  await run.shows('assistant: Hello');
  completion.finish();
  await run.endsIn('success');
});

test('a turn goes on after Redis forgets its scripts and drops its subscribers', async (t) => {
  const desk = await startDesk(t);
  const other = await desk.startNode();
  const { run, completion } = await startAnswer(desk);
  await run.disconnect();

  await desk.redis.command('SCRIPT', 'FLUSH');
  await desk.redis.command('CLIENT', 'KILL', 'TYPE', 'pubsub');
  completion.text('lo').finish();
  await other.until('the turn ends', async () => {
    return (await other.get(threadPath(THREAD))).body.status === 'idle';
  });

  await desk.client.moveTo(other).run().endsIn('success');
  assert.deepEqual(desk.client.outline, ['user: Hi', 'assistant: Hello']);
});

for (const [state, outage] of Object.entries(OUTAGES)) {
  for (const [producer, start] of Object.entries(PRODUCERS)) {
    test(`while Redis is ${state} reading ${producer} pauses, and loses nothing`, async (t) => {
      const setUp = await start(t);
      const { client, gateway, run } = setUp;
      const follower = await follow(t, gateway, THREAD);
      await follower.untilDelta('Hel');

      await outage.begin(setUp);
      const flood = setUp.flood();
      await untilReadingPauses(run, flood);
      assert.ok(flood.bytesRead < UNSTORED_BYTES_MAX, `The gateway read ${flood.bytesRead} bytes.`);
      await assertTakesNoWork(gateway, THREAD);
      await assertTakesNoWork(gateway, 'another-thread');
      assert.deepEqual(client.outline, ['user: Hi', 'assistant: Hel']);

      flood.stop();
      setUp.finish();
      await outage.end(setUp);
      await run.endsIn('success');
      await follower.untilRunsEnded(1);

      const followed = follower.events.map(({ delta }) => delta ?? '').join('');
      for (const text of [client.messages[1].content, followed]) {
        assert.ok(text === `Hel${flood.text}`, 'The answer is not what was sent.');
      }
      assert.equal(client.messages.length, 2);
      assert.equal(setUp.mock.requests.length, 1);
      assert.deepEqual(await gateway.messages('another-thread'), []);
    });
  }

  test(`while Redis is ${state} a result waits to be stored, and no call starts`, async (t) => {
    const desk = await startDesk(t, { config: HEARTBEAT });
    const { client, model, tools } = desk;
    const run = client.say('Where is O-7?');
    await model.callTools(lookup('c1'));
    const call = await tools.called('lookup');

    await outage.begin(desk);
    call.respond(200, 'shipped');
    await run.untilHeartbeats(40); // longer than a lease
    assert.equal(model.requests.length, 1);
    assert.deepEqual(run.ofType('TOOL_CALL_RESULT'), []);

    await outage.end(desk);
    await model.answer('It has shipped.');
    await run.endsIn('success');
    assert.deepEqual(client.outline.slice(2), ['tool: shipped', 'assistant: It has shipped.']);
    assert.equal(tools.requests.length, 1);
  });
}

test('while Redis is out of memory threads can be read, and an answer is refused', async (t) => {
  const desk = await startDesk(t);
  const { client, gateway, model, tools } = desk;
  const interrupt = await reachApproval(desk);

  await OUTAGES['out of memory'].begin(desk);
  await new Client(gateway, THREAD).run().endsIn('interrupt');
  assert.equal((await gateway.read('/threads')).threads.length, 1);
  const refused = await gateway.sendSignal(THREAD, { type: 'resume', ...approve(interrupt) });
  assertError(refused, 503, 'store_unavailable');

  await OUTAGES['out of memory'].end(desk);
  assert.deepEqual((await gateway.thread(THREAD)).interrupts, [interrupt]);
  const run = client.resume(approve(interrupt));
  await tools.answer('cancel', 'refunded');
  await model.answer('Cancelled.');
  await run.endsIn('success');
});

test('SCRIPT FLUSH before each step of a turn breaks no stream and repeats nothing', async (t) => {
  const desk = await startDesk(t);
  const { client, model, redis, tools } = desk;
  const other = await desk.startNode();
  const flush = () => redis.command('SCRIPT', 'FLUSH');
  const { run, completion } = await startAnswer(desk);

  await flush();
  const viewer = new Client(other, THREAD).run();
  await viewer.shows('assistant: Hel');
  await flush();
  completion.text('lo').call(lookup('c1')).finish();
  const call = await tools.called('lookup');
  await flush();
  await other.accept(THREAD, { type: 'message', content: 'Thanks' });
  await flush();
  call.respond(200, 'shipped');
  for (const text of ['It has shipped.', 'You are welcome.']) {
    const next = await model.next();
    await flush();
    next.text(text).finish();
  }
  await run.endsIn('success');
  await viewer.endsIn('success');

  assert.deepEqual(client.outline, [
    ...['user: Hi', 'assistant: Hello', 'call: lookup {"orderId":"O-7"}', 'tool: shipped'],
    ...['assistant: It has shipped.', 'user: Thanks', 'assistant: You are welcome.'],
  ]);
});
