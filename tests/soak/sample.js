// What the nodes and Redis hold while no turn runs.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

// Once it is cold, a thread's data is its meta, an entry of three indexes, and a folder of the
// archive. Every other key is counted, as are the data of threads that should be gone or cold.
const CENSUS = `
  local counts = {meta = 0, warm = 0, other = 0}
  local blocks = redis.call('ZRANGE', 'agui:pathBlocks', 0, -1)
  counts.listed = redis.call('ZCARD', 'agui:list') + redis.call('HLEN', 'agui:rows') +
    select(2, string.gsub(table.concat(blocks), '/threads/', ''))
  for _, key in ipairs(redis.call('KEYS', '*')) do
    local kind = string.match(key, '^agui:[{%d}:]*(%a+)')
    if kind == 'meta' then
      counts.meta = counts.meta + 1
    elseif kind == 'head' or kind == 'journal' or kind == 'events' or
      kind == 'objects' or kind == 'ids' then
      counts.warm = counts.warm + 1
    else
      counts.other = counts.other + 1
    end
  end
  return cjson.encode(counts)`;

function countArchived(folder) {
  const groups = readdirSync(folder, { withFileTypes: true }).filter((each) => each.isDirectory());
  const folders = groups.flatMap(({ name }) => {
    return readdirSync(join(folder, name)).map((each) => join(folder, name, each));
  });
  return folders.filter((path) => !existsSync(join(path, 'pairing'))).length;
}

function residentKiB({ child }) {
  return Number(readFileSync(`/proc/${child.pid}/status`, 'utf8').match(/^VmRSS:\s+(\d+)/m)[1]);
}

function descriptors({ child }) {
  return readdirSync(`/proc/${child.pid}/fd`).length;
}

async function countChannels(redis) {
  return (await redis.command('PUBSUB', 'CHANNELS')).length;
}

export async function takeSample(nodes, redis, folder, keptThreads) {
  const { meta, listed, warm, other } = JSON.parse(await redis.command('EVAL', CENSUS, '0'));
  const counts = [meta, listed / 3, countArchived(folder)];
  return {
    residentKiB: nodes.map(residentKiB),
    descriptors: nodes.map(descriptors),
    channels: [await countChannels(redis)],
    otherKeys: [other],
    strays: [counts.reduce((sum, count) => sum + Math.abs(count - keptThreads), warm)],
  };
}
