-- Stores an object, or adds to the index of ids, for the lease holder alone: a plain command could
-- bring a deleted thread's text back. ARGV[5]: which of the two. Then fields and their values.

if not may_seal() then
  return reply('fenced')
end
pass_memory_limit()
for index = 6, #ARGV, 2 do
  local field, value = ARGV[index], ARGV[index + 1]
  if ARGV[5] == 'ids' then
    redis.call('HSET', ids, field, (redis.call('HGET', ids, field) or '') .. value)
  else
    redis.call('HSET', objects, field, value)
  end
end
redis.call('HSET', meta, 'puts', ARGV[2] .. ' ' .. ARGV[4] + 1)
return reply('kept')
