-- Cuts records from the tail, once their segments are stored.
-- ARGV[2..5]: the token, the last offset sealed before and now, and the size of the records between.
-- ARGV[6..8]: the latest checkpoint's offset and size, and the size of the sealed records after it.

local token, from, through, cut_bytes = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]

local sealed, tail_bytes, kept_after, marks =
  unpack(redis.call('HMGET', meta, 'sealed', 'tailBytes', 'keptAfter', 'marks'))
if thread.lease ~= token or (sealed or '0') ~= from or through > offset_of(thread.position) then
  return reply('fenced')
end
pass_memory_limit()
redis.call('XTRIM', journal, 'MINID', string.format('%d', through + 1))
redis.call('HSET', meta, 'sealed', ARGV[4], 'checkpoint', ARGV[6], 'checkpointBytes', ARGV[7],
  'uncoveredBytes', ARGV[8])
if through == offset_of(thread.position) then
  redis.call('HSET', meta, 'tailBytes', 0)
elseif tail_bytes then
  redis.call('HINCRBY', meta, 'tailBytes', '-' .. cut_bytes)
end
if marks then
  local first_needed = math.min(through, offset_of(kept_after or '0'))
  redis.call('HSET', meta, 'marks', (string.gsub(marks, '%S+ ', function(mark)
    return offset_of(mark) < first_needed and '' or mark
  end)))
end
return reply('kept', describe())
