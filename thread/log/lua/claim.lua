-- Claims a log that has work to do, unless another node has dealt with it since.
-- ARGV[6..7]: whether it must be due, and for how long it must have rested with something to archive.

local function has_passed(set, delay_ms)
  local time_ms = tonumber(redis.call('ZSCORE', set, log_id))
  return time_ms and time_ms + delay_ms <= now_ms()
end

local archives = ARGV[7] ~= '0'
if (ARGV[6] == '1' and not has_passed(due, 0)) or (archives and not has_passed(resting, ARGV[7])) then
  return reply('held')
end
pass_memory_limit()
if not log.format then
  redis.call('ZREM', due, log_id)
  redis.call('ZREM', resting, log_id)
  return reply('held')
end
-- Whatever comes of it, the log must not hide the others from the next search.
if archives then
  redis.call('ZADD', resting, now_ms(), log_id)
end
local claimed = claim()
-- An append has made the stream due, and its holder will see to that.
if is_stream and not claimed then
  redis.call('ZADD', due, log.lease_until_ms, log_id)
  publish(log.lease_node, log_id)
  -- Processors hold a busy stream much of the time, so it is tried again after one lease.
  if archives then
    redis.call('ZADD', resting, 'LT', now_ms() - ARGV[7] + ARGV[4], log_id)
  end
end
return claimed or reply('held')
