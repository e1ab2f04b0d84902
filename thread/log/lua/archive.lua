-- The two ends of a thread's move to the archive. ARGV[2..3]: the token, and 0 before the first
-- upload, or after the last one the offset through which the archive now has the thread.

local through = ARGV[3]

-- What a thread needs while it is cold. Redis packs a small hash tightly, but only a new one.
local KEPT_FIELDS = {'format', 'epoch', 'owner', 'listing', 'ownersList', 'settled', 'sealed',
  'checkpoint', 'checkpointBytes', 'uncoveredBytes', 'tailBytes', 'lease', 'leaseNode',
  'leaseUntilMs'}

if thread.lease ~= ARGV[2] or (through ~= '0' and through ~= redis.call('HGET', meta, 'sealed')) then
  return reply('fenced')
end
pass_memory_limit()
if through == '0' then
  redis.call('HSET', meta, 'archiving', 1)
  return reply('kept', describe())
end

redis.call('DEL', objects, ids)
redis.call('HDEL', meta, 'archiving')
redis.call('HSET', meta, 'archived', through)
if redis.call('XLEN', journal) == 0 then
  local kept = {'archived', through}
  for index, value in ipairs(redis.call('HMGET', meta, unpack(KEPT_FIELDS))) do
    if value then
      table.insert(kept, KEPT_FIELDS[index])
      table.insert(kept, KEPT_FIELDS[index] == 'listing' and string.match(value, '^%S+') or value)
    end
  end
  redis.call('DEL', meta, journal, events)
  redis.call('HSET', meta, 'keptAfter', thread.position, unpack(kept))
  redis.call('ZREM', resting, thread_id)
end
return reply('kept', describe())
