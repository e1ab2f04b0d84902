-- The start of every script for a thread. Each gives the one reply that store.c reads:
-- {status, head, signals, whether a lease was held, number of listeners, forwardedProps}.
-- No script reads records or events, since Lua is slow with them and holds everyone up.
--
-- A script that fails is not rolled back, so each checks first and writes last. Redis refuses only
-- a script's first write when it is out of memory, so that write is one that needs memory.

local meta, head, journal, events, signals, cursors, forwarded, objects, ids, due, threads,
  waiting_threads, paths, changes, resting, owners_threads = unpack(KEYS)
local thread_id = ARGV[1]

local FORMAT = 2
local SIGNALS_PER_REPLY = 16
local LEASE_DOUBLINGS_MAX = 6
local UPLOAD_MS_MAX = 600000

local values = redis.call('HMGET', meta, 'format', 'epoch', 'restedAt', 'lease', 'leaseNode',
  'leaseUntilMs', 'batch', 'takeovers', 'raw', 'stopping')
local thread = {
  format = values[1] and (tonumber(values[1]) or math.huge),
  epoch = values[2] or '',
  position = '0-0',
  digest = '0',
  rested_at = values[3],
  lease = values[4],
  lease_node = values[5],
  lease_until_ms = tonumber(values[6]),
  batch = values[7],
  takeovers = tonumber(values[8]) or 0,
  raw = values[9],
  is_stopping = values[10],
}

local function take_head(text)
  local position, digest = string.match(text or '', '^(%d+%-%d+)%-(%x+)')
  thread.head, thread.position, thread.digest = text, position or '0-0', digest or '0'
end

local function reply(status, description, signal_list)
  return {status, description or {}, signal_list or {}, thread.lease and 1 or 0,
    thread.listeners or 0, thread.forwarded or {}}
end

if thread.format and thread.format > FORMAT then
  return reply('newer')
end
take_head(redis.call('GET', head))

-- Without that key the thread would read as empty, and be anyone's to take. Its records say where
-- it ends, and its events count as expired.
local has_lost_head = thread.format and not thread.head
if has_lost_head then
  local sealed = redis.call('HGET', meta, 'sealed') or 0
  thread.position = string.format('%d-0', sealed + redis.call('XLEN', journal))
end

local function offset_of(position)
  return tonumber(string.match(position, '^%d+'))
end

-- This write needs no memory and lets the later ones through. It is for work that a full Redis must
-- still do: what frees memory, and what stops a turn.
local function pass_memory_limit()
  redis.call('HDEL', meta, 'none')
end

-- See head.c.
local function describe()
  local settled, kept_after, owner, archived, sealed, checkpoint, checkpoint_bytes, uncovered_bytes,
    tail_bytes, marks = unpack(redis.call('HMGET', meta, 'settled', 'keptAfter', 'owner', 'archived',
    'sealed', 'checkpoint', 'checkpointBytes', 'uncoveredBytes', 'tailBytes', 'marks'))
  if has_lost_head or redis.call('EXISTS', events) == 0 then
    kept_after = thread.position
  end
  return {thread.epoch, thread.position, thread.digest, settled or '0-0', kept_after or '0-0', owner,
    redis.call('XLEN', signals), tonumber(archived) or 0, tonumber(sealed) or 0,
    tonumber(checkpoint) or 0, tonumber(checkpoint_bytes) or 0, tonumber(uncovered_bytes) or 0,
    tonumber(tail_bytes) or -1, marks or ''}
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
  local start = listing and string.match(listing, '^%S+')
  local member = start and redis.call('ZRANGEBYLEX', threads, '[' .. start, '(' .. start .. '!')[1]
  for _, list in ipairs(member and {threads, waiting_threads, owners_list or threads} or {}) do
    redis.call('ZREM', list, member)
  end
end

local function relist(listing, is_waiting)
  unlist()
  redis.call('HSET', meta, 'listing', string.match(listing, '^%S+'), 'ownersList', owners_threads)
  redis.call('ZADD', threads, 0, listing)
  redis.call('ZADD', owners_threads, 0, listing)
  if is_waiting then
    redis.call('ZADD', waiting_threads, 0, listing)
  end
end

local function journal_path()
  return '/threads/' .. string.match(journal, ':journal:(.*)')
end

-- No thread's id starts with this byte. An upload that is under way may end after the first removal.
local function discard_archive()
  local archived, archiving = unpack(redis.call('HMGET', meta, 'archived', 'archiving'))
  local member = '\254' .. string.match(meta, '{(%d+)}') .. ' ' .. thread.epoch
  if archived or archiving then
    redis.call('ZADD', due, now_ms(), member)
  end
  if archiving then
    redis.call('ZADD', due, now_ms() + UPLOAD_MS_MAX, member .. ' again')
  end
end

-- Readers find a gap.
local function delete(channel)
  pass_memory_limit()
  unlist()
  discard_archive()
  redis.call('ZREM', resting, thread_id)
  redis.call('ZREM', due, thread_id, due_member(journal_path()))
  redis.call('ZREM', paths, journal_path())
  redis.call('ZREM', changes, journal_path())
  redis.call('DEL', meta, head, journal, events, signals, cursors, forwarded, objects, ids)
  publish(channel, '')
  return reply('deleted')
end

-- The scripts that seal share ARGV[2..4]: the token, the last offset sealed before, and how many
-- calls have stored parts of this seal. A failover between two calls may have lost the earlier one.
local function may_seal()
  local sealed, puts = unpack(redis.call('HMGET', meta, 'sealed', 'puts'))
  return thread.lease == ARGV[2] and (sealed or '0') == ARGV[3] and
    (ARGV[4] == '0' or puts == ARGV[2] .. ' ' .. ARGV[4])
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
    redis.call('HSET', meta, 'tailBytes', 0)
  end
  redis.call('HSET', meta, 'format', FORMAT, 'epoch', thread.epoch, 'lease', token,
    'leaseNode', node)
  redis.call('SET', head, thread.position .. '-' .. thread.digest .. '-' .. token)
  -- A thread that takes longer than a lease to load would otherwise pass from node to node for ever.
  extend_lease(lease_ms * 2 ^ math.min(thread.takeovers, LEASE_DOUBLINGS_MAX))
  if thread.lease then
    redis.call('HINCRBY', meta, 'takeovers', 1)
  end
  if has_lost_head or thread.raw == 'ended' then
    redis.call('DEL', events)
    redis.call('HDEL', meta, 'raw')
  end
  if redis.call('EXISTS', events) == 1 then
    redis.call('PERSIST', events)
  else
    redis.call('HSET', meta, 'keptAfter', thread.position)
  end
  thread.forwarded = redis.call('HGETALL', forwarded)
  return reply('claimed', describe(), list_signals())
end

