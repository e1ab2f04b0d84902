-- What only streams do: anyone appends to a plain one, and a dispatch runs the processors of any.
-- ARGV[2..4]: a token, the operation and the log's channel. The rest are the operation's.

local token, channel = ARGV[2], ARGV[4]
local FIRST = 5
local SMALL_GROWTH_BYTES = 1024

-- Each event is four arguments: its idempotency key, its record up to the offset, and the slug and
-- the definition of a processor that it deploys or removes. If some were stored before, the reply's
-- items are the offsets of all.
local function append(first, has_processors, seal_bytes)
  begin_log(token)
  local before, offsets, record_bytes = offset_of(log.position), {}, 0
  local last = before
  for index = first, #ARGV, 4 do
    local key, start, slug, definition = unpack(ARGV, index, index + 3)
    local offset = key ~= '' and redis.call('HGET', event_keys, key)
    if not offset then
      last = last + 1
      offset = string.format('%d', last)
      local record = start .. ',"offset":' .. offset .. '}'
      redis.call('XADD', journal, offset .. '-0', 'record', record)
      record_bytes = record_bytes + #offset + #record + #'r -0 \n'
      if key ~= '' then
        redis.call('HSET', event_keys, key, offset)
      end
      if definition ~= '' then
        redis.call('HSET', deployed, slug, definition)
      elseif slug ~= '' then
        redis.call('HDEL', deployed, slug)
      end
    end
    offsets[#offsets + 1] = offset
  end
  log.position = string.format('%d-0', last)
  log.items = last - before < #offsets and offsets or nil
  if last > before then
    local tail_bytes = measure(record_bytes, record_bytes)
    note_records(channel, has_processors or not tail_bytes or tail_bytes >= seal_bytes)
    -- It waits from its oldest event in Redis, since it may never rest.
    redis.call('ZADD', resting, 'LT', now_ms(), log_id)
    publish(channel, '')
  end
end

local operations, leased = {}, {}

function operations.append(has_processors, seal_bytes)
  append(FIRST + 2, has_processors == '1', tonumber(seal_bytes))
end

function operations.definitions()
  log.items = redis.call('HVALS', deployed)
end

function operations.cursors()
  log.items = redis.call('HGETALL', cursors)
end

-- A stream is due for as long as a processor has work on it.
function operations.expire(retention_ms)
  local changed_us = tonumber(redis.call('ZSCORE', changes, own_path()))
  if changed_us and math.floor(changed_us / 1000) + retention_ms <= now_ms() and
    not redis.call('ZSCORE', due, log_id) and redis.call('EXISTS', deployed) == 0 then
    return delete(channel)
  end
end

function leased.renew(lease_ms)
  pass_memory_limit()
  extend_lease(lease_ms)
end

-- A cursor, whether it has an error, and the events that go with it. A full Redis takes one that
-- hardly grows, as after a failure: a refusal ends the dispatch, and with it the stream's move to
-- the archive.
function leased.save(slug, cursor, has_error)
  local has_events, before = #ARGV > FIRST + 2, redis.call('HGET', cursors, ':' .. slug) or ''
  if not has_events and #cursor <= #before + SMALL_GROWTH_BYTES then
    pass_memory_limit()
  end
  redis.call('HSET', cursors, ':' .. slug, cursor)
  if has_error == '1' then
    redis.call('ZADD', index_key('failing'), 0, slug .. own_path())
  elseif string.find(before, '"error":', 1, true) then
    redis.call('ZREM', index_key('failing'), slug .. own_path())
  end
  if has_events then
    append(FIRST + 3, false, math.huge)
  end
end

-- Only if the holder has seen the last offset.
function leased.release(seen, wait_ms)
  if tonumber(seen) == offset_of(log.position) then
    return end_lease(tonumber(wait_ms) >= 0 and now_ms() + wait_ms)
  end
end

if not operations[ARGV[3]] and log.lease ~= token then
  return reply('fenced')
end
local operation = operations[ARGV[3]] or leased[ARGV[3]]
return operation(ARGV[FIRST], ARGV[FIRST + 1], ARGV[FIRST + 2]) or reply('kept', describe())
