-- The lease holder's one write: appends a batch, publishes it, and keeps or releases the lease.

local token, batch, from, to, settled, lines = ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6], ARGV[7]
local channel, action, lease_ms, wait_ms = ARGV[8], ARGV[9], tonumber(ARGV[10]), tonumber(ARGV[11])
local retention_ms, updated_at, row, is_waiting = ARGV[12], ARGV[13], ARGV[14], ARGV[15] == '1'
local has_processors, has_raw, owner = ARGV[16] == '1', ARGV[17] == '1', ARGV[18]
local FIRST_FORWARDED = 20
local first_judged_signal = FIRST_FORWARDED + tonumber(ARGV[19])

local EVENTS_BEFORE_TRIM = 10000
local BYTES_PER_MARK = 524288
local NEWS_BYTES_MAX = 1048576 -- Lua hashes every string, and Redis drops a subscriber with a backlog
local RAW_RETENTION_MS = 2000 -- for readers on other nodes that are a little behind
local FIELDS = {r = 'record', e = 'event', v = 'verdict'}

local function describe_place()
  return thread.epoch .. '-' .. thread.position .. '-' .. thread.digest .. '\n'
end

local function measure(record_bytes)
  local tail_bytes, unmarked_bytes, marks =
    unpack(redis.call('HMGET', meta, 'tailBytes', 'unmarkedBytes', 'marks'))
  unmarked_bytes = (unmarked_bytes or 0) + #lines
  if unmarked_bytes >= BYTES_PER_MARK then
    redis.call('HSET', meta, 'marks', (marks or '') .. thread.position .. ' ')
    unmarked_bytes = 0
  end
  redis.call('HSET', meta, 'unmarkedBytes', unmarked_bytes)
  if tail_bytes and record_bytes > 0 then
    redis.call('HINCRBY', meta, 'tailBytes', record_bytes)
  end
end

local function append()
  redis.call('HSET', meta, 'batch', batch, 'settled', settled, 'owner', owner)
  if has_raw then
    redis.call('HSET', meta, 'raw', 'open')
    thread.raw = 'open'
  end
  redis.call('SET', head, to)
  local last_offset = offset_of(thread.position)
  take_head(to)
  if offset_of(thread.position) > last_offset then
    note_change(paths, changes, journal_path(), channel)
    if has_processors then
      redis.call('ZADD', due, 'LT', now_ms(), due_member(journal_path()))
    end
  end
  local start, record_bytes = 1, 0
  while start <= #lines do
    local _, header_end, kind, id = string.find(lines, '^(%a) (%S+) ', start)
    local line_end = string.find(lines, '\n', header_end, true)
    redis.call('XADD', kind == 'r' and journal or events, id, FIELDS[kind],
      string.sub(lines, header_end + 1, line_end - 1))
    record_bytes = record_bytes + (kind == 'r' and line_end + 1 - start or 0)
    start = line_end + 1
  end
  measure(record_bytes)
  for index = first_judged_signal, #ARGV do
    redis.call('XDEL', signals, ARGV[index])
  end
  if row ~= '' then
    relist(updated_at .. '_' .. thread.epoch .. ' ' .. row, is_waiting)
  end
end

-- A thread that is never at rest for long enough to lose its events keeps those of its last spell.
local function expire_events()
  if thread.rested_at and thread.rested_at ~= thread.position and
    redis.call('XLEN', events) > EVENTS_BEFORE_TRIM and
    redis.call('XTRIM', events, 'MINID', thread.rested_at) > 0 then
    redis.call('HSET', meta, 'keptAfter', thread.rested_at)
  end
  redis.call('HSET', meta, 'restedAt', thread.position)
  if thread.raw then
    redis.call('HSET', meta, 'raw', 'ended')
  end
  redis.call('PEXPIRE', events, thread.raw and math.min(retention_ms, RAW_RETENTION_MS) or retention_ms)
end

if thread.lease ~= token then
  return reply(thread.batch == batch and 'released' or 'fenced')
end
if thread.is_stopping or lines == '' then
  pass_memory_limit()
end
if thread.head ~= from and thread.head ~= to then
  -- Redis has lost the end of the log, so the holder is ahead of it and someone must start afresh.
  extend_lease(0)
  return reply('fenced')
end

-- With no new lines, or too many, the place alone tells a reader that it has missed some.
local news = describe_place()
if thread.head ~= to then
  append()
  news = #lines > NEWS_BYTES_MAX and describe_place() or news .. lines
end
for index = FIRST_FORWARDED, first_judged_signal - 1, 2 do
  if ARGV[index + 1] == '' then
    redis.call('HDEL', forwarded, ARGV[index])
  else
    redis.call('HSET', forwarded, ARGV[index], ARGV[index + 1])
  end
end
thread.listeners = publish(channel, news)
if thread.takeovers > 0 then
  redis.call('HDEL', meta, 'takeovers')
end
if action == 'append' then
  return reply('kept')
end

local waiting = list_signals()
if action == 'renew' or #waiting > 0 then
  extend_lease(lease_ms)
  return reply('kept', nil, waiting)
end

if action == 'expire' then
  return delete(channel)
end
if action == 'rest' then
  expire_events()
end
if wait_ms >= 0 then
  redis.call('ZADD', due, now_ms() + wait_ms, thread_id)
else
  redis.call('ZREM', due, thread_id)
end
redis.call('HDEL', meta, 'lease', 'leaseNode', 'leaseUntilMs', 'stopping')
redis.call('DEL', signals)
if offset_of(thread.position) > (tonumber(redis.call('HGET', meta, 'archived')) or 0) then
  redis.call('ZADD', resting, now_ms(), thread_id)
end
return reply('released')
