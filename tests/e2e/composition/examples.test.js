// The examples of docs/composition.md, run as their comments say, and again with a node killed.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';

import { approve, Client } from '../support/client.js';
import { THREAD } from '../support/desk.js';
import { startGateway } from '../support/gateway.js';
import { startModel } from '../support/model-mock.js';
import { Process } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { castOf } from '../support/team.js';
import { test } from '../support/test.js';
import { examplePath } from '../support/tool-example.js';
import { startTools } from '../support/tool-mock.js';

const read = (name) => readFileSync(examplePath(name), 'utf8');
const commandsOf = (name) => read(name).match(/(?<=^(#|\/\/) {3})\S.*/gm) ?? [];
const fromRoot = (path) => examplePath(`../${path}`);

/** A member goes by the role in its instructions, or else by its model. */
const memberOf = ({ system, body }) => system.match(/^You are the (.*?)\./)?.[1] ?? body.model;

/** An example, started by the commands in its comment, on free ports and mocks. */
class Example {
  async start(t, name, env) {
    const commands = commandsOf(name);
    this.scope = t;
    this.curl = commands.pop();
    const [, keys, config] = commands.pop().match(/^(.*) agui-gateway --config (\S+)$/);
    this.model = await startModel(t);
    this.tavily = await startTools(t);
    this.args = ['--config', fromRoot(config), '--redis', (await startRedis(t)).url];
    this.env = {
      ...Object.fromEntries(keys.split(' ').map((key) => [key.replace('=...', ''), 'some-key'])),
      OPENAI_BASE_URL: this.model.url,
      TAVILY_URL: this.tavily.url,
      ...env,
    };
    for (const command of commands) {
      const script = fromRoot(command.match(/^node (\S+) &$/)[1]);
      const guard = new Process(t, process.execPath, [script], { env: { PORT: '0' } });
      this.env.GUARD_URL = await guard.until('the guard listens', () => guard.stdout.trim());
    }
    this.gateway = await startGateway(t, this.args, this.env);
    this.client = new Client(this.gateway, THREAD);
    return this;
  }

  /** Runs the comment's curl command, and resolves with the answer that it prints. */
  async ask() {
    const line = this.curl.replace('localhost:9081', new URL(this.gateway.url).host);
    const shell = new Process(this.scope, 'sh', ['-c', `exec ${line}`]);
    await shell.ended();
    return JSON.parse(shell.stdout);
  }

  /** Takes a member's next model call. `about` is part of what that member was asked. */
  asked(member, about = '') {
    return this.model.next((completion) => {
      return memberOf(completion) === member && completion.conversation[0].includes(about);
    });
  }

  /** Resolves with the last message that the member was sent. */
  async answers(member, answer, about) {
    const completion = await this.asked(member, about);
    completion.text(typeof answer === 'string' ? answer : JSON.stringify(answer)).finish();
    return completion.body.messages.at(-1).content;
  }

  /** Has a member make these calls at once, each `[name, input]`. */
  async calls(member, calls, about) {
    const completion = await this.asked(member, about);
    const id = `call-${this.model.requests.indexOf(completion)}`;
    calls.forEach(([name, input], at) => completion.call({ id: `${id}-${at}`, name, input }, at));
    completion.finish();
  }

  /**
   * Kills the node in the middle of a member's answer, and resolves with a run on another node.
   * That one starts only now, so that every call so far was the killed node's.
   */
  async killDuring(run, member, about) {
    (await this.asked(member, about)).text('Half');
    await this.gateway.kill();
    await run.broken();
    this.gateway = await startGateway(this.scope, this.args, this.env);
    const rejoined = this.client.moveTo(this.gateway).connect();
    await rejoined.started();
    return rejoined;
  }

  async assertEnds(run, answer, modelCalls) {
    await run.endsIn('success');
    assert.equal(this.client.outline.at(-1), `assistant: ${answer}`);
    const counts = {};
    for (const member of this.model.requests.map(memberOf)) {
      counts[member] = (counts[member] ?? 0) + 1;
    }
    assert.deepEqual(counts, modelCalls);
  }
}

const start = (t, name, env) => new Example().start(t, name, env);

/** A client is shown only what is stored, so after this a kill cannot lose that member's end. */
const untilCast = (run, entry) => run.until(entry, () => castOf(run).includes(entry));

const askBilling = (message) => ['askBilling', { message }];

test('examples/subagent.yaml asks another agent', async (t) => {
  const example = await start(t, 'subagent.yaml');
  const asking = example.ask();
  await example.calls('help desk', [askBilling('When are invoices due?')]);
  assert.equal(await example.answers('billing specialist', '30 days.'), 'When are invoices due?');
  assert.equal(await example.answers('help desk', 'In 30 days.'), '30 days.');
  assert.equal((await asking).output, 'In 30 days.');
});

test('examples/subagent.yaml keeps an answered question after a kill', async (t) => {
  const example = await start(t, 'subagent.yaml');
  let run = example.client.say('When do invoices come, and when do I pay?');
  await example.calls('help desk', [askBilling('Sent?'), askBilling('Due?')]);
  await example.answers('billing specialist', 'On the 1st.', 'Sent?');
  await run.shows('tool: On the 1st.');
  run = await example.killDuring(run, 'billing specialist', 'Due?');
  await example.answers('billing specialist', 'In 30 days.', 'Due?');
  await example.answers('help desk', 'Both.');

  await example.assertEnds(run, 'Both.', { 'help desk': 2, 'billing specialist': 3 });
  const { conversation } = example.model.requests.at(-1);
  assert.deepEqual(conversation.slice(-2), ['tool: On the 1st.', 'tool: In 30 days.']);
});

test('examples/routing.yaml gives the request to the chosen specialist', async (t) => {
  const example = await start(t, 'routing.yaml');
  const asking = example.ask();
  await example.answers('router', { specialist: 'billing' });
  assert.equal(await example.answers('billing specialist', 'Refunded.'), 'I was charged twice!');
  assert.equal((await asking).output, 'Refunded.');
});

test('examples/routing.yaml does not route again after a kill', async (t) => {
  const example = await start(t, 'routing.yaml');
  let run = example.client.say('I am locked out.');
  await example.answers('router', { specialist: 'account' });
  run = await example.killDuring(run, 'account specialist');
  await example.answers('account specialist', 'Unlocked.');
  await example.assertEnds(run, 'Unlocked.', { router: 1, 'account specialist': 2 });
});

test('examples/review-loop.yaml gives up after three rounds', async (t) => {
  const example = await start(t, 'review-loop.yaml');
  const asking = example.ask();
  const feedback = { feedback: 'Sort first.', approved: false };
  for (const draft of ['One.', 'Two.', 'Three.']) {
    await example.answers('author', draft);
    await example.answers('reviewer', feedback);
  }
  assert.deepEqual((await asking).output, { exhausted: true, draft: 'Three.', feedback });
});

test('examples/review-loop.yaml goes on in the same round after a kill', async (t) => {
  const example = await start(t, 'review-loop.yaml');
  let run = example.client.say('Write a median function.');
  await example.answers('author', 'One.');
  await example.answers('reviewer', { feedback: 'Sort first.', approved: false });
  run = await example.killDuring(run, 'author');
  assert.match(await example.answers('author', 'Two.'), /One\..*Sort first\./s);
  assert.match(await example.answers('reviewer', { feedback: '', approved: true }), /Two\.$/);
  await example.assertEnds(run, 'Two.', { author: 3, reviewer: 2 });
});

const RACERS = { OPENAI_MODEL: 'usual', RIVAL_MODEL: 'rival' };

test('examples/race.yaml takes the first answer, and stops the other', async (t) => {
  const example = await start(t, 'race.yaml', RACERS);
  const asking = example.ask();
  const slow = (await example.asked('usual')).text('Well,');
  await example.answers('rival', 'The sea rising.');
  assert.equal((await asking).output, 'The sea rising.');
  await slow.closed();
});

test('examples/race.yaml leaves out a failed racer after a kill', async (t) => {
  const example = await start(t, 'race.yaml', RACERS);
  let run = example.client.say('What is a tide?');
  (await example.asked('rival')).fail(400);
  await untilCast(run, '!rival model_error');
  run = await example.killDuring(run, 'usual');
  await example.answers('usual', 'The sea rising.');
  await example.assertEnds(run, 'The sea rising.', { usual: 2, rival: 1 });
});

test('examples/peer-review.yaml asks both reviewers at once', async (t) => {
  const example = await start(t, 'peer-review.yaml');
  const asking = example.ask();
  await example.answers('author', 'We move.');
  const requirements = await example.asked('requirements reviewer', 'We move.');
  const clarity = await example.asked('clarity reviewer', 'We move.');
  requirements.text('No date.').finish();
  clarity.text('Where to?').finish();
  await example.answers('author', 'We move to Oslo on 3 May.');
  assert.equal((await asking).output, 'We move to Oslo on 3 May.');
});

test('examples/peer-review.yaml keeps the draft and a finished review after a kill', async (t) => {
  const example = await start(t, 'peer-review.yaml');
  let run = example.client.say('Announce our move.');
  await example.answers('author', 'We move.');
  await example.answers('requirements reviewer', 'No date.');
  await untilCast(run, '-requirements-reviewer');
  run = await example.killDuring(run, 'clarity reviewer');
  await example.answers('clarity reviewer', 'Where to?');
  assert.match(await example.answers('author', 'Final.'), /We move\..*No date\..*Where to\?/s);
  await example.assertEnds(run, 'Final.', {
    author: 2, 'requirements reviewer': 1, 'clarity reviewer': 2,
  });
});

const [COST, SITES, UNCITED, FOUND, BROKEN, LINKED, PLANNED] = [
  'cost', 'Rance_(river)', 'uncited', 'found', 'broken', 'linked', 'planned',
].map((path) => `https://example.com/${path}`);

const item = (question) => `Your item:\n${question}`;

/** A researcher asks for pages, and gets all but BROKEN. */
async function reads(example, question, urls) {
  await example.calls('researcher', [['readPages', { urls }]], item(question));
  const loaded = urls.filter((url) => url !== BROKEN);
  const request = await example.tavily.answer('extract', {
    results: loaded.map((url) => ({ url, raw_content: `See also ${LINKED}` })),
    failed_results: urls.includes(BROKEN) ? [{ url: BROKEN, error: 'Not found' }] : [],
  });
  assert.deepEqual([request.body, request.headers.authorization], [{ urls }, 'Bearer some-key']);
}

function assertRejected(message, unread, allowed) {
  const lists = message.match(/Do not cite (.*)\nYou may cite (.*)/)?.slice(1);
  assert.deepEqual(lists, [unread.join(' '), allowed.join(' ')], message);
}

test('examples/research.yaml has a researcher repair what it cites and did not read', async (t) => {
  const example = await start(t, 'research.yaml');
  const asking = example.ask();
  await example.answers('planner', { questions: ['Cost?'] });
  await example.calls('researcher', [['webSearch', { query: 'tidal cost' }]]);
  await example.tavily.answer('search', { results: [{ url: FOUND, content: 'Dear.' }] });
  await example.calls('researcher', [['readPages', { urls: [FOUND] }]]);
  (await example.tavily.called('extract')).respond(400, `Cannot read ${FOUND}`);
  await reads(example, 'Cost?', [COST, BROKEN]);
  const unread = [FOUND, BROKEN, LINKED, `${COST}/more`];
  await example.answers('researcher', `Wrong: ${COST}, ${unread.join(', ')}.`);
  assertRejected(await example.answers('researcher', `Dear (${COST}).`), unread, [COST]);

  const briefing = await example.answers('writer', `It is dear: <${COST}>`);
  assert.ok(briefing.includes(`Dear (${COST}).`) && !briefing.includes('Wrong'), briefing);
  assert.equal((await asking).output, `It is dear: <${COST}>`);
});

test('examples/research.yaml fails if the writer keeps citing what nobody read', async (t) => {
  const example = await start(t, 'research.yaml');
  const asking = example.ask();
  await example.answers('planner', { questions: ['Cost?'] });
  await example.answers('researcher', 'I found nothing.');
  for (let tries = 0; tries < 3; tries += 1) await example.answers('writer', `Dear: ${COST}`);
  assert.equal((await asking).error.code, 'answer_denied');
});

test('examples/research.yaml keeps its research after a kill, and checks the writer', async (t) => {
  const example = await start(t, 'research.yaml');
  const first = example.client.say('Report on tidal power.');
  await example.answers('planner', { questions: ['Cost?', `Sites? Try ${PLANNED}`] });
  await reads(example, 'Sites?', [SITES]);
  await reads(example, 'Cost?', [COST, UNCITED]);
  await example.answers('researcher', `Dear, says ${COST}.`, item('Cost?'));
  await untilCast(first, '-researcher');
  const run = await example.killDuring(first, 'researcher', item('Sites?'));

  // What another researcher read does not count, and what this one read before the kill does.
  await example.answers('researcher', `Wrong: ${SITES} and ${COST}`, item('Sites?'));
  const sites = `[Rance](${SITES})`;
  assertRejected(await example.answers('researcher', sites, item('Sites?')), [COST], [SITES]);

  await example.answers('writer', `Wrong: ${COST}; ${UNCITED}; ${PLANNED}`);
  const report = `It is dear (${COST}) at ${sites}.`;
  assertRejected(await example.answers('writer', report), [UNCITED, PLANNED], [COST, SITES]);

  await example.assertEnds(run, report, { planner: 1, researcher: 6, writer: 2 });
  assert.equal(example.tavily.requests.length, 2);
  assert.doesNotMatch(JSON.stringify([first.events, run.events]), /Wrong/);
});

test('team.yaml answers its two requests without a key', async (t) => {
  const [command, ...curls] = commandsOf('team.yaml');
  const gateway = await startGateway(t, ['--config', fromRoot(command.split(' ').at(-1))]);
  const [news, refund] = await Promise.all(curls.map((curl) => {
    return Object.assign(new Example(), { scope: t, gateway, curl }).ask();
  }));
  assert.equal(news.output, 'Good news! We are moving to Oslo.');

  await gateway.accept(refund.threadId, { type: 'resume', ...approve(refund.interrupts[0]) });
  await gateway.untilStatus(refund.threadId, 'idle');
  const messages = await gateway.messages(refund.threadId);
  assert.equal(messages.at(-1).content, 'Your refund is on its way.');
});

test('examples/README.md has a row for every example, and its links resolve', () => {
  const links = read('README.md').match(/(?<=\]\()[^)]+/g);
  for (const [path, anchor] of links.map((link) => link.split('#'))) {
    assert.ok(existsSync(examplePath(path)), `${path} does not exist`);
    if (!anchor) continue;
    const headings = read(path).toLowerCase().match(/(?<=^#+ ).*/gm);
    const anchors = headings.map((text) => text.replace(/[^\w -]/g, '').replaceAll(' ', '-'));
    assert.ok(anchors.includes(anchor), `${path} has no #${anchor}`);
  }

  // In a folder, a file without commands of its own is a part of some example.
  const examples = readdirSync(examplePath(''), { recursive: true }).filter((name) => {
    if (!name.includes('/')) return name.endsWith('.yaml');
    return /\.(yaml|js|sh)$/.test(name) && commandsOf(name).length > 0;
  });
  const rows = read('README.md').match(/(?<=^\|[^|]+\| \[[^\]]+\]\()[^)]+/gm);
  assert.deepEqual(rows.sort(), examples.sort());
});
