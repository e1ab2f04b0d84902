// What the nodes and Redis hold while no turn runs.
import { readdirSync, readFileSync } from 'node:fs';

// A thread's data is its journal, head and meta, its events until they expire, and a member of
// four sets. Every other key is counted, as are the data of threads that should be gone.
const CENSUS = `
  local counts = {journal = 0, head = 0, meta = 0, listed = 0, other = 0}
  for _, key in ipairs(redis.call('KEYS', '*')) do
    local kind = string.match(key, '^agui:[{%d}:]*(%a+)')
    if kind == 'journal' or kind == 'head' or kind == 'meta' then
      counts[kind] = counts[kind] + 1
    elseif kind == 'threads' or kind == 'paths' or kind == 'changes' then
      counts.listed = counts.listed + redis.call('ZCARD', key)
    elseif kind ~= 'events' or redis.call('PTTL', key) == -1 then
      counts.other = counts.other + 1
    end
  end
  return cjson.encode(counts)`;

function residentKiB({ child }) {
  return Number(readFileSync(`/proc/${child.pid}/status`, 'utf8').match(/^VmRSS:\s+(\d+)/m)[1]);
}

function descriptors({ child }) {
  return readdirSync(`/proc/${child.pid}/fd`).length;
}

async function countChannels(redis) {
  return (await redis.command('PUBSUB', 'CHANNELS')).length;
}

export async function takeSample(nodes, redis, keptThreads) {
  const { listed, other, ...own } = JSON.parse(await redis.command('EVAL', CENSUS, '0'));
  const surplus = [...Object.values(own), listed / 4].map((count) => count - keptThreads);
  return {
    residentKiB: nodes.map(residentKiB),
    descriptors: nodes.map(descriptors),
    channels: [await countChannels(redis)],
    otherKeys: [other],
    strays: [surplus.reduce((sum, count) => sum + Math.abs(count), 0)],
  };
}
