import { THREAD } from './desk.js';

/** By the hash that docs/stored-format.md gives. */
export function partitionOf(id) {
  const step = (hash, byte) => Math.imul(hash ^ byte, 0x01000193);
  return [0, 8, 16, 24].reduce((sum, shift) => {
    return sum ^ ((Buffer.from(id).reduce(step, 0x811c9dc5) >>> shift) & 0xff);
  }, 0);
}

/** Ids in the partition of THREAD. */
export function neighbours(count) {
  const ids = [];
  for (let number = 0; ids.length < count; number++) {
    if (partitionOf(`near-${number}`) === partitionOf(THREAD)) ids.push(`near-${number}`);
  }
  return ids;
}
