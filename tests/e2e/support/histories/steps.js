// What can happen to a thread. A step leaves it at rest, with no approval open.
import assert from 'node:assert/strict';

import { Random } from '../../../chaos/support/random.js';
import { approve, deny } from '../client.js';
import { FORCE_SUGGEST, SUGGEST, Tab } from '../copilotkit.js';
import { PROVIDERS } from '../providers/index.js';
import { TOO_LONG } from '../providers/provider.js';
import {
  ATTACHMENTS, BAD_ARGUMENTS, BIG_CSV, BIG_TEXT, CLIENT_TOOLS, fillerTools, IMAGES, IMPORTS,
  INVENTED_NAMES,
} from './samples.js';

const STEPS_PER_HISTORY = 6;
const PARTIAL_ARGUMENTS = '{"orderId":"O';

const serverCall = (name, input = '{"orderId":"O-7"}') => ({ name, input });

/** Picks one of the named `choices`, and notes which. */
function choose(history, choices) {
  const [name, value] = history.random.pick(Object.entries(choices));
  history.note(name);
  return value;
}

/** Now and then, all before some fallback are down: from the start, or after a reply. */
function someOutage({ random, chain }, replyCount = 0) {
  if (chain.length === 1 || random.oneIn(2)) return {};
  return { down: random.between(1, chain.length), after: random.between(0, replyCount + 1) };
}

function expectCalls(history, ...rounds) {
  const text = history.random.pick([undefined, undefined, 'Let me see.', '\n\n']);
  if (text) history.note(`with the text ${JSON.stringify(text)}`);
  history.expect(rounds.map((calls) => ({ text, calls })), someOutage(history, rounds.length));
}

async function askPlainly(history, outage = someOutage(history)) {
  history.expect([], outage);
  const question = `Question ${history.mark()}?`;
  await history.assertAnswered(history.say(question));
  history.assertModelGot(question);
}

async function attach(history, files) {
  const attachments = files.map(([name, make]) => [name, make(history.mark())]);
  const text = history.random.oneIn(3) ? [] : [{ type: 'text', text: 'What is this?' }];
  history.note(`${files.map(([name]) => name).join(' and ')}${text.length ? '' : ', and no text'}`);
  history.expect([], someOutage(history));
  await history.assertAnswered(history.say([...text, ...attachments.map(([, { part }]) => part)]));
  for (const [name, attachment] of attachments) history.assertSentOrReported(name, attachment);
}

function changeTools(history) {
  const { random } = history;
  history.callable = random.shuffled(CLIENT_TOOLS).slice(0, random.between(1, 4));
  const count = random.pick([0, 0, 0, 0, 0, 0, 0, 130, 130, 520]);
  const declared = history.callable.map(({ declaration }) => declaration);
  history.tools = [...declared, ...fillerTools(count)];
  history.note(`the client offers ${declared.map(({ name }) => name)} and ${count} more`);
}

/** Takes a turn to where it waits for the client's tool, and resolves with the call's id. */
async function reachClientCall(history) {
  if (history.callable.length === 0) changeTools(history);
  const { declaration, known, input } = history.random.pick(history.callable);
  history.note(`to ${declaration.name}`);
  const others = history.random.oneIn(3) ? [serverCall('lookup')] : [];
  expectCalls(history, [{ name: declaration.name, known, input }, ...others]);
  const run = await history.say('Show it.').endsWithoutComparing('success');
  const [call] = run.ofType('TOOL_CALL_START');
  assert.equal(call?.toolCallName, declaration.name, "The client did not get its tool's name.");
  assert.deepEqual(run.last.outcome?.pendingToolCallIds, [call.toolCallId]);
  return call.toolCallId;
}

async function answerClientCall(history, toolCallId, content) {
  const run = history.start((tab, more) => tab.addResult(toolCallId, content).run(more));
  await history.assertAnswered(run);
}

async function reachApproval(history) {
  expectCalls(history, [serverCall('cancel'), serverCall('lookup')]);
  const run = await history.say('Cancel O-7.').endsWithoutComparing('interrupt');
  return run.interrupts[0];
}

