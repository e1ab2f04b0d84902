-- One slice of a step of upgrade.c. ARGV: the step, its cursor, which is empty at its start, and
-- whether this is a cluster.
-- The reply is the next cursor, or nil at the step's end. A step with nothing to do writes nothing.
--
-- KEYS has only the absent key. The others are found on the way, which Redis allows within a slot.

local FORMAT = 2
local PARTITION_COUNT = 256
local MEMBERS_PER_SLICE = 100
local SPACING_MS = 10 -- between the threads that are made due
local PRUNED_TO = 'agui:prunedTo' -- exists while prune_list has work, and is its place in the list

-- Redis refuses only a script's first write when it is full, and never this one. A full Redis must
-- be converted too, since only a node that is ready can delete from it.
local function allow_writes()
  redis.call('DEL', KEYS[1])
end

local function encode(id)
  return (string.gsub(id, '[^0-9A-Za-z._:@-]', function(byte)
    return string.format('%%%02X', string.byte(byte))
  end))
end

local function decode(name)
  return (string.gsub(name, '%%(%x%x)', function(digits)
    local byte = tonumber(digits, 16)
    return byte == 0 and '\192\128' or string.char(byte) -- as a node holds a zero byte
  end))
end

-- As partition_of(). The prime is 2^24 + 403, in two terms so that the product stays exact.
local function partition_of(id)
  id = string.gsub(id, '%z', '\192\128') -- as a node holds a zero byte
  local hash = bit.tobit(0x811c9dc5)
  for index = 1, #id do
    hash = bit.bxor(hash, string.byte(id, index))
    hash = bit.tobit(bit.lshift(hash, 24) + hash * 403)
  end
  hash = bit.bxor(hash, bit.rshift(hash, 16))
  return bit.band(bit.bxor(hash, bit.rshift(hash, 8)), 255)
end

local function prefix_of(partition)
  return 'agui:{' .. partition .. '}:'
end

-- The thread of a member of the list, or nil if either is damaged. One that is gone has no format.
local function find_thread(listing)
  local is_json, row = pcall(cjson.decode, string.match(listing, ' (.*)'))
  if not is_json or type(row) ~= 'table' or type(row.id) ~= 'string' then
    return nil
  end
  local meta = prefix_of(partition_of(row.id)) .. 'meta:' .. encode(row.id)
  local values = redis.pcall('HMGET', meta, 'format', 'listing', 'ownersList')
  return not values.err and
    {id = row.id, meta = meta, format = values[1], listing = values[2], owners_list = values[3]}
end

local function stream_exists(prefix, path)
  local thread_id = string.match(path, '^/threads/(.+)')
  local meta = thread_id and 'meta:' .. thread_id or 'streamMeta:' .. encode(path)
  return redis.call('EXISTS', prefix .. meta) == 1
end

-- Each of these copies one member of a partition's set, unless a new node has outdated it.
local copy = {}

-- A deadline that comes too early does no harm.
function copy.due(_, member, score)
  redis.call('ZADD', 'agui:due', 'LT', score, member)
end

function copy.waiting(_, listing)
  local thread = find_thread(listing)
  if not thread or thread.listing == listing then
    redis.call('ZADD', 'agui:waiting', 0, listing)
  end
end

-- Only its thread leads to an owner's list.
function copy.threads(_, listing)
  local thread = find_thread(listing)
  if thread and thread.listing ~= listing then
    return
  end
  redis.call('ZADD', 'agui:threads', 0, listing)
  local name = thread and string.match(thread.owners_list or '', '^agui:{%d+}:(.*)')
  if name then
    redis.call('ZADD', 'agui:' .. name, 0, listing)
    redis.call('ZREM', thread.owners_list, listing)
    redis.call('HSET', thread.meta, 'ownersList', 'agui:' .. name)
  end
  redis.call('SET', PRUNED_TO, '')
end

function copy.paths(prefix, path)
  if stream_exists(prefix, path) then
    redis.call('ZADD', 'agui:paths', 0, path)
  end
end

