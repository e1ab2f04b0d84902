-- What the scripts of threads and of streams share.

local function publish(channel, text)
  return redis.call(string.sub(channel, 1, 6) == 'agui:{' and 'SPUBLISH' or 'PUBLISH', channel, text)
end

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- No thread's id starts with this byte, so streams can share the set of deadlines.
local function due_member(path)
  return '\255' .. path
end

-- As keys_changes_channel() names it, from the channel of a thread or a stream.
local function changes_channel(channel)
  local tag = string.match(channel, '^agui:{%d+}:')
  return tag and tag .. 'changes' or 'agui:changes:' .. string.match(channel, '^agui:%a+:(%d+)')
end

-- Readers of a subtree are told the path. Those that miss it find it by its score, as scores only
-- rise. `channel` is the stream's own.
local function note_change(paths, changes, path, channel)
  local time, top = redis.call('TIME'), redis.call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2]
  local score = math.max(time[1] * 1000000 + time[2], (tonumber(top) or 0) + 1)
  if redis.call('ZADD', changes, string.format('%d', score), path) == 1 then
    redis.call('ZADD', paths, 0, path)
  end
  publish(changes_channel(channel), path)
end

