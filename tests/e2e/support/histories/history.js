// One seed's thread, with an agent and providers of its own, and the checks that hold after
// any step.
import assert from 'node:assert/strict';

import { Random } from '../../../chaos/support/random.js';
import { Tab } from '../copilotkit.js';
import { ORDER_SCHEMA } from '../desk.js';
import { GEMINI, STAND_INS } from '../providers/gemini.js';
import { PROVIDERS } from '../providers/index.js';
import { signatureMark, startProvider, TOO_LONG } from '../providers/provider.js';
import { BIG_TEXT, PLAIN_ATTACHMENTS } from './samples.js';

const REFUSALS_SHOWN = 4;
const EVENT_TYPES = /RUN_STARTED,([A-Z_]+,)*/;

const serverTool = (name, more) => {
  return { description: `Server tool ${name}.`, parameters: ORDER_SCHEMA, result: 'Done', ...more };
};

const SERVER_TOOLS = {
  lookup: serverTool('lookup'),
  cancel: serverTool('cancel', { needsApproval: true }),
  report: serverTool('report', { result: BIG_TEXT }),
  blank: serverTool('blank', { result: ' ' }),
};

/** Each provider comes first in turn, and up to two of other vendors follow it. */
function chooseChain(seed, random) {
  const chain = [PROVIDERS[seed % PROVIDERS.length]];
  for (let count = random.between(0, 3); count > 0; count--) {
    const isNew = ({ vendor }) => chain.every((each) => each.vendor !== vendor);
    chain.push(random.pick(PROVIDERS.filter(isNew)));
  }
  return chain;
}

export class History {
  steps = [];
  servers = [];
  /** The client's tools, and those of them that are in CLIENT_TOOLS. */
  tools = [];
  callable = [];
  #marks = 0;

  constructor(seed) {
    this.seed = seed;
    this.name = `seed-${seed}`;
    this.random = new Random(seed);
    this.chain = chooseChain(seed, this.random);
    this.expect([]);
  }

  /** Starts the providers, and resolves with the agent's configuration. */
  async startProviders(t) {
    for (const [place, provider] of this.chain.entries()) {
      const isDown = () => place < this.#downCount();
      const reply = (prompt, exchange) => this.#reply(place, prompt, exchange);
      this.servers.push(await startProvider(t, provider, { isDown, reply }));
    }
    const models = this.servers.map((server) => server.model);
    const withoutSchema = { ping: serverTool('ping', { parameters: undefined }) };
    return {
      instructions: 'Help customers with their orders.',
      model: models.reduceRight((fallback, model) => ({ ...model, fallback })),
      tools: { ...SERVER_TOOLS, ...(this.random.oneIn(3) && withoutSchema) },
    };
  }

  open(gateway) {
    this.gateway = gateway;
    this.tab = new Tab(gateway, this.name, { agentId: this.name });
  }

  /** A word that is nowhere else in this history. */
  mark() {
    return `mark${++this.#marks}x`;
  }

  /** Adds to the description of the present step. */
  note(detail) {
    this.steps.push(`${this.steps.pop()}; ${detail}`);
  }

  /**
   * The model will give these replies, and then `answer`. Once it has given `after` of them, the
   * first `down` providers answer 503. A call names its tool, or gives the `known` part of its
   * description.
   */
  expect(replies, { down = 0, after = 0 } = {}) {
    if (down > 0) this.note(`${down} down${after > 0 ? ` after ${after} of the replies` : ''}`);
    this.script = { replies, down, after };
    this.answer = `Answer ${this.mark()}.`;
    this.accepted = [];
    this.requestCounts = this.servers.map(({ requests }) => requests.length);
    this.runs = [];
  }

