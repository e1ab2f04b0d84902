-- Adds a node's counts to their hour. See usage/activity.h.
-- ARGV: how long the hour is kept, and then each field with its count.

-- This write needs no memory, so a full Redis takes the rest, which is under a kilobyte an hour.
redis.call('HDEL', KEYS[1], 'none')
for index = 2, #ARGV, 2 do
  redis.call('HINCRBY', KEYS[1], ARGV[index], ARGV[index + 1])
end
return redis.call('PEXPIRE', KEYS[1], ARGV[1])
