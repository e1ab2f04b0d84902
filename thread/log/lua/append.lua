-- The commits of many threads that are one event and nothing else, which nearly every token is. It
-- runs without the prelude, and answers with the numbers of those that it leaves to commit.lua.
--
-- KEYS: each thread's head, then each one's events, and perhaps the absent key.
-- ARGV: for each thread its head before and after, and the event's id and JSON. Then, for each that
-- has a listener on another node, its number and the three words of the command that tells it.

local count = math.floor(#KEYS / 2)
local heads = redis.call('MGET', unpack(KEYS, 1, count))
local changes, refused = {}, {}
for number = 1, count do
  if heads[number] == ARGV[4 * number - 3] then
    changes[#changes + 1] = KEYS[number]
    changes[#changes + 1] = ARGV[4 * number - 2]
  else
    heads[number] = false
    refused[#refused + 1] = number
  end
end
if #changes == 0 then
  return refused
end

redis.call('MSET', unpack(changes))
-- A key that someone has damaged must not cost the other threads their events.
for number = 1, count do
  if heads[number] and redis.pcall('XADD', KEYS[count + number], ARGV[4 * number - 1], 'event',
    ARGV[4 * number]) ~= ARGV[4 * number - 1] then
    redis.call('SET', KEYS[number], heads[number])
    heads[number] = false
    refused[#refused + 1] = number
  end
end
for index = 4 * count + 1, #ARGV, 4 do
  if heads[tonumber(ARGV[index])] then
    redis.pcall(ARGV[index + 1], ARGV[index + 2], ARGV[index + 3])
  end
end
return refused
