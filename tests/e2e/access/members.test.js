// Users cannot reach an agent in a way that skips an approval or a guard.
import assert from 'node:assert/strict';

import { AUTH, callersOf } from '../support/callers.js';
import { approve } from '../support/client.js';
import { assertError, runCommand, startGateway, writeConfig } from '../support/gateway.js';
import { test } from '../support/test.js';

const GUARD = 'http://127.0.0.1:1';

const script = (...rules) => ({ model: { api: 'script', pace: 0, rules } });
const plain = (keys) => ({ ...script({ text: 'Done.' }), ...keys });
const calls = (agent, tool, keys) => plain({ tools: { go: { agent, ...tool } }, ...keys });

const DESK = {
  ...script(
    { when: { tool: 'pay' }, text: 'Paid.' },
    { when: { message: 'pay' }, toolCalls: [{ name: 'pay', arguments: { message: 'Pay.' } }] },
    { text: 'Hello.' },
  ),
  tools: { pay: { agent: 'payer', needsApproval: true } },
};

const HI = { type: 'message', content: 'Hi' };

function run(runId, ...messages) {
  return { threadId: 't1', runId, messages };
}

async function start(t, agents) {
  const gateway = await startGateway(t, ['--config', writeConfig(t, { auth: AUTH, agents })]);
  return { gateway, ...callersOf(gateway) };
}

test('what lies behind a barrier is closed, and so is each way round it', async (t) => {
  const closed = {
    approved: { sequence: ['nested'] },
    nested: calls('deepest'),
    deepest: plain(),
    toolGuarded: plain(),
    callGuarded: plain(),
    answerGuarded: plain(),
    vault: plain(),
    wrapper: { race: ['deepest'] },
    outerWrapper: { sequence: ['wrapper'] },
    routedTo: { route: { by: 'router', field: 'to', to: { any: 'toolGuarded' } } },
    unchecked: calls('callGuarded'),
    weakerApproval: calls('vault', { needsApproval: true }),
    onlyAnswers: calls('approved', {}, { guard: { url: GUARD, checks: 'answer' } }),
    stated: { sequence: ['statedMember'], access: 'operators' },
    statedMember: plain(),
    belowOpened: plain(),
  };
  const open = {
    approver: calls('approved', { needsApproval: true }),
    secondApprover: calls('wrapper', { needsApproval: true }),
    ownGuard: calls('toolGuarded', { guard: GUARD }),
    guardOnTools: calls('callGuarded', {}, { guard: { url: GUARD, checks: 'tools' } }),
    guardOnAnswers: calls('answerGuarded', {}, { guard: { url: GUARD, checks: 'answer' } }),
    teller: plain({
      tools: {
        small: { agent: 'vault', needsApproval: true },
        large: { agent: 'vault', needsApproval: 'operator' },
      },
    }),
    team: { parallel: ['approver', 'teller', 'free', 'statedMember'] },
    free: plain(),
    router: plain({ output: { type: 'object', properties: { to: { type: 'string' } } } }),
    opener: calls('opened', { needsApproval: true }),
    opened: { sequence: ['belowOpened'], access: 'users' },
    usesOpened: { sequence: ['opened'] },
    openedWrapper: { sequence: ['deepest'], access: 'users' },
  };
  const { alice, operator } = await start(t, { ...closed, ...open });

  assert.deepEqual(Object.keys((await alice.read('/info')).agents), Object.keys(open));
  const all = Object.values((await operator.read('/info')).agents);
  const marked = all.filter(({ access }) => access === 'operators').map(({ name }) => name);
  assert.deepEqual(marked, Object.keys(closed));
});

