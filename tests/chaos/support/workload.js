// Users who talk to a fleet, thread after thread, until they are told to finish.
import { eventually } from '../../e2e/support/wait.js';
import { startAgent } from './agent.js';
import { Conversation } from './conversation.js';
import { startFleet } from './fleet.js';
import { Random } from './random.js';
import { TURNS } from './turns.js';

class Workload {
  conversations = [];
  /** The times, as `{fromMs, toMs}`, whose writes a failover may have taken back. */
  unreplicatedSpells = [];
  #users = [];
  #turnCount = 0;
  #isFinishing = false;

  constructor(t, store, agent, fleet, random, paceMs) {
    Object.assign(this, { scope: t, store, agent, fleet, random, paceMs });
  }

  /** `first` is a conversation to go on with, before any new one. */
  addUser(first) {
    this.#users.push(this.#talk(`user${this.#users.length}`, first));
  }

  addConversation(threadId) {
    const random = this.random.branch(threadId);
    this.conversations.push(new Conversation(threadId, this.fleet, random, this.paceMs));
    return this.conversations.at(-1);
  }

  async #talk(name, first) {
    for (let count = 1; !this.#isFinishing; count++) {
      const conversation = (count === 1 && first) || this.addConversation(`${name}-${count}`);
      const { random } = conversation;
      try {
        for (const kind of random.shuffled(Object.keys(TURNS))) {
          await conversation.takeTurn(kind);
          this.#turnCount++;
          await random.pause(0, 4 * this.paceMs);
          if (this.#isFinishing) return;
        }
      } catch (error) {
        conversation.failure = error;
      }
    }
  }

  untilMoreTurns(count) {
    const total = this.#turnCount + count;
    return eventually(`${count} more turns`, () => this.#turnCount >= total);
  }

  /** Lets every turn end. */
  async finish() {
    this.#isFinishing = true;
    await Promise.all(this.#users);
  }
}

/**
 * `store` has a `url` and `primaries()`. `paceMs` scales every pause of the model, the tools and
 * the users, and so sets the load. `past` is a dump of conversion.js whose keys the store has;
 * users go on with every other one of its threads.
 */
export async function startWorkload(t, store, { seed, userCount, paceMs, config, past }) {
  t.onFailure(() => `CHAOS_SEED=${seed}`);
  const random = new Random(seed);
  const agent = await startAgent(t, random.branch('agent'), paceMs);
  const fleet = await startFleet(t, agent, { redis: store.url, ...config });
  const workload = new Workload(t, store, agent, fleet, random, paceMs);
  if (past) Object.assign(agent, structuredClone(past.agent));
  const inherited = (past?.conversations ?? []).map((description) => {
    return workload.addConversation(description.threadId).inherit(description);
  });
  for (let count = 0; count < userCount; count++) workload.addUser(inherited[2 * count]);
  t.defer(() => {
    fleet.isClosing = true;
    workload.finish();
  });
  return workload;
}
