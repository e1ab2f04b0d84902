// MCP servers built with the reference SDK: what holds on both transports.
import assert from 'node:assert/strict';

import { approve } from '../support/client.js';
import { chat, lookup, THREAD } from '../support/desk.js';
import { callFor, callOnce, failure, offered, startMcpDesk, text } from '../support/mcp.js';
import { INPUT_SCHEMA, LONG_NAME } from '../support/mcp-server.js';
import { test } from '../support/test.js';
import { resultOf } from '../support/transcript.js';

const KEY = 'agui-gateway/idempotencyKey';

for (const transport of ['http', 'stdio']) {
  test(`${transport}: pages are joined, and results reach the model`, async (t) => {
    const config = { limits: { toolResultSize: '4KiB' } };
    const desk = await startMcpDesk(t, transport, { exclude: ['admin_*'] }, { config });

    const first = await chat(desk, 'Hi', 'Hello.');
    const names = offered(first);
    assert.match(
      names.join(' '),
      /^cancel lookup notes_add_[0-9a-f]{8} notes_add refund report_x{48}_[0-9a-f]{8}$/,
    );
    const { description, parameters } = first.body.tools[0].function;
    assert.deepEqual([description, parameters], ['Does cancel.', INPUT_SCHEMA]);

    assert.equal(await callFor(desk, 'lookup', text('shipped ✓\n\0')), 'shipped ✓\n\0');
    const { arguments: input, _meta: meta } = desk.tools.requests[0].body;
    assert.deepEqual(input, { orderId: 'O-7' });
    assert.equal(meta['agui-gateway/threadId'], THREAD);
    assert.match(meta[KEY], /./);
    for (const [name, remote] of [[names[2], 'notes.add'], [names[5], LONG_NAME]]) {
      assert.equal(await callOnce(desk, name, () => desk.tools.answer(remote, text('ok'))), 'ok');
    }

    const result = (value) => callFor(desk, 'refund', value);
    const structuredContent = { cents: 5 };
    assert.equal(await result({ ...text('Paid.'), structuredContent }), 'Paid.\n{"cents":5}');
    assert.equal(await result({ ...text('{ "cents": 5 }'), structuredContent }), '{ "cents": 5 }');
    const wrapped = (value, ...blocks) => result({
      content: blocks.flatMap((words) => text(words).content),
      structuredContent: { result: value },
    });
    assert.equal(await wrapped('Paid.', 'Paid.'), 'Paid.');
    assert.equal(await wrapped(['a', 5, { b: true }], 'a', '5', '{"b":true}'), 'a\n5\n{"b":true}');
    assert.equal(await wrapped(['a', 'b'], 'a'), 'a\n{"result":["a","b"]}');
    assert.equal(await wrapped([]), '{"result":[]}');
    const content = [
      { type: 'image', mimeType: 'image/png', data: 'AAAA'.repeat(50_000) },
      { type: 'resource', resource: { uri: 'file:///a.txt', text: 'Inside.' } },
      { type: 'resource_link', name: 'b', uri: 'file:///b.txt' },
    ];
    assert.equal(
      await result({ content }),
      '[image image/png, not shown]\n[resource file:///a.txt]\nInside.\n' +
        '[resource_link b file:///b.txt]',
    );
    assert.equal(failure(await result({ ...text('No.'), isError: true })), 'tool_failed: No.');
    assert.match(failure(await result({ throws: 'Bad id' })), /^tool_failed: .*-32602.*Bad id/);
    assert.match(failure(await result(text('x'.repeat(5000)))), /limits\.toolResultSize/);
    assert.equal(await result({ asks: ['ping', 'roots/list'] }), '[{},-32601]');
    assert.deepEqual(offered(desk.model.requests.at(-1)), names);
  });

  test(`${transport}: calls share one session, and a stop cancels them`, async (t) => {
    const desk = await startMcpDesk(t, transport);

    const run = desk.client.say('Both.');
    await desk.model.callTools(lookup('c1', 'O-1'), lookup('c2', 'O-2'));
    const forOrder = (id) => desk.tools.next(({ body }) => body.arguments.orderId === id);
    const [one, two] = [await forOrder('O-1'), await forOrder('O-2')];
    two.respond(200, text('two'));
    await run.shows('tool: two');
    await desk.gateway.accept(THREAD, { type: 'stop' });

    await one.closed();
    await run.endsIn('cancelled');
    assert.equal(resultOf(desk.client.messages, 'c2'), 'two');
    assert.deepEqual([one.body.pid, one.body.session], [two.body.pid, two.body.session]);
  });

  test(`${transport}: an approval outlasts the gateway, with its catalogue`, async (t) => {
    const desk = await startMcpDesk(t, transport, {
      include: ['look*', 'refund'],
      prefix: 'desk_',
      tools: { refund: { needsApproval: true } },
    });
    const serve = () => desk.tools.answer('lookup', text('shipped'));
    assert.equal(await callOnce(desk, 'desk_lookup', serve), 'shipped');
    const asked = desk.client.say('Refund.');
    await desk.model.callTools({ id: 'r1', name: 'desk_refund', input: { orderId: 'O-7' } });
    const [interrupt] = (await asked.endsIn('interrupt')).interrupts;

    await desk.gateway.kill();
    const gateway = await desk.startNode();
    const resumed = desk.client.moveTo(gateway).resume(approve(interrupt, { orderId: 'O-8' }));
    const call = await desk.tools.answer('refund', text('refunded'));
    const request = await desk.model.answer('Done.');

    await resumed.endsIn('success');
    assert.deepEqual(call.body.arguments, { orderId: 'O-8' });
    assert.equal(resultOf(request.body.messages, 'r1'), 'refunded');
    assert.deepEqual(offered(request), ['desk_lookup', 'desk_refund']);
    if (desk.mcp) assert.equal(desk.mcp.listings, 2, 'Only the start of a turn lists the tools.');
  });

  test(`${transport}: an unanswered call is repeated only if that is safe`, async (t) => {
    const tools = { cancel: { idempotent: false }, notes_add: { idempotent: true } };
    const desk = await startMcpDesk(t, transport, { tools });
    const crash = async (name) => {
      const call = await desk.tools.called(name);
      if (desk.mcp) desk.mcp.server.closeAllConnections();
      else process.kill(call.body.pid, 'SIGKILL');
      return call;
    };

    for (const name of ['refund', 'cancel']) {
      const result = await callOnce(desk, name, () => crash(name));
      assert.match(failure(result), /^tool_outcome_unknown/);
    }
    for (const name of ['lookup', 'notes_add']) {
      const result = await callOnce(desk, name, async () => {
        const first = await crash(name);
        const second = await desk.tools.answer(name, text('again'));
        assert.equal(second.body._meta[KEY], first.body._meta[KEY]);
      });
      assert.equal(result, 'again');
    }
  });
}
