-- Claims a thread that a sweep found due, unless another node has dealt with it since.

local due_ms = tonumber(redis.call('ZSCORE', due, thread_id))
if not due_ms or due_ms > now_ms() then
  return reply('held')
end
if not thread.format then
  redis.call('ZREM', due, thread_id)
  return reply('held')
end
return claim() or reply('held')
