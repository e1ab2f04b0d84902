-- The lease holder's one write: appends a batch, publishes it, and keeps or releases the lease.

local token, batch, from, to, settled, lines = ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6], ARGV[7]
local channel, action, lease_ms, wait_ms = ARGV[8], ARGV[9], tonumber(ARGV[10]), tonumber(ARGV[11])
local retention_ms, updated_at, row, is_waiting = ARGV[12], ARGV[13], ARGV[14], ARGV[15] == '1'
local has_processors = ARGV[16] == '1'
local FIRST_FORWARDED = 18
local first_judged_signal = FIRST_FORWARDED + tonumber(ARGV[17])

local EVENTS_BEFORE_TRIM = 10000
local FIELDS = {r = 'record', e = 'event', v = 'verdict'}

local function append()
  redis.call('HSET', meta, 'batch', batch, 'settled', settled)
  redis.call('SET', head, to)
  local last_offset = split(thread.position)
  take_head(to)
  if split(thread.position) > last_offset then
    note_change(paths, changes, journal_path())
    if has_processors then
      redis.call('ZADD', due, 'LT', now_ms(), due_member(journal_path()))
    end
  end
  local start = 1
  while start <= #lines do
    local _, header_end, kind, id = string.find(lines, '^(%a) (%S+) ', start)
    local line_end = string.find(lines, '\n', header_end, true)
    redis.call('XADD', kind == 'r' and journal or events, id, FIELDS[kind],
      string.sub(lines, header_end + 1, line_end - 1))
    start = line_end + 1
  end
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
  redis.call('PEXPIRE', events, retention_ms)
end

if thread.lease ~= token then
  return reply(thread.batch == batch and 'released' or 'fenced')
end
if thread.head ~= from and thread.head ~= to then
  -- Redis has lost the end of the log, so the holder is ahead of it and someone must start afresh.
  extend_lease(0)
  return reply('fenced')
end

-- With no new lines, the place alone tells a reader whether it has missed any.
local news = thread.epoch .. '-' .. thread.position .. '-' .. thread.digest .. '\n'
if thread.head ~= to then
  append()
  news = news .. lines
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
redis.call('HDEL', meta, 'lease', 'leaseNode', 'leaseUntilMs')
redis.call('DEL', signals)
return reply('released')
