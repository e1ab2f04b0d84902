-- Claims a thread that a search has found, unless another node has dealt with it since.
-- ARGV[6..7]: whether it must be due, and for how long it must have rested with something to archive.

local function has_passed(set, delay_ms)
  local time_ms = tonumber(redis.call('ZSCORE', set, thread_id))
  return time_ms and time_ms + delay_ms <= now_ms()
end

local archives = ARGV[7] ~= '0'
if (ARGV[6] == '1' and not has_passed(due, 0)) or (archives and not has_passed(resting, ARGV[7])) then
  return reply('held')
end
pass_memory_limit()
if not thread.format then
  redis.call('ZREM', due, thread_id)
  redis.call('ZREM', resting, thread_id)
  return reply('held')
end
-- Whatever comes of it, the thread must not hide the others from the next search.
if archives then
  redis.call('ZADD', resting, now_ms(), thread_id)
end
return claim() or reply('held')
