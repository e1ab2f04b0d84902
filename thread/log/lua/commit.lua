-- The lease holder's one write: appends a batch, publishes it, and keeps or releases the lease.

local token, batch, from, to, settled = ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6]
local line_bytes = tonumber(ARGV[7])
local channel, action, lease_ms, wait_ms = ARGV[8], ARGV[9], tonumber(ARGV[10]), tonumber(ARGV[11])
local retention_ms, row, tenant = ARGV[12], ARGV[13], ARGV[14]
local has_processors, has_raw, owner = ARGV[15] == '1', ARGV[16] == '1', ARGV[17]
local opens_drafts = ARGV[18] == '1'
local asked, upstream_id, root_id, hooked = ARGV[19], ARGV[20], ARGV[21], ARGV[22]
local files = ARGV[23]
-- Three lists follow. An entry comes as its kind, id and JSON, since Lua hashes each byte of every
-- string that it makes.
local FIRST_FORWARDED = 26
local first_judged_signal = FIRST_FORWARDED + tonumber(ARGV[FIRST_FORWARDED - 2])
local first_entry = first_judged_signal + tonumber(ARGV[FIRST_FORWARDED - 1])

local EVENTS_BEFORE_TRIM = 10000
local NEWS_BYTES_MAX = 1048576 -- Redis drops a subscriber with a backlog
local RAW_RETENTION_MS = 2000 -- for readers on other nodes that are a little behind
local FIELDS = {r = 'record', e = 'event', v = 'verdict'}

local function describe_place()
  return log.epoch .. '-' .. log.position .. '-' .. log.digest .. '\n'
end

local function describe_news(place)
  local words = {place}
  for index = first_entry, #ARGV do
    words[#words + 1] = ARGV[index]
    words[#words + 1] = (index - first_entry) % 3 == 2 and '\n' or ' '
  end
  return table.concat(words)
end

local function relist()
  local old_row = redis.call('HGET', rows, log.epoch)
  if old_row == row then
    return
  end
  if old_row and string.sub(old_row, 1, 1) ~= '[' then
    unlist(log.epoch)
    old_row = nil
  end
  redis.call('HSET', rows, log.epoch, row)
  local before = places_of(old_row, log.epoch, index_prefix, owners_list)
  local after = places_of(row, log.epoch, index_prefix, owners_list)
  change_places(remove_member, before, after)
  change_places(add_member, after, before)
  if not old_row and owners_list ~= (usual_owners_list() or list) then
    redis.call('HSET', meta, 'ownersList', owners_list)
  end
end

local function note_files()
  for id, offset in string.gmatch(files, '(%S+) (%d+)') do
    if not redis.call('HGET', files_key(), id) then
      redis.call('HSET', files_key(), id, offset)
      redis.call('ZADD', index_key('files'), 0, use_of(id, offset))
    end
  end
end

local function append()
  redis.call('HSET', meta, 'batch', batch, 'settled', settled, 'owner', owner)
  if tenant ~= '' and log.position == '0-0' then
    redis.call('HSET', meta, 'tenant', tenant)
  end
  if has_raw then
    redis.call('HSET', meta, 'raw', 'open')
    log.raw = 'open'
  end
  redis.call('SET', head, to)
  local last_offset = offset_of(log.position)
  take_head(to)
  if offset_of(log.position) > last_offset then
    note_records(channel, has_processors)
  end
  local record_bytes = 0
  for index = first_entry, #ARGV, 3 do
    local kind, id, json = unpack(ARGV, index, index + 2)
    redis.call('XADD', kind == 'r' and journal or events, id, FIELDS[kind], json)
    record_bytes = record_bytes + (kind == 'r' and #'r  \n' + #id + #json or 0)
  end
  measure(line_bytes, record_bytes)
  note_files()
  for index = first_judged_signal, first_entry - 1 do
    redis.call('XDEL', signals, ARGV[index])
  end
end

-- What a deletion needs for the agents' hooks, since it reads no records.
local function note_asked()
  log.asked = asked
  redis.call('HSET', meta, 'asked', asked)
  if upstream_id ~= '' then
    redis.call('HSET', meta, 'upstreamThreadId', upstream_id)
  end
  if root_id ~= '' then
    redis.call('HSET', meta, 'rootId', root_id)
  end
end

-- A thread that is never at rest for long enough to lose its events keeps those of its last spell.
local function expire_events()
  if log.rested_at and log.rested_at ~= log.position and
    redis.call('XLEN', events) + (redis.call('HGET', meta, 'draftCount') or 0) > EVENTS_BEFORE_TRIM and
    redis.call('XTRIM', events, 'MINID', log.rested_at) > 0 then
    redis.call('HSET', meta, 'keptAfter', log.rested_at, 'draftCount', 0)
  end
  redis.call('HSET', meta, 'restedAt', log.position)
  if log.raw then
    redis.call('HSET', meta, 'raw', 'ended')
  end
  redis.call('PEXPIRE', events, log.raw and math.min(retention_ms, RAW_RETENTION_MS) or retention_ms)
end

local function keep(waiting)
  if opens_drafts then
    redis.call('RPUSH', drafts_key(batch), '')
    redis.call('HSET', meta, 'drafts', batch)
  end
  return reply('kept', nil, waiting)
end

if log.lease ~= token then
  return reply(log.batch == batch and 'released' or 'fenced')
end
if log.is_stopping or line_bytes == 0 then
  pass_memory_limit()
end
close_drafts()
if log.head ~= from and log.head ~= to then
  -- Redis has lost the end of the log, so the holder is ahead of it and someone must start afresh.
  extend_lease(0)
  return reply('fenced')
end

-- With no new lines, or too many, the place alone tells a reader that it has missed some.
local news = describe_place()
if log.head ~= to then
  append()
  news = line_bytes > NEWS_BYTES_MAX and describe_place() or describe_news(news)
end
if row ~= '' then
  relist()
end
if #asked > #log.asked then
  note_asked()
end
for index = FIRST_FORWARDED, first_judged_signal - 1, 2 do
  if ARGV[index + 1] == '' then
    redis.call('HDEL', forwarded, ARGV[index])
  else
    redis.call('HSET', forwarded, ARGV[index], ARGV[index + 1])
  end
end
log.listeners = publish(channel, news)
if log.takeovers > 0 then
  redis.call('HDEL', meta, 'takeovers')
end
if action == 'append' then
  return keep()
end

local waiting = list_signals()
if action == 'renew' or #waiting > 0 then
  extend_lease(lease_ms)
  return keep(waiting)
end

if action == 'expire' then
  return has_forks() and end_lease(now_ms()) or delete(channel, hooked)
end
if action == 'rest' then
  expire_events()
end
redis.call('DEL', signals)
local archived = tonumber(redis.call('HGET', meta, 'archived'))
if offset_of(log.position) > (archived or 0) then
  redis.call('ZADD', resting, now_ms(), log_id)
elseif archived then
  -- A field takes a fraction of the memory of a key.
  redis.call('HSET', meta, 'head', log.position .. '-' .. log.digest)
  redis.call('DEL', head)
  if redis.call('EXISTS', events) == 0 then
    redis.call('HDEL', meta, 'keptAfter', 'restedAt', 'draftCount')
  end
end
return end_lease(wait_ms >= 0 and now_ms() + wait_ms)