  #downCount() {
    return this.accepted.length >= this.script.after ? this.script.down : 0;
  }

  #reply(place, prompt, exchange) {
    // Every turn offers tools, so this is the gateway's own request.
    if (!prompt.mayCall) return { text: 'The user asked about orders.', ending: 'whole' };
    const reply = this.script.replies[this.accepted.length] ?? { text: this.answer };
    this.accepted.push({ place, wanted: this.#downCount(), prompt, exchange });
    const calls = (reply.calls ?? []).map(({ name, known, input }) => {
      const offered = known && prompt.tools.find(({ description }) => description.includes(known));
      return { name: offered?.name ?? name, input };
    });
    return { ending: 'whole', ...reply, calls };
  }

  /** Starts a run with the client's tools, as `act(tab, parameters)` does. */
  start(act) {
    const run = act(this.tab, { tools: this.tools });
    this.runs.push(run);
    return run;
  }

  say(content) {
    return this.start((tab, parameters) => tab.say(content, parameters));
  }

  /** The run succeeds with the model's answer, and no provider that was up was passed over. */
  async assertAnswered(run) {
    await run.endsWithoutComparing('success');
    const shown = this.tab.messages.findLast(({ role }) => role === 'assistant');
    assert.equal(shown?.content, this.answer, 'The client did not get the answer.');
    this.assertNonePassedOver();
  }

  /** The one reason to pass over a provider that is up is that its window was too small. */
  assertNonePassedOver() {
    for (const { place, wanted } of this.accepted) {
      assert.ok(place >= wanted, `${this.chain[place].name} was down, but answered.`);
      for (let passed = wanted; passed < place; passed++) {
        const requests = this.servers[passed].requests.slice(this.requestCounts[passed]);
        const overflowed = requests.some(({ refusal }) => refusal?.rule === TOO_LONG);
        assert.ok(overflowed, `${this.chain[passed].name} was up, but a fallback answered.`);
      }
    }
  }

  assertModelGot(text) {
    assert.ok(this.accepted.at(-1).prompt.text.includes(text), `The model did not get "${text}".`);
  }

  /** The provider that answered has the attachment, or the client was told that it does not. */
  assertSentOrReported(name, { traces }) {
    const { prompt, exchange } = this.accepted.at(-1);
    const isIn = (trace) => prompt.text.includes(trace) || exchange.rawBody.includes(trace);
    if (traces.some(isIn)) return;
    const notices = this.runs.flatMap((run) => run.notices);
    const isReported = notices.some(({ code }) => code === 'attachment_left_out');
    assert.ok(isReported, `Left out without a notice: ${name}.`);
    const hadReason = !(name in PLAIN_ATTACHMENTS) || this.refused.length > 0;
    assert.ok(hadReason, `Left out although nothing was refused: ${name}.`);
  }

  assertNoForeignSignature() {
    for (const { provider, requests } of this.servers) {
      const others = PROVIDERS.filter(({ vendor }) => vendor !== provider.vendor);
      const marks = others.map(({ vendor }) => signatureMark(vendor));
      if (provider !== GEMINI) marks.push(...STAND_INS);
      const found = marks.find((mark) => requests.some(({ rawBody }) => rawBody.includes(mark)));
      assert.equal(found, undefined, `${provider.name} got another's signature: ${found}.`);
    }
  }

  /** The requests that were refused, oldest first. */
  get refused() {
    const all = this.servers.flatMap(({ name, requests }) => {
      return requests.map(({ refusal, receivedAt }) => refusal && { name, receivedAt, ...refusal });
    });
    return all.filter(Boolean).sort((a, b) => a.receivedAt - b.receivedAt);
  }

  explain(error) {
    const refusals = this.refused.slice(-REFUSALS_SHOWN).map(({ name, rule, status, body }) => {
      return `  ${name} refused ${rule}: ${status} ${JSON.stringify(body).slice(0, 400)}`;
    });
    return [
      `HISTORY_SEEDS=${this.seed} (${this.chain.map(({ name }) => name).join(', then ')})`,
      ...this.steps.map((step, index) => `  ${index + 1}. ${step}`),
      ...refusals,
      `  failed: ${error.message.split('\n')[0].replace(EVENT_TYPES, '').slice(0, 600)}`,
    ].join('\n');
  }
}