function resumeWith(history, answer) {
  const run = history.start((tab, more) => tab.run({ ...more, resume: [answer] }));
  return history.assertAnswered(run);
}

async function suggest(history) {
  const calls = [{ name: SUGGEST.name, input: '{"suggestions":[]}' }];
  history.expect([{ calls }]);
  const messages = [...history.tab.messages, { id: 'ask', role: 'user', content: 'Suggest.' }];
  const tab = new Tab(history.gateway, 'made-up', { agentId: history.name, messages });
  const earlier = history.refused.length;
  const run = await tab.suggest({ tools: [SUGGEST], forwardedProps: FORCE_SUGGEST }).ended();
  // A suggestion is one call of the model, so nothing makes room for it.
  if (history.refused.slice(earlier).some(({ rule }) => rule === TOO_LONG)) return;
  await run.endsWithoutComparing('success');
  assert.equal(run.ofType('TOOL_CALL_START')[0]?.toolCallName, SUGGEST.name);
  history.assertNonePassedOver();
}

const STEPS = {
  'a blank message': async (history) => {
    const content = choose(history, {
      empty: '',
      'white space': ' \n',
      'no parts': [],
      'an empty part': [{ type: 'text', text: '' }],
    });
    history.expect([], someOutage(history));
    await history.say(content).ended();
  },

  'a paste of 54 KB': async (history) => {
    history.expect([], someOutage(history));
    await history.assertAnswered(history.say(BIG_TEXT));
  },

  'a long exchange': async (history) => {
    const third = BIG_TEXT.slice(0, BIG_TEXT.length / 3);
    history.expect([{ text: third }]);
    await history.say(third).endsWithoutComparing('success');
  },

  'a CSV of 400 kB': (history) => attach(history, [['a big CSV', BIG_CSV]]),

  'an attachment': (history) => attach(history, [history.random.pick(Object.entries(ATTACHMENTS))]),

  'several attachments': (history) => {
    return attach(history, history.random.shuffled(Object.entries(ATTACHMENTS)).slice(0, 3));
  },

  'other tools': (history) => {
    changeTools(history);
    return askPlainly(history);
  },

  "the server's tools": async (history) => {
    expectCalls(history, ...choose(history, {
      'two at once': [[serverCall('lookup'), serverCall('lookup')]],
      'two rounds': [[serverCall('lookup')], [serverCall('lookup')]],
      'a blank result': [[serverCall('blank')]],
      'a result of 54 KB': [[serverCall('report')]],
    }));
    await history.assertAnswered(history.say('Look it up.'));
  },

  'an invented tool': async (history) => {
    const name = history.random.pick(INVENTED_NAMES);
    history.note(name.slice(0, 30));
    expectCalls(history, [serverCall(name)]);
    await history.assertAnswered(history.say('Look it up.'));
  },

  'bad arguments': async (history) => {
    const input = history.random.pick(BAD_ARGUMENTS);
    history.note(JSON.stringify(input));
    expectCalls(history, [serverCall('lookup', input)]);
    await history.assertAnswered(history.say('Look it up.'));
  },

  'a call that the client answers': async (history) => {
    const toolCallId = await reachClientCall(history);
    const content = choose(history, { 'with text': 'Blue', empty: '', 'with no parts': [] });
    await answerClientCall(history, toolCallId, content);
  },

  'a call that the client answers with an image': async (history) => {
    const toolCallId = await reachClientCall(history);
    const [name, make] = history.random.pick(Object.entries(IMAGES));
    history.note(name);
    const image = make(history.mark());
    await answerClientCall(history, toolCallId, [{ type: 'text', text: 'Here.' }, image.part]);
    history.assertSentOrReported(name, image);
  },

  'a call that the client never answers': reachClientCall,

  'an approval': async (history) => {
    const edit = choose(history, { 'as asked': undefined, edited: { orderId: 'O-8' } });
    await resumeWith(history, approve(await reachApproval(history), edit));
  },

  'a denial': async (history) => resumeWith(history, deny(await reachApproval(history))),

  'a stop while an approval is open': async (history) => {
    await reachApproval(history);
    assert.ok(await history.tab.stop());
    history.open(history.gateway);
    await history.tab.connect().ended();
  },

  'a stop': async (history) => {
    const [reply, shown] = choose(history, {
      'before any output': [{}],
      'in mid-text': [{ text: 'Let me ' }, 'TEXT_MESSAGE_CONTENT'],
      'in mid-call': [{ calls: [serverCall('lookup', PARTIAL_ARGUMENTS)] }, 'TOOL_CALL_ARGS'],
    });
    const before = history.random.oneIn(2) ? [{ calls: [serverCall('blank')] }] : [];
    if (before.length > 0) history.note('after a round');
    history.expect([...before, { ...reply, ending: 'held' }], someOutage(history, before.length));
    const run = history.say('Tell me more.');
    const isShown = ({ type, delta }) => type === shown && /Let me $|"O$/.test(delta);
    await run.until('the answer so far', () => {
      return history.accepted.length > before.length && (!shown || run.events.some(isShown));
    });
    assert.ok(await history.tab.stop(run.runId));
    await run.endsWithoutComparing('cancelled');
  },

  'a turn that fails with 503': async (history) => {
    const after = history.random.between(0, 2);
    history.expect([{ calls: [serverCall('lookup')] }], { down: history.chain.length, after });
    await history.say('Are you there?').endsWithoutComparing('error');
  },

  'an answer that is not whole': async (history) => {
    const calls = [serverCall('lookup', PARTIAL_ARGUMENTS)];
    const reply = choose(history, {
      'text cut by length': { text: 'It is ', ending: 'length' },
      'a call cut by length': { text: 'Let me see.', calls, ending: 'length' },
      'cut by length before any text': { ending: 'length' },
      'a connection that breaks in mid-call': { text: 'Let me see.', calls, ending: 'broken' },
      empty: {},
      blank: { text: ' \n' },
    });
    history.expect([reply], someOutage(history));
    await history.say('Tell me all.').ended();
    assert.ok(history.accepted.length > 0, 'No provider took the request.');
  },

  'an edit': async (history) => {
    const said = history.tab.messages.filter(({ role }) => role === 'user');
    // One draw however many there are, so that the later steps depend on the seed alone.
    const place = history.random.between(0, 100) % said.length;
    if (said.length === 0) return askPlainly(history);
    history.note(`of the user's message ${place + 1}`);
    history.expect([], someOutage(history));
    const content = `Edited ${history.mark()}.`;
    const run = history.start((tab, more) => tab.runFrom(said[place].id, { ...more, content }));
    await history.assertAnswered(run);
    return history.assertModelGot(content);
  },

  'a suggestion': suggest,
};

