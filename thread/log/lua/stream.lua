-- Every operation on one stream. ARGV starts with the operation, the path and its channel, and the
-- reply is strings: a status, the last offset, the epoch, and what the operation gives.
--
-- `cursors` holds the lease on the stream's processors, and each one's cursor under `:SLUG`.

local log, meta, cursors, event_keys, deployed, due, paths, changes = unpack(KEYS)
local path, channel = ARGV[2], ARGV[3]
local FIRST = 4

local FORMAT = '2'
local READABLE_FORMATS = {['1'] = true, [FORMAT] = true}
local BYTES_PER_READ = 1048576

local format, epoch, sealed = unpack(redis.call('HMGET', meta, 'format', 'epoch', 'sealed'))
local last = (sealed or 0) + redis.call('XLEN', log)

local function reply(status, items)
  items = items or {}
  table.insert(items, 1, epoch or '')
  table.insert(items, 1, string.format('%d', last))
  table.insert(items, 1, status)
  return items
end

local function record_at(offset)
  local entry = redis.call('XRANGE', log, offset .. '-0', offset .. '-0')[1]
  return entry and entry[2][2]
end

-- Each event is four arguments: its idempotency key, its record up to the offset, and the slug and
-- the definition of a processor that it deploys or removes.
local function append(first, has_processors)
  -- Redis refuses only a script's first write when it is out of memory.
  redis.call('HSET', meta, 'format', FORMAT)
  if last == 0 then
    epoch = table.concat(redis.call('TIME'), '.')
    redis.call('HSET', meta, 'epoch', epoch)
  end
  local records, last_before = {}, last
  for index = first, #ARGV, 4 do
    local key, start, slug, definition = unpack(ARGV, index, index + 3)
    local known = key ~= '' and redis.call('HGET', event_keys, key)
    if not known then
      last = last + 1
      local offset = string.format('%d', last)
      records[#records + 1] = start .. ',"offset":' .. offset .. '}'
      redis.call('XADD', log, offset .. '-0', 'record', records[#records])
      if key ~= '' then
        redis.call('HSET', event_keys, key, offset)
      end
      if definition ~= '' then
        redis.call('HSET', deployed, slug, definition)
      elseif slug ~= '' then
        redis.call('HDEL', deployed, slug)
      end
    else
      records[#records + 1] = record_at(known)
    end
  end
  if last > last_before then
    note_change(paths, changes, path, channel)
    publish(channel, '')
    if has_processors then
      redis.call('ZADD', due, 'LT', now_ms(), due_member(path))
    end
  end
  return records
end

local function extend_lease(lease_ms)
  local until_ms = now_ms() + tonumber(lease_ms)
  redis.call('HSET', cursors, 'leaseUntilMs', until_ms)
  redis.call('ZADD', due, until_ms, due_member(path))
end

local operations, leased = {}, {}

function operations.append(has_processors)
  return reply('ok', append(FIRST + 1, has_processors == '1'))
end

-- A plain stream's records from one offset through another.
function operations.read(from, through)
  local records, bytes = {}, 0
  for _, entry in ipairs(redis.call('XRANGE', log, from, through)) do
    if bytes < BYTES_PER_READ then
      records[#records + 1] = entry[2][2]
      bytes = bytes + #entry[2][2]
    end
  end
  return reply('ok', records)
end

function operations.definitions()
  return reply('ok', redis.call('HVALS', deployed))
end

function operations.cursors()
  return reply('ok', redis.call('HGETALL', cursors))
end

-- None of these writes needs memory. Readers find another epoch, and a holder that it has no lease.
function operations.delete()
  local holder = redis.call('HGET', cursors, 'leaseNode')
  -- UNLINK frees a large stream without holding Redis up, but the gateway's user need not have it.
  if type(redis.pcall('UNLINK', log, meta, cursors, event_keys, deployed)) ~= 'number' then
    redis.call('DEL', log, meta, cursors, event_keys, deployed)
  end
  redis.call('ZREM', due, due_member(path))
  redis.call('ZREM', paths, path)
  redis.call('ZREM', changes, path)
  publish(channel, '')
  if holder then
    publish(holder, due_member(path))
  end
  return reply('ok')
end

-- A stream is due for as long as a processor has work on it.
function operations.expire(retention_ms)
  local changed_us = tonumber(redis.call('ZSCORE', changes, path))
  if not changed_us or math.floor(changed_us / 1000) + retention_ms > now_ms() or
    redis.call('ZSCORE', due, due_member(path)) or redis.call('EXISTS', deployed) == 1 then
    return reply('held')
  end
  return operations.delete()
end

-- Wakes the holder instead, if there is one.
function operations.claim(token, node, lease_ms, takes_over)
  local holder, until_ms = unpack(redis.call('HMGET', cursors, 'leaseNode', 'leaseUntilMs'))
  if holder and not (takes_over == '1' and tonumber(until_ms) <= now_ms()) then
    redis.call('ZADD', due, until_ms, due_member(path))
    publish(holder, due_member(path))
    return reply('held')
  end
  if last == 0 then
    redis.call('ZREM', due, due_member(path))
    return reply('held')
  end
  redis.call('HSET', cursors, 'lease', token, 'leaseNode', node)
  extend_lease(lease_ms)
  return operations.cursors()
end

function leased.renew(lease_ms)
  extend_lease(lease_ms)
  return reply('ok')
end

-- A cursor, and the events that go with it.
function leased.save(slug, cursor)
  redis.call('HSET', cursors, ':' .. slug, cursor)
  if #ARGV > FIRST + 2 then
    append(FIRST + 3, false)
  end
  return reply('ok')
end

-- Only if the holder has seen the last offset.
function leased.release(seen, wait_ms)
  if tonumber(seen) ~= last then
    return reply('ok')
  end
  if tonumber(wait_ms) >= 0 then
    redis.call('ZADD', due, now_ms() + wait_ms, due_member(path))
  else
    redis.call('ZREM', due, due_member(path))
  end
  redis.call('HDEL', cursors, 'lease', 'leaseNode', 'leaseUntilMs')
  return reply('released')
end

if format and not READABLE_FORMATS[format] then
  return reply('newer')
end
if operations[ARGV[1]] then
  return operations[ARGV[1]](unpack(ARGV, FIRST, FIRST + 3))
end
if redis.call('HGET', cursors, 'lease') ~= ARGV[FIRST] then
  return reply('fenced')
end
return leased[ARGV[1]](ARGV[FIRST + 1], ARGV[FIRST + 2])