test('to a user a closed agent is an absent one, except through its approval', async (t) => {
  const { gateway, alice, operator } = await start(t, { desk: DESK, payer: plain() });
  const input = run('r1', { id: 'm1', role: 'user', content: 'Pay.' });
  const attempts = (agentId) => [
    ...['', '/run', '/connect', '/suggest'].map((rest) => [`/agent/${agentId}${rest}`, input]),
    [`/agent/${agentId}/ask`, { message: 'Pay.' }],
    [`/agent/${agentId}/stop/t1`, {}],
    ...['agent/run', 'agent/connect', 'agent/suggest'].map((method) => {
      return ['/', { method, params: { agentId }, body: input }];
    }),
    ...['message', 'steer'].map((type) => {
      return ['/threads/t1/signals', { type, content: 'Pay.', agent: agentId }];
    }),
  ];

  for (const [index, attempt] of attempts('payer').entries()) {
    const [closed, absent] = [attempt, attempts('ghost')[index]];
    const [response, expected] = [await alice.post(...closed), await alice.post(...absent)];
    assertError(response, expected.status, 'unknown_agent');
    assert.equal(response.text, expected.text.replace('ghost', 'payer'));
  }
  assert.doesNotMatch((await alice.post('/', { method: 'info' })).text, /payer/);
  assert.deepEqual((await operator.read('/threads')).threads, []);
  await gateway.logged({ closedAgent: 'payer', user: 'alice' });

  assert.equal((await operator.post('/agent/payer/ask', { message: 'Pay.' })).body.output, 'Done.');
  const { body } = await alice.post('/agent/desk/ask', { threadId: 't1', message: 'Pay.' });
  await alice.accept('t1', { type: 'resume', ...approve(body.interrupts[0]) });
  await alice.untilStatus('t1', 'idle');
  const contents = (await alice.messages('t1')).map(({ content }) => content);
  assert.deepEqual(contents.slice(-2), ['Done.', 'Paid.']);
});

test('a closed agent is not the default one either', async (t) => {
  const { alice, operator } = await start(t, { default: plain({ access: 'operators' }) });
  const input = run('r1', { id: 'm1', role: 'user', content: 'Hi' });

  assertError(await alice.post('/', input), 404, 'unknown_agent');
  assertError(await alice.sendSignal('t1', HI), 409, 'unknown_agent');
  assert.match((await operator.post('/', input)).text, /RUN_FINISHED/);
});

test('a user cannot go on with a closed agent that an operator asked for them', async (t) => {
  const payer = {
    ...script(
      { when: { tool: 'wire' }, text: 'Wired.' },
      { when: { message: 'wire' }, toolCalls: [{ name: 'wire' }] },
      { when: { message: 'balance' }, text: 'Ten.' },
    ),
    whenBusy: 'steer',
    tools: { wire: { result: 'ok', needsApproval: true } },
  };
  const { alice, operator } = await start(t, { desk: DESK, payer });
  await alice.post('/agent/desk/ask', { threadId: 't1', message: 'Hi' });
  const askPayer = async (id, content) => {
    const message = { id, role: 'user', content };
    return { message, ...(await operator.post('/agent/payer', run(id, message))) };
  };

  const answered = await askPayer('m1', 'The balance?');
  assertError(await alice.sendSignal('t1', HI), 409, 'unknown_agent');
  assertError(await alice.post('/agent/desk/run', run('r2', answered.message)), 403, 'forbidden');

  const failed = await askPayer('m2', 'No rule fits this.');
  assert.match(failed.text, /RUN_ERROR/);
  assertError(await alice.post('/agent/desk', run('r3', failed.message)), 403, 'forbidden');

  await askPayer('m3', 'Wire it.');
  const steer = { type: 'steer', content: 'And the balance?' };
  assertError(await alice.sendSignal('t1', steer), 409, 'unknown_agent');
  await alice.accept('t1', { ...steer, agent: 'desk' });
  const { interrupts } = await alice.thread('t1');
  await alice.accept('t1', { type: 'resume', ...approve(interrupts[0]) });
  await alice.untilStatus('t1', 'idle');
  const contents = (await alice.messages('t1')).map(({ content }) => content);
  assert.deepEqual(contents.slice(-3), ['Wired.', 'And the balance?', 'Hello.']);
});

test('access is users or operators', async (t) => {
  const config = writeConfig(t, { agents: { a: plain({ access: 'user' }) } });

  const { code, stderr } = await runCommand(t, ['--check', '--config', config]);

  assert.equal(code, 2);
  assert.match(stderr, /agents\.a\.access: must be users or operators/);
});
