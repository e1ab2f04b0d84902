-- One slice of a step of upgrade.c. ARGV: the step, its cursor, which is empty at its start, and
-- whether this is a cluster.
-- The reply is the next cursor, or nil at the step's end. A step with nothing to do writes nothing.
--
-- KEYS has only the absent key. The others are found on the way, which Redis allows within a slot.

local FORMAT = 2
local STREAM_MARK = '\255'
local UNKNOWN_TERM = '?' -- see search.lua
local PARTITION_COUNT = 256
local MEMBERS_PER_SLICE = 100
local SPACING_MS = 10 -- between the threads that are made due

-- Redis refuses only a script's first write when it is full, and never this one. A full Redis must
-- be converted too, since only a node that is ready can delete from it.
local function allow_writes()
  redis.call('DEL', KEYS[1])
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

local is_cluster = ARGV[3] == '1'
local own_partition = tonumber(string.match(KEYS[1], '{(%d+)}'))
local indexes = is_cluster and prefix_of(own_partition) or 'agui:'
local PRUNED_TO = indexes .. 'prunedTo' -- exists while prune_list has work, and is its place in the list

-- cjson refuses half of a surrogate pair, so that gets the three bytes that a node holds it in.
local function unescape_surrogates(json)
  return (string.gsub(json, '\\(.%x?%x?%x?%x?)', function(escape)
    local code = tonumber(string.match(escape, '^u(d[89a-f]%x%x)') or '', 16)
    return code and string.char(0xED, 0x80 + math.floor(code / 64) % 64, 0x80 + code % 64)
  end))
end

-- The thread of a row, or nil if either is damaged. One that is gone has no format.
local function find_thread(text)
  local is_json, row = pcall(cjson.decode, unescape_surrogates(text))
  if is_json and type(row) == 'table' and row[1] then
    row = {id = row[3], owner = row[6]} -- see search/row.h
  end
  if not is_json or type(row) ~= 'table' or type(row.id) ~= 'string' then
    return nil
  end
  local meta = prefix_of(partition_of(row.id)) .. 'meta:' .. encode(row.id)
  local values = redis.pcall('HMGET', meta, 'format', 'epoch', 'listing', 'ownersList')
  return not values.err and {id = row.id, meta = meta, format = values[1], epoch = values[2],
    listing = values[3], old_owners_list = values[4],
    owners_list = type(row.owner) == 'string' and indexes .. 'list:' .. encode(row.owner)}
end

local function unlist(epoch, thread)
  remove_row(epoch, indexes, thread and thread.owners_list or indexes .. 'list')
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

-- Format 1 kept `MEMBER ROW` in up to three lists, and in the thread's `listing`. An old node finds
-- neither that nor its lists after this, and starts them anew.
function copy.threads(prefix, listing)
  local member, epoch, row = string.match(listing, '^(%S+_(%S+)) (.*)')
  local thread = row and find_thread(row)
  local is_waiting = redis.call('ZREM', prefix .. 'waiting', listing) == 1
  if thread then
    redis.call('ZREM', thread.old_owners_list or KEYS[1], listing)
  end
  -- A new node that has held the thread since may have written a later row.
  if not row or (thread and (thread.listing ~= listing or
    (thread.format ~= '1' and redis.call('HGET', indexes .. 'rows', epoch)))) then
    return
  end
  unlist(epoch, thread)
  redis.call('HSET', indexes .. 'rows', epoch, row)
  redis.call('ZADD', indexes .. 'list', 0, member)
  redis.call('ZADD', indexes .. 'terms', 0, UNKNOWN_TERM .. ' ' .. epoch)
  if is_waiting then
    redis.call('ZADD', indexes .. 'inbox', 0, member)
  end
  if thread then
    redis.call('HDEL', thread.meta, 'listing', 'ownersList')
  end
  if thread and thread.owners_list then
    redis.call('ZADD', thread.owners_list, 0, member)
    redis.call('HSET', thread.meta, 'ownersList', thread.owners_list)
  end
  redis.call('SET', PRUNED_TO, '')
end

function copy.paths(prefix, path)
  if stream_exists(prefix, path) then
    add_entry(indexes .. 'pathBlocks', path)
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
  local last = is_cluster and own_partition or PARTITION_COUNT - 1
  for partition = tonumber(cursor) or own_partition, last do
    local prefix = prefix_of(partition)
    for _, kind in ipairs(is_cluster and {'threads', 'paths'} or {'due', 'threads', 'paths', 'changes'}) do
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

-- An old node that deletes a thread after the merge leaves its row behind.
function steps.prune_list()
  local after = redis.call('GET', PRUNED_TO)
  if not after then
    return nil
  end
  allow_writes()
  local page = redis.call('ZRANGEBYLEX', indexes .. 'list', '(' .. after, '+', 'LIMIT', 0,
    MEMBERS_PER_SLICE)
  for _, member in ipairs(page) do
    local epoch = string.match(member, '_(.*)') or ''
    local thread = find_thread(redis.call('HGET', indexes .. 'rows', epoch) or '')
    if thread and thread.epoch ~= epoch and (tonumber(thread.format) or 0) <= FORMAT then
      unlist(epoch, thread)
    end
    if thread and not thread.format then
      remove_entry(indexes .. 'pathBlocks', '/threads/' .. encode(thread.id))
      redis.call('ZREM', indexes .. 'changes', '/threads/' .. encode(thread.id))
    end
  end
  if page[1] then
    redis.call('SET', PRUNED_TO, page[#page])
  else
    redis.call('DEL', PRUNED_TO)
  end
  return ''
end

-- A log of format 1 is one whose records are all in its tail, so its next holder converts it by
-- sealing them. This makes each due, one after another. It goes from the stream that changed last to
-- the one that changed first, so once that has the new format there is nothing to do.
function steps.schedule_logs(cursor)
  local function find_old(path)
    local name = string.match(path, '^/threads/(.+)')
    local id = name and decode(name)
    local meta = prefix_of(partition_of(id or path)) ..
      (name and 'meta:' .. name or 'streamMeta:' .. encode(path))
    return redis.pcall('HGET', meta, 'format') == '1' and (id or STREAM_MARK .. path)
  end

  local oldest = redis.call('ZRANGE', indexes .. 'changes', 0, 0)[1]
  if not (oldest and find_old(oldest)) then
    return nil
  end
  allow_writes()
  local below, count = string.match(cursor, '^(%S+) (%d+)$')
  local page = redis.call('ZRANGE', indexes .. 'changes', below and '(' .. below or '+inf', '-inf',
    'BYSCORE', 'REV', 'LIMIT', 0, MEMBERS_PER_SLICE, 'WITHSCORES')
  local now_ms, spacing_ms = redis.call('TIME')[1] * 1000, SPACING_MS * (is_cluster and PARTITION_COUNT or 1)
  count = tonumber(count) or 0
  for index = 1, #page, 2 do
    local id = find_old(page[index])
    if id then
      redis.call('ZADD', indexes .. 'due', 'LT', now_ms + count * spacing_ms, id)
      count = count + 1
    end
  end
  return page[1] and page[#page] .. ' ' .. count
end

return steps[ARGV[1]](ARGV[2])
