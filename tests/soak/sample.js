// What the nodes and Redis hold while no turn runs.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

// Once it is cold, a thread's data is its head and meta, a member of four sets, and a folder of the
// archive. Every other key is counted, as are the data of threads that should be gone or cold.
const CENSUS = `
  local counts = {head = 0, meta = 0, listed = 0, warm = 0, other = 0}
  for _, key in ipairs(redis.call('KEYS', '*')) do
    local kind = string.match(key, '^agui:[{%d}:]*(%a+)')
    if kind == 'head' or kind == 'meta' then
      counts[kind] = counts[kind] + 1
    elseif kind == 'threads' or kind == 'paths' or kind == 'changes' then
      counts.listed = counts.listed + redis.call('ZCARD', key)
    elseif kind == 'journal' or kind == 'events' or kind == 'objects' or kind == 'ids' then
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
  const { head, meta, listed, warm, other } = JSON.parse(await redis.command('EVAL', CENSUS, '0'));
  const counts = [head, meta, listed / 4, countArchived(folder)];
  return {
    residentKiB: nodes.map(residentKiB),
    descriptors: nodes.map(descriptors),
    channels: [await countChannels(redis)],
    otherKeys: [other],
    strays: [counts.reduce((sum, count) => sum + Math.abs(count - keptThreads), warm)],
  };
}
