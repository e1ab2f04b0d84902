// What --check finds in composites, and where it points.
import assert from 'node:assert/strict';

import { runCommand, writeConfig } from '../support/gateway.js';
import { test } from '../support/test.js';

const MEMBERS = `
  plain: {model: &model {api: openai-chat, url: "http://127.0.0.1:1/v1", name: m}}
  outside: {upstream: {url: "http://127.0.0.1:1"}}
  typed:
    model: *model
    output: {properties: {ok: {type: boolean}, list: {type: array}, to: {enum: [a, b]}}}
  workers: {each: {of: list, agent: plain}}
  report: {sequence: [typed, workers]}
`;

function check(t, agent, limits = '{}') {
  const file = writeConfig(t, `limits: ${limits}\nagents:\n  x: ${agent}${MEMBERS}`);
  return runCommand(t, ['--config', file, '--check']);
}

test('a field may come through composites, and from an upstream agent', async (t) => {
  for (const agent of [
    '{sequence: [y, workers]}\n  y: {race: [typed, outside]}',
    '{sequence: [y, z]}\n  y: {loop: {steps: [typed, typed], until: ok}}\n  z: {race: [workers]}',
    '{route: {by: y, field: to, to: {a: plain, b: report}}}\n  y: {sequence: [plain, typed]}',
    '{model: {api: openai-chat, url: "http://h/v1", name: m}, tools: {ask: {agent: report}}}',
  ]) {
    const { code, stderr } = await check(t, agent);
    assert.equal(code, 0, stderr);
  }
});

test('each mistake is named, with its line', async (t) => {
  const model = '{api: openai-chat, url: "http://h", name: m}';
  const tool = (keys) => `{model: ${model}, tools: {t: ${keys}}}`;
  for (const [agent, message, limits] of [
    ['{race: [plain, ghost]}', /:3: agents\.x\.race\[1\]: there is no agent named ghost/],
    [tool('{agent: ghost}'), /:3: agents\.x\.tools\.t\.agent: there is no agent named ghost/],
    ['{race: [y]}\n  y: {sequence: [x]}', /:4: .*makes a cycle: x -> y -> x/],
    [tool('{agent: x}'), /:3: .*makes a cycle: x -> x/],
    ['{loop: {steps: [typed, plain], until: ok}}', /:3: .*until: .*plain has no "output" with/],
    ['{loop: {steps: [typed], until: fine}}', /:3: .*typed has no "output" with the field fine/],
    ['{loop: {steps: [typed], until: list}}', /:3: .*"list" to have the type boolean/],
    ['{route: {by: typed, field: to, to: {a: plain}}}', /:3: .*has no agent for "b"/],
    ['{sequence: [workers]}', /:9: agents\.workers\.each\.of: needs a member before it/],
    ['{sequence: [y, workers]}\n  y: {race: [typed, plain]}', /plain has no "output"/],
    ['{sequence: [y, workers]}\n  y: {parallel: [typed]}', /y has no "output"/],
    ['{sequence: []}', /:3: .*must be a list of agents/],
    ['{sequence: [[plain]]}', /:3: .*must be the name of an agent/],
    ['{race: [plain], parallel: [plain]}', /:3: .*either "parallel" or "race"/],
    ['{race: [plain], instructions: Hi}', /:3: .*instructions: cannot go with "race"/],
    [tool('{agent: plain, retry: {}}'), /:3: .*retry: cannot go with "agent"/],
    ['{race: [plain, plain, plain]}', /:3: .*limits\.fanOut/, '{fanOut: 2}'],
    ['{race: [report]}', /limits\.subagentDepth/, '{subagentDepth: 2}'],
  ]) {
    const { code, stderr } = await check(t, agent, limits);
    assert.notEqual(code, 0, agent);
    assert.match(stderr, message);
  }
});
