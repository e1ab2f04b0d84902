-- Returns the token of this Redis's archive, or nil. If it has none, ARGV[1] becomes that, unless it
-- is empty. KEYS: the token's key, and the absent key.

if ARGV[1] ~= '' then
  redis.call('DEL', KEYS[2]) -- needs no memory, so a full Redis lets the next write through
  redis.call('SET', KEYS[1], ARGV[1], 'NX')
end
return redis.call('GET', KEYS[1])