-- Readers page by score, so no two may share one.
function copy.changes(prefix, path, score)
  while redis.call('ZRANGEBYSCORE', 'agui:changes', score, score)[1] do
    score = string.format('%d', score + 1)
  end
  if stream_exists(prefix, path) then
    redis.call('ZADD', 'agui:changes', 'GT', score, path)
  end
end

local steps = {}

-- Format 1 had a part of each index in every partition, outside a cluster too.
function steps.merge_indexes(cursor)
  local room = MEMBERS_PER_SLICE
  for partition = tonumber(cursor) or 0, PARTITION_COUNT - 1 do
    local prefix = prefix_of(partition)
    for _, kind in ipairs({'due', 'waiting', 'threads', 'paths', 'changes'}) do
      local page = redis.call('ZRANGE', prefix .. kind, 0, room - 1, 'WITHSCORES')
      if page[1] then
        allow_writes()
      end
      for index = 1, #page, 2 do
        copy[kind](prefix, page[index], page[index + 1])
        redis.call('ZREM', prefix .. kind, page[index])
      end
      room = room - #page / 2
      if room == 0 then
        return tostring(partition)
      end
    end
  end
end

-- An old node that changes or deletes a thread after the merge leaves its earlier row behind.
function steps.prune_list()
  local after = redis.call('GET', PRUNED_TO)
  if not after then
    return nil
  end
  allow_writes()
  local page = redis.call('ZRANGEBYLEX', 'agui:threads', '(' .. after, '+', 'LIMIT', 0,
    MEMBERS_PER_SLICE)
  for _, listing in ipairs(page) do
    local thread = find_thread(listing)
    if thread and (tonumber(thread.format) or 0) <= FORMAT and thread.listing ~= listing and
      thread.listing ~= string.match(listing, '^%S+') then
      redis.call('ZREM', 'agui:threads', listing)
      redis.call('ZREM', 'agui:waiting', listing)
    end
    if thread and not thread.format then
      redis.call('ZREM', 'agui:paths', '/threads/' .. encode(thread.id))
      redis.call('ZREM', 'agui:changes', '/threads/' .. encode(thread.id))
    end
  end
  if page[1] then
    redis.call('SET', PRUNED_TO, page[#page])
  else
    redis.call('DEL', PRUNED_TO)
  end
  return ''
end

-- A thread of format 1 is one whose records are all in its tail, so its next holder converts it by
-- sealing them. This makes each due, one after another. It goes from the stream that changed last to
-- the one that changed first, so once that has the new format there is nothing to do.
function steps.schedule_threads(cursor)
  local is_cluster = ARGV[3] == '1'
  local prefix = is_cluster and string.match(KEYS[1], '^agui:{%d+}:') or 'agui:'
  local function find_old(path)
    local name = string.match(path, '^/threads/(.+)')
    local id = name and decode(name)
    local meta = prefix_of(partition_of(id or path)) ..
      (name and 'meta:' .. name or 'streamMeta:' .. encode(path))
    return redis.pcall('HGET', meta, 'format') == '1' and meta, id
  end

  local oldest = redis.call('ZRANGE', prefix .. 'changes', 0, 0)[1]
  if not (oldest and find_old(oldest)) then
    return nil
  end
  allow_writes()
  local below, count = string.match(cursor, '^(%S+) (%d+)$')
  local page = redis.call('ZRANGE', prefix .. 'changes', below and '(' .. below or '+inf', '-inf',
    'BYSCORE', 'REV', 'LIMIT', 0, MEMBERS_PER_SLICE, 'WITHSCORES')
  local now_ms, spacing_ms = redis.call('TIME')[1] * 1000, SPACING_MS * (is_cluster and PARTITION_COUNT or 1)
  count = tonumber(count) or 0
  for index = 1, #page, 2 do
    local meta, id = find_old(page[index])
    if meta and id then
      redis.call('ZADD', prefix .. 'due', 'LT', now_ms + count * spacing_ms, id)
      count = count + 1
    elseif meta then
      redis.call('HSET', meta, 'format', FORMAT)
    end
  end
  return page[1] and page[#page] .. ' ' .. count
end

return steps[ARGV[1]](ARGV[2])
