-- The start of every script for a log, which is a thread's or a plain stream's. Each gives the one
-- reply that store.c reads: {status, head, signals, whether a lease was held, listeners, items}.
-- No script reads records or settled events, since Lua is slow with them and holds everyone up.
--
-- A script that fails is not rolled back, so each checks first and writes last. Redis refuses only
-- a script's first write when it is out of memory, so that write is one that needs memory.

local meta, head, journal, events, signals, cursors, forwarded, objects, ids, event_keys, deployed,
  due, rows, list, paths, changes, resting, owners_list = unpack(KEYS)

local FORMAT = 2
local STREAM_MARK, ARCHIVE_MARK, HOOK_MARK = '\255', '\254', '\253' -- no text has any of them
local BYTES_PER_MARK = 524288
local SHARED_BYTES_MAX = 128 -- that a draft leaves out

-- A thread's processors run apart from its turns, so its journal has a stream's id and lease too.
local log_id = ARGV[1]
local is_stream = string.sub(log_id, 1, 1) == STREAM_MARK
local is_journal = is_stream and string.find(log_id, '^./threads/')
local lease_key = is_stream and cursors or meta

local values = redis.call('HMGET', meta, 'format', 'epoch', 'restedAt', 'batch', 'takeovers', 'raw',
  'stopping', 'head', 'drafts', 'asked', 'lease', 'leaseNode', 'leaseUntilMs')
local log = {
  format = values[1] and (tonumber(values[1]) or math.huge),
  epoch = values[2] or '',
  rested_at = values[3],
  batch = values[4],
  takeovers = tonumber(values[5]) or 0,
  raw = values[6],
  is_stopping = values[7],
  cold_head = values[8],
  drafts = values[9],
  asked = values[10] or '',
}

local function take_head(text)
  local position, digest = string.match(text or '', '^(%d+%-%d+)%-(%x+)')
  log.head, log.position, log.digest = text, position or '0-0', digest or '0'
end

local function reply(status, description, signal_list)
  return {status, description or {}, signal_list or {}, log.lease and 1 or 0, log.listeners or 0,
    log.items or {}}
end

if log.format and log.format > FORMAT then
  return reply('newer')
end
local lease = is_stream and redis.call('HMGET', cursors, 'lease', 'leaseNode', 'leaseUntilMs') or
  {unpack(values, 11)}
log.lease, log.lease_node, log.lease_until_ms = lease[1], lease[2], tonumber(lease[3])
take_head(redis.call('GET', head) or log.cold_head)

-- A plain stream has no head, and a thread that has lost its own must not read as empty. The records
-- say where the log ends, and any events count as expired.
local lacks_head = log.format and not log.head
if lacks_head then
  local sealed = redis.call('HGET', meta, 'sealed') or 0
  log.position = string.format('%d-0', sealed + redis.call('XLEN', journal))
end

local function offset_of(position)
  return tonumber(string.match(position, '^%d+'))
end

local function now_us()
  if not log.now_us then
    local time = redis.call('TIME')
    log.now_us = time[1] * 1000000 + time[2]
  end
  return log.now_us
end

local function now_ms()
  return math.floor(now_us() / 1000)
end

local function publish(channel, text)
  return redis.call(string.sub(channel, 1, 6) == 'agui:{' and 'SPUBLISH' or 'PUBLISH', channel, text)
end

-- This write needs no memory and lets the later ones through. It is for work that a full Redis must
-- still do: what frees memory, and what stops a turn.
local function pass_memory_limit()
  redis.call('HDEL', meta, 'none')
end

-- See head.c.
local function describe()
  local settled, kept_after, owner, archived, sealed, checkpoint, checkpoint_bytes, uncovered_bytes,
    tail_bytes, marks, tenant = unpack(redis.call('HMGET', meta, 'settled', 'keptAfter', 'owner',
    'archived', 'sealed', 'checkpoint', 'checkpointBytes', 'uncoveredBytes', 'tailBytes', 'marks',
    'tenant'))
  if lacks_head or redis.call('EXISTS', events) == 0 then
    kept_after = log.position
  end
  return {log.epoch, log.position, log.digest, settled or '0-0', kept_after or '0-0', owner,
    redis.call('XLEN', signals), tonumber(archived) or 0, tonumber(sealed) or 0,
    tonumber(checkpoint) or 0, tonumber(checkpoint_bytes) or 0, tonumber(uncovered_bytes) or 0,
    tonumber(tail_bytes) or -1, marks or '', tenant}
end

-- Counts new lines, and those of them that are records. Returns the size of the tail, if it is known.
local function measure(line_bytes, record_bytes)
  local tail_bytes, unmarked_bytes, marks =
    unpack(redis.call('HMGET', meta, 'tailBytes', 'unmarkedBytes', 'marks'))
  unmarked_bytes = (unmarked_bytes or 0) + line_bytes
  if unmarked_bytes >= BYTES_PER_MARK then
    redis.call('HSET', meta, 'marks', (marks or '') .. log.position .. ' ')
    unmarked_bytes = 0
  end
  redis.call('HSET', meta, 'unmarkedBytes', unmarked_bytes)
  return tail_bytes and record_bytes > 0 and redis.call('HINCRBY', meta, 'tailBytes', record_bytes)
end

local function drafts_key(batch)
  return string.match(meta, '^agui:{%d+}:') .. 'drafts:' .. batch
end

-- Moves the holder's drafts to the events, and so fences its pushes. See drafts.h.
local function close_drafts()
  if not log.drafts then
    return
  end
  -- With no drafts to move, the first write would be one that a full Redis lets through.
  redis.call('HSET', meta, 'drafts', log.drafts)
  local lines = redis.call('LRANGE', drafts_key(log.drafts), 1, -1)
  local offset, index = string.match(log.position, '(%d+)%-(%d+)')
  -- Those that came after a failover had lost some were never confirmed.
  for count = #lines, 1, -1 do
    local digest, last_index = string.match(lines[count], '^(%x+) (%d+)')
    if tonumber(last_index) == index + count then
      local id, text = offset .. '-' .. last_index, table.concat(lines, '', 1, count)
      redis.call('XADD', events, id, 'drafts', text)
      take_head(id .. '-' .. digest .. '-' .. log.lease)
      redis.call('SET', head, log.head)
      redis.call('HINCRBY', meta, 'draftCount', count)
      measure(#text + count * SHARED_BYTES_MAX, 0)
      break
    end
  end
  redis.call('DEL', drafts_key(log.drafts))
  redis.call('HDEL', meta, 'drafts')
end
