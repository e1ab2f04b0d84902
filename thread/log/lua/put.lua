-- Stores an object, or adds to the index of ids, for the lease holder alone: a plain command could
-- bring a deleted thread's text back. ARGV[2..3]: the token, and which of the two. Then fields and
-- their values.

if thread.lease ~= ARGV[2] then
  return reply('fenced')
end
pass_memory_limit()
for index = 4, #ARGV, 2 do
  local field, value = ARGV[index], ARGV[index + 1]
  if ARGV[3] == 'ids' then
    redis.call('HSET', ids, field, (redis.call('HGET', ids, field) or '') .. value)
  else
    redis.call('HSET', objects, field, value)
  end
end
return reply('kept')
