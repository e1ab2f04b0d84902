// The keys of a Redis as plain JSON, which any version of Redis can be filled from.
import assert from 'node:assert/strict';

/** Text that is JSON is shown as what it holds, if printing that gives the same bytes back. */
function unfold(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === 'object' && JSON.stringify(value) === text ? value : text;
  } catch {
    return text;
  }
}

function fold(value) {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function pairs(list) {
  return list.flatMap((name, index) => (index % 2 === 0 ? [[name, unfold(list[index + 1])]] : []));
}

const flatten = (fields) => Object.entries(fields).flat().map(fold);

/** For each type: the command that reads a key, its contents from the reply, and the way back. */
const TYPES = {
  string: {
    read: ['GET'],
    contents: (text) => text,
    write: (key, text) => [['SET', key, text]],
  },
  hash: {
    read: ['HGETALL'],
    contents: (list) => Object.fromEntries(pairs(list).sort()),
    write: (key, fields) => [['HSET', key, ...flatten(fields)]],
  },
  zset: {
    read: ['ZRANGE', '0', '-1', 'WITHSCORES'],
    contents: (list) => Object.fromEntries(pairs(list)),
    write: (key, scores) => Object.keys(scores).map((name) => ['ZADD', key, scores[name], name]),
  },
  stream: {
    read: ['XRANGE', '-', '+'],
    // Lua prints an empty list as an object.
    contents: (entries) => {
      return Object.values(entries).map(([id, list]) => [id, Object.fromEntries(pairs(list))]);
    },
    write: (key, entries) => entries.map(([id, fields]) => ['XADD', key, id, ...flatten(fields)]),
  },
};

const RUN_ALL = `
  local replies = {}
  for index, command in ipairs(cjson.decode(ARGV[1])) do
    replies[index] = redis.call(unpack(command))
  end
  return cjson.encode(replies)`;

async function runAll(redis, commands) {
  return JSON.parse(await redis.command('EVAL', RUN_ALL, '0', JSON.stringify(commands)));
}

/** Resolves with `{type, expiresInMs?, contents}` by key. */
export async function dumpStore(redis) {
  const dump = {};
  for (const key of (await redis.command('KEYS', '*')).sort()) {
    const [{ ok: type }, expiresInMs] = await runAll(redis, [['TYPE', key], ['PTTL', key]]);
    assert.ok(TYPES[type], `${key} is a ${type}, which a dump cannot hold yet.`);
    const [verb, ...args] = TYPES[type].read;
    const [reply] = await runAll(redis, [[verb, key, ...args]]);
    const expiry = expiresInMs >= 0 && { expiresInMs };
    dump[key] = { type, ...expiry, contents: TYPES[type].contents(reply) };
  }
  return dump;
}

const ARGUMENT_BYTES_MAX = 60_000;

export async function restoreStore(redis, dump) {
  let commands = [];
  for (const [key, { type, expiresInMs, contents }] of Object.entries(dump)) {
    const expiry = expiresInMs === undefined ? [] : [['PEXPIRE', key, String(expiresInMs)]];
    commands.push(['DEL', key], ...TYPES[type].write(key, contents), ...expiry);
    if (JSON.stringify(commands).length < ARGUMENT_BYTES_MAX) continue;
    await runAll(redis, commands);
    commands = [];
  }
  if (commands.length > 0) await runAll(redis, commands);
}

const LINE_DEPTH = 4;

/** One line for each entry of a stream, field of a hash and message. */
export function printDump(value, depth = 0) {
  if (depth === LINE_DEPTH || typeof value !== 'object' || value === null) {
    return JSON.stringify(value);
  }
  const isList = Array.isArray(value);
  const lines = Object.entries(value).map(([name, item]) => {
    const label = isList ? '' : `${JSON.stringify(name)}: `;
    return `\n${'  '.repeat(depth + 1)}${label}${printDump(item, depth + 1)}`;
  });
  const inside = lines.length > 0 ? `${lines.join(',')}\n${'  '.repeat(depth)}` : '';
  return isList ? `[${inside}]` : `{${inside}}`;
}
