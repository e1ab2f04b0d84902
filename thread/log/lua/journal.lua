-- Reads a page of a thread's records. ARGV[2..3]: the first offset, and how many at most.

local records = {}
for index, entry in ipairs(redis.call('XRANGE', journal, ARGV[2], '+', 'COUNT', ARGV[3])) do
  records[index] = 'r ' .. entry[1] .. ' ' .. entry[2][2] .. '\n'
end
return reply('continued', table.concat(records))