function importConversation(history) {
  const { random } = history;
  const names = random.shuffled(Object.keys(IMPORTS)).slice(0, random.between(2, 7));
  history.note(names.join(', '));
  const messages = names.flatMap((name, index) => IMPORTS[name](`c${index}`));
  history.tab.agent.setMessages(messages.map((each, index) => ({ id: `old-${index}`, ...each })));
  return askPlainly(history);
}

/** The seeds that start with one provider share a shuffled list, so a few take every step. */
function dealStep({ seed, chain }, count) {
  const steps = Object.entries(STEPS);
  const place = Math.floor(seed / PROVIDERS.length) * STEPS_PER_HISTORY + count;
  const random = new Random(`${chain[0].name}/${Math.floor(place / steps.length)}`);
  return random.shuffled(steps)[place % steps.length];
}

/** Plays the seed's steps, with plain messages among them, and ends with one to each provider. */
export async function play(history) {
  const { random } = history;
  const take = async (name, step) => {
    history.steps.push(name);
    await step(history);
    history.assertNoForeignSignature();
  };
  if (random.oneIn(2)) await take('an imported conversation', importConversation);
  for (let count = 0; count < STEPS_PER_HISTORY; count++) {
    await take(...dealStep(history, count));
    if (random.oneIn(3)) await take('a plain message', askPlainly);
  }
  for (const down of random.shuffled([...history.chain.keys()])) {
    await take('a plain message', () => askPlainly(history, { down }));
  }
}
