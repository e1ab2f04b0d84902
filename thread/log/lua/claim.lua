-- Claims a thread that a sweep found due, unless another node has dealt with it since.
-- ARGV[6]: whether it must be due, which one that is past its retention need not be.

local due_ms = tonumber(redis.call('ZSCORE', due, thread_id))
if ARGV[6] == '1' and (not due_ms or due_ms > now_ms()) then
  return reply('held')
end
if not thread.format then
  redis.call('ZREM', due, thread_id)
  return reply('held')
end
-- This write needs no memory and lets the others through, so retention can empty a full Redis.
if not thread.lease then
  redis.call('HDEL', meta, 'takeovers')
end
return claim() or reply('held')
