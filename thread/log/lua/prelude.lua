-- The start of every script for a thread. Each gives the one reply that store.c reads:
-- {status, epoch, position, lines, signals, number of waiting signals, whether a lease was held,
-- digest, number of listeners, number of records left out before the lines, forwardedProps}.
--
-- A script that fails is not rolled back, so each checks first and writes last. Redis refuses only
-- a script's first write when it is out of memory, so that write is one that needs memory.

local meta, head, journal, events, signals, cursors, forwarded, due, threads, waiting_threads,
  paths, changes, owners_threads = unpack(KEYS)
local thread_id = ARGV[1]

local FORMAT = '1'
local SIGNALS_PER_REPLY = 16
local LEASE_DOUBLINGS_MAX = 6
local EARLY_RECORDS_MAX = 32

local values = redis.call('HMGET', meta, 'format', 'epoch', 'settled', 'keptAfter', 'restedAt',
  'lease', 'leaseNode', 'leaseUntilMs', 'batch', 'takeovers')
local thread = {
  format = values[1],
  epoch = values[2] or '',
  position = '0-0',
  digest = '0',
  settled = values[3] or '0-0',
  kept_after = values[4] or '0-0',
  rested_at = values[5],
  lease = values[6],
  lease_node = values[7],
  lease_until_ms = tonumber(values[8]),
  batch = values[9],
  takeovers = tonumber(values[10]) or 0,
}

local function take_head(text)
  local position, digest = string.match(text or '', '^(%d+%-%d+)%-(%x+)')
  thread.head, thread.position, thread.digest = text, position or '0-0', digest or '0'
end

local function reply(status, lines, signal_list, waiting)
  return {status, thread.epoch, thread.position, lines or '', signal_list or {}, waiting or 0,
    thread.lease and 1 or 0, thread.digest, thread.listeners or 0, thread.omitted or 0,
    thread.forwarded or {}}
end

if thread.format and thread.format ~= FORMAT then
  return reply('newer')
end
take_head(redis.call('GET', head))

local function split(position)
  local offset, index = string.match(position, '^(%d+)-(%d+)$')
  return tonumber(offset), tonumber(index)
end

local function precedes(left, right)
  local left_offset, left_index = split(left)
  local right_offset, right_index = split(right)
  return left_offset < right_offset or (left_offset == right_offset and left_index < right_index)
end

-- The records after one position and the events after another, merged into lines in log order.
local function read_lines(records_after, events_after)
  local records = redis.call('XRANGE', journal, '(' .. records_after, '+')
  local others = redis.call('XRANGE', events, '(' .. events_after, '+')
  local lines, next_record, next_other = {}, 1, 1
  for count = 1, #records + #others do
    local entry, other = records[next_record], others[next_other]
    if entry and (not other or precedes(entry[1], other[1])) then
      next_record = next_record + 1
    else
      entry, next_other = other, next_other + 1
    end
    local id, field, json = entry[1], entry[2][1], entry[2][2]
    lines[count] = string.sub(field, 1, 1) .. ' ' .. id .. ' ' .. json .. '\n'
  end
  return table.concat(lines)
end

local function is_stream(key)
  local kind = redis.call('TYPE', key).ok
  return kind == 'stream' or kind == 'none'
end

-- Lua is slow with many entries and holds everyone up, so the caller reads a long journal's start.
local function read_whole(events_after)
  if not (is_stream(journal) and is_stream(events)) or
    redis.call('XLEN', journal) ~= split(thread.position) then
    return 'damaged\n' -- which is no entry
  end
  local early_count = split(events_after)
  thread.omitted = early_count > EARLY_RECORDS_MAX and early_count or 0
  return read_lines(thread.omitted .. '-0', events_after)
end

local function list_signals()
  local list = {}
  for index, entry in ipairs(redis.call('XRANGE', signals, '-', '+', 'COUNT', SIGNALS_PER_REPLY)) do
    list[index] = {entry[1], entry[2][2], entry[2][4]}
  end
  return list
end

-- `ownersList` is `owners_threads`, except for a caller that could not read the journal.
local function unlist()
  local listing, owners_list = unpack(redis.call('HMGET', meta, 'listing', 'ownersList'))
  for _, list in ipairs(listing and {threads, waiting_threads, owners_list or threads} or {}) do
    redis.call('ZREM', list, listing)
  end
end

local function relist(listing, is_waiting)
  unlist()
  redis.call('HSET', meta, 'listing', listing, 'ownersList', owners_threads)
  redis.call('ZADD', threads, 0, listing)
  redis.call('ZADD', owners_threads, 0, listing)
  if is_waiting then
    redis.call('ZADD', waiting_threads, 0, listing)
  end
end

local function journal_path()
  return '/threads/' .. string.match(journal, ':journal:(.*)')
end

-- Readers find a gap.
local function delete(channel)
  unlist()
  redis.call('ZREM', due, thread_id, due_member(journal_path()))
  redis.call('ZREM', paths, journal_path())
  redis.call('ZREM', changes, journal_path())
  redis.call('DEL', meta, head, journal, events, signals, cursors, forwarded)
  publish(channel, '')
  return reply('deleted')
end

local function extend_lease(lease_ms)
  local until_ms = now_ms() + lease_ms
  redis.call('HSET', meta, 'leaseUntilMs', until_ms)
  redis.call('ZADD', due, until_ms, thread_id)
end

-- Signals and claims share ARGV[2..5]: the token, the node's channel, the lease's length, and
-- whether the node may take a lease that has run out.
local function claim()
  local token, node, lease_ms, takes_over = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5] == '1'
  if thread.lease and not (takes_over and thread.lease_until_ms <= now_ms()) then
    return nil
  end
  if thread.epoch == '' then
    thread.epoch = token
  end
  redis.call('HSET', meta, 'format', FORMAT, 'epoch', thread.epoch, 'lease', token,
    'leaseNode', node)
  redis.call('SET', head, thread.position .. '-' .. thread.digest .. '-' .. token)
  -- A thread that takes longer than a lease to load would otherwise pass from node to node for ever.
  extend_lease(lease_ms * 2 ^ math.min(thread.takeovers, LEASE_DOUBLINGS_MAX))
  if thread.lease then
    redis.call('HINCRBY', meta, 'takeovers', 1)
  end
  if redis.call('EXISTS', events) == 1 then
    redis.call('PERSIST', events)
  else
    redis.call('HSET', meta, 'keptAfter', thread.position)
  end
  thread.forwarded = redis.call('HGETALL', forwarded)
  return reply('claimed', read_whole(thread.settled), list_signals())
end

