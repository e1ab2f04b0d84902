-- A log's entries in the indexes: of changes, of threads and of files.

local function own_path()
  return is_stream and string.sub(log_id, 2) or '/threads/' .. string.match(journal, ':journal:(.*)')
end

-- As keys_changes_channel() names it, from the log's own channel.
local function changes_channel(channel)
  local tag = string.match(channel, '^agui:{%d+}:')
  return tag and tag .. 'changes' or 'agui:changes:' .. string.match(channel, '^agui:%a+:(%d+)')
end

-- Readers of a subtree are told the path. Those that miss it find it by its score, as scores only
-- rise.
local function note_records(channel, makes_due)
  local top = redis.call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2]
  local path, score = own_path(), math.max(now_us(), (tonumber(top) or 0) + 1)
  if redis.call('ZADD', changes, string.format('%d', score), path) == 1 then
    add_entry(paths, path)
  end
  if makes_due then
    redis.call('ZADD', due, 'LT', now_ms(), STREAM_MARK .. path)
  end
  publish(changes_channel(channel), path)
end

-- The list of threads

-- Not every script needs the other indexes, which are in the same slot as these.
local index_prefix = string.sub(list, 1, -#'list' - 1)

local function index_key(name)
  return index_prefix .. name
end

-- The list that has the thread unless its `ownersList` names another. Format 1 kept no owner here.
local function usual_owners_list()
  local owner = redis.call('HGET', meta, 'owner') or ''
  return owner ~= '' and list .. ':' .. encode(owner)
end

-- Either is `owners_list`, except for a caller that could not read the journal.
local function unlist(epoch)
  local own_list = epoch == log.epoch and (redis.call('HGET', meta, 'ownersList') or usual_owners_list())
  remove_row(epoch, index_prefix, own_list or owners_list)
end

-- Files; see file/file_store.h

local function files_key()
  return (string.gsub(meta, ':meta:', ':files:', 1))
end

local function use_of(id, offset)
  local owner, tenant = unpack(redis.call('HMGET', meta, 'owner', 'tenant'))
  return table.concat({id, tenant or '', owner or '', offset, log_id}, '\254')
end

local function drop_files()
  local offsets = is_stream and {} or redis.call('HGETALL', files_key())
  for index = 1, #offsets, 2 do
    redis.call('ZREM', index_key('files'), use_of(offsets[index], offsets[index + 1]))
  end
  return offsets[1] and redis.call('DEL', files_key())
end

