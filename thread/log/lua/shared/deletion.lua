-- Removing a log, and noting the work that must follow that.

local UPLOAD_MS_MAX = 600000

-- A thread is not deleted while this has any. See forks.h.
local function forks_key()
  return (string.gsub(meta, ':meta:', ':forks:', 1))
end

local function has_forks()
  return not is_stream and log.epoch ~= '' and redis.call('EXISTS', forks_key()) == 1
end

-- A call of a hook stays the same remnant through its failures. See user_data/remnants.h.
local function remnant_of(member)
  return (string.gsub(member, '^' .. HOOK_MARK .. '%d+', HOOK_MARK))
end

-- Leaves work in `due` that must outlive the thread.
local function owe(due_ms, member)
  redis.call('ZADD', due, due_ms, member)
  local owner, tenant = unpack(redis.call('HMGET', meta, 'owner', 'tenant'))
  local function hash(name)
    return tonumber(string.sub(redis.sha1hex(name), 1, 6), 16)
  end
  for kind, name in pairs({u = owner ~= '' and owner or nil, t = tenant or nil}) do
    local score = hash(kind .. name) * 2 ^ 24 + hash('t' .. (tenant or ''))
    redis.call('ZADD', index_key('remnants'), string.format('%.0f', score), kind .. remnant_of(member))
  end
end

-- An upload that is under way may end after the first removal.
local function discard_archive()
  local archived, archiving = unpack(redis.call('HMGET', meta, 'archived', 'archiving'))
  local member = ARCHIVE_MARK .. string.match(meta, '{(%d+)}') .. ' ' .. log.epoch
  if archived or archiving then
    owe(now_ms(), member)
  end
  if archiving then
    owe(now_ms() + UPLOAD_MS_MAX, member .. ' again')
  end
end

-- See hook_calls.h. Both lists have their names between spaces.
local function owe_hook_calls(hooked)
  for agent, renewed_id in string.gmatch(log.asked, '([^ =]+)=?(%S*)') do
    if string.find(hooked, ' ' .. agent .. ' ', 1, true) then
      local upstream_id, root_id, owner, tenant =
        unpack(redis.call('HMGET', meta, 'upstreamThreadId', 'rootId', 'owner', 'tenant'))
      upstream_id = renewed_id ~= '' and renewed_id or upstream_id
      owe(now_ms(), HOOK_MARK .. table.concat({'0', string.format('%d', now_ms()),
        log.epoch, agent, log_id, upstream_id or log_id, root_id or log_id, owner or '',
        tenant or ''}, HOOK_MARK))
    end
  end
end

local function drop_failures()
  local fields = redis.call('HGETALL', cursors)
  for index = 1, #fields, 2 do
    local slug = string.match(fields[index], '^:(.+)')
    if slug then
      redis.call('ZREM', index_key('failing'), slug .. own_path())
    end
  end
end

-- Readers find a gap.
local function delete(channel, hooked)
  pass_memory_limit()
  unlist(log.epoch)
  drop_files()
  drop_failures()
  discard_archive()
  owe_hook_calls(hooked or '')
  redis.call('ZREM', resting, log_id)
  redis.call('ZREM', due, log_id, STREAM_MARK .. own_path())
  remove_entry(paths, own_path())
  redis.call('ZREM', changes, own_path())
  -- UNLINK frees a large stream without holding Redis up, but the gateway's user need not have it.
  local own = {meta, head, journal, events, signals, cursors, forwarded, objects, ids, event_keys,
    deployed, log.drafts and drafts_key(log.drafts) or nil}
  if not is_stream or type(redis.pcall('UNLINK', unpack(own))) ~= 'number' then
    redis.call('DEL', unpack(own))
  end
  publish(channel, '')
  return reply('deleted')
end

