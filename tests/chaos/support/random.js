import { createHash } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';

/** CHAOS_SEED repeats a run's faults and conversations, though not their exact timing. */
export function chooseSeed(fallback = '1') {
  return process.env.CHAOS_SEED ?? fallback;
}

export class Random {
  #draws = 0;

  constructor(seed) {
    this.seed = seed;
  }

  /** A sequence that does not depend on how much has been drawn from this one. */
  branch(name) {
    return new Random(`${this.seed}/${name}`);
  }

  /** An integer from `low` up to, but not including, `high`. */
  between(low, high) {
    const digest = createHash('sha256').update(`${this.seed}#${this.#draws++}`).digest();
    return low + (digest.readUInt32BE() % (high - low));
  }

  oneIn(count) {
    return this.between(0, count) === 0;
  }

  pick(choices) {
    return choices[this.between(0, choices.length)];
  }

  shuffled(choices) {
    const rest = [...choices];
    return choices.map(() => rest.splice(this.between(0, rest.length), 1)[0]);
  }

  pause(lowMs, highMs) {
    return pause(this.between(lowMs, highMs));
  }
}
