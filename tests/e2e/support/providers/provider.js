// A server that refuses what its provider refuses. A provider is described by:
//
//   name, vendor   Those of one vendor accept each other's signatures
//   model          The keys of the gateway's `model`, with `url` as a path
//   path           Where requests are posted
//   wire           `read` makes a prompt of a body, `write` yields the events of a reply, and
//                  `valid` is a request that no rule may refuse
//   unavailable    Its body for a 503
//   rules          By name, in the order in which they are tried. `check` gives a refusal or
//                  nothing, and `example` has the members that make `valid` break that rule
//
// A prompt has at least `body`, `text`, `tools`, `forced` and `mayCall`. A reply is
// `{text?, calls?, ending}`, where a call is `{name, input}` with its arguments as text, and the
// ending is `whole`, `length`, `held` (left open) or `broken` (the connection closes).
import { createHash, randomUUID } from 'node:crypto';

import { MockServer } from '../mock-server.js';

const DEFAULT_WINDOW = 40_000;
export const TOO_LONG = 'a prompt beyond the context window';

const CHARACTERS_PER_TOKEN = 4;

/** The first truthy value that `check` gives for an item. */
export function first(items, check) {
  for (const [index, item] of [...items].entries()) {
    const found = check(item, index);
    if (found) return found;
  }
  return undefined;
}

export function unknownMember(object, known) {
  return Object.keys(object).find((name) => !known.includes(name));
}

export function repeated(values) {
  return values.find((value, index) => values.indexOf(value) < index);
}

export const words = (text) => text.trim().split(/\s+/);

export const hex = (length) => randomUUID().replaceAll('-', '').slice(0, length);

/** What every signature of this vendor starts with. */
export const signatureMark = (vendor) => `SignedBy${vendor}`;

export function sign(vendor, subject) {
  return signatureMark(vendor) + createHash('sha256').update(subject).digest('hex').slice(0, 16);
}

export function event(data, name) {
  return `${name ? `event: ${name}\n` : ''}data: ${JSON.stringify(data)}\n\n`;
}

export const isCutOff = ({ ending }) => ending === 'held' || ending === 'broken';

/** Text and tools fill the window, which is in characters. `refuse` gets both as tokens. */
export function windowRule(example, refuse) {
  const tokens = (characters) => Math.ceil(characters / CHARACTERS_PER_TOKEN);
  const declared = ({ name, description, schema }) => name + description + JSON.stringify(schema);
  const check = ({ text, tools }, { window }) => {
    const size = text.length + tools.map(declared).join('').length;
    return size > window && refuse(tokens(size), tokens(window));
  };
  return { [TOO_LONG]: { example: example('x'.repeat(DEFAULT_WINDOW + 1)), check } };
}

/** Gives `{rule, status, body}`, with `events` for an error that is streamed, or nothing. */
function judge(provider, prompt, window) {
  return first(Object.entries(provider.rules), ([rule, { check }]) => {
    const refusal = check(prompt, { window, provider });
    return refusal && { rule, ...refusal };
  });
}

class StrictServer extends MockServer {
  constructor(provider, { window = DEFAULT_WINDOW, isDown = () => false, reply }) {
    super(provider.name);
    Object.assign(this, { provider, window, isDown, reply });
  }

  /** The gateway's `model` for this server. */
  get model() {
    return { ...this.provider.model, url: this.url + this.provider.model.url };
  }

  receive(exchange) {
    super.receive(exchange);
    if (exchange.url !== this.provider.path) return exchange.respond(404, {});
    exchange.taken = true;
    if (this.isDown()) {
      return exchange.respond(503, this.provider.unavailable, { 'retry-after-ms': '1' });
    }
    const prompt = this.provider.wire.read(exchange.body);
    const refusal = judge(this.provider, prompt, this.window);
    exchange.refusal = refusal;
    if (refusal && !refusal.events) return exchange.respond(refusal.status, refusal.body);

    const reply = refusal ? { ending: 'whole' } : this.reply(prompt, exchange);
    const events = refusal?.events ?? this.provider.wire.write(reply, prompt, this.provider);
    exchange.response.writeHead(200, { 'content-type': 'text/event-stream' });
    exchange.response.write([...events].join(''));
    if (reply.ending === 'broken') exchange.hangUp();
    else if (reply.ending !== 'held') exchange.response.end();
    return undefined;
  }
}

/**
 * `reply(prompt, exchange)` is asked about each request that the provider accepts. Optional are
 * `window`, and `isDown()` to answer 503. A refused request is kept with its `refusal`.
 */
export function startProvider(t, provider, options) {
  return new StrictServer(provider, options).start(t);
}
