-- The start of every script for a log, which is a thread's or a plain stream's. Each gives the one
-- reply that store.c reads: {status, head, signals, whether a lease was held, listeners, items}.
-- No script reads records or settled events, since Lua is slow with them and holds everyone up.
--
-- A script that fails is not rolled back, so each checks first and writes last. Redis refuses only
-- a script's first write when it is out of memory, so that write is one that needs memory.

local meta, head, journal, events, signals, cursors, forwarded, objects, ids, event_keys, deployed,
  due, rows, list, paths, changes, resting, owners_list = unpack(KEYS)

local FORMAT = 2
local STREAM_MARK, ARCHIVE_MARK, HOOK_MARK = '\255', '\254', '\253' -- no text has any of them
local SIGNALS_PER_REPLY = 16
local LEASE_DOUBLINGS_MAX = 6
local UPLOAD_MS_MAX = 600000
local BYTES_PER_MARK = 524288
local SHARED_BYTES_MAX = 128 -- that a draft leaves out

-- A thread's processors run apart from its turns, so its journal has a stream's id and lease too.
local log_id = ARGV[1]
local is_stream = string.sub(log_id, 1, 1) == STREAM_MARK
local is_journal = is_stream and string.find(log_id, '^./threads/')
local lease_key = is_stream and cursors or meta

local values = redis.call('HMGET', meta, 'format', 'epoch', 'restedAt', 'batch', 'takeovers', 'raw',
  'stopping', 'head', 'drafts', 'asked', 'lease', 'leaseNode', 'leaseUntilMs')
local log = {
  format = values[1] and (tonumber(values[1]) or math.huge),
  epoch = values[2] or '',
  rested_at = values[3],
  batch = values[4],
  takeovers = tonumber(values[5]) or 0,
  raw = values[6],
  is_stopping = values[7],
  cold_head = values[8],
  drafts = values[9],
  asked = values[10] or '',
}

local function take_head(text)
  local position, digest = string.match(text or '', '^(%d+%-%d+)%-(%x+)')
  log.head, log.position, log.digest = text, position or '0-0', digest or '0'
end

local function reply(status, description, signal_list)
  return {status, description or {}, signal_list or {}, log.lease and 1 or 0, log.listeners or 0,
    log.items or {}}
end

if log.format and log.format > FORMAT then
  return reply('newer')
end
local lease = is_stream and redis.call('HMGET', cursors, 'lease', 'leaseNode', 'leaseUntilMs') or
  {unpack(values, 11)}
log.lease, log.lease_node, log.lease_until_ms = lease[1], lease[2], tonumber(lease[3])
take_head(redis.call('GET', head) or log.cold_head)

-- A plain stream has no head, and a thread that has lost its own must not read as empty. The records
-- say where the log ends, and any events count as expired.
local lacks_head = log.format and not log.head
if lacks_head then
  local sealed = redis.call('HGET', meta, 'sealed') or 0
  log.position = string.format('%d-0', sealed + redis.call('XLEN', journal))
end

local function offset_of(position)
  return tonumber(string.match(position, '^%d+'))
end

local function now_us()
  if not log.now_us then
    local time = redis.call('TIME')
    log.now_us = time[1] * 1000000 + time[2]
  end
  return log.now_us
end

local function now_ms()
  return math.floor(now_us() / 1000)
end

local function publish(channel, text)
  return redis.call(string.sub(channel, 1, 6) == 'agui:{' and 'SPUBLISH' or 'PUBLISH', channel, text)
end

-- This write needs no memory and lets the later ones through. It is for work that a full Redis must
-- still do: what frees memory, and what stops a turn.
local function pass_memory_limit()
  redis.call('HDEL', meta, 'none')
end

-- See head.c.
local function describe()
  local settled, kept_after, owner, archived, sealed, checkpoint, checkpoint_bytes, uncovered_bytes,
    tail_bytes, marks, tenant = unpack(redis.call('HMGET', meta, 'settled', 'keptAfter', 'owner',
    'archived', 'sealed', 'checkpoint', 'checkpointBytes', 'uncoveredBytes', 'tailBytes', 'marks',
    'tenant'))
  if lacks_head or redis.call('EXISTS', events) == 0 then
    kept_after = log.position
  end
  return {log.epoch, log.position, log.digest, settled or '0-0', kept_after or '0-0', owner,
    redis.call('XLEN', signals), tonumber(archived) or 0, tonumber(sealed) or 0,
    tonumber(checkpoint) or 0, tonumber(checkpoint_bytes) or 0, tonumber(uncovered_bytes) or 0,
    tonumber(tail_bytes) or -1, marks or '', tenant}
end

local function list_signals()
  local found = {}
  for index, entry in ipairs(redis.call('XRANGE', signals, '-', '+', 'COUNT', SIGNALS_PER_REPLY)) do
    found[index] = {entry[1], entry[2][2], entry[2][4]}
  end
  return found
end

-- Appending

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

-- Counts new lines, and those of them that are records. Returns the size of the tail, if it is known.
local function measure(line_bytes, record_bytes)
  local tail_bytes, unmarked_bytes, marks =
    unpack(redis.call('HMGET', meta, 'tailBytes', 'unmarkedBytes', 'marks'))
  unmarked_bytes = (unmarked_bytes or 0) + line_bytes
  if unmarked_bytes >= BYTES_PER_MARK then
    redis.call('HSET', meta, 'marks', (marks or '') .. log.position .. ' ')
    unmarked_bytes = 0
  end
  redis.call('HSET', meta, 'unmarkedBytes', unmarked_bytes)
  return tail_bytes and record_bytes > 0 and redis.call('HINCRBY', meta, 'tailBytes', record_bytes)
end

local function drafts_key(batch)
  return string.match(meta, '^agui:{%d+}:') .. 'drafts:' .. batch
end

-- Moves the holder's drafts to the events, and so fences its pushes. See drafts.h.
local function close_drafts()
  if not log.drafts then
    return
  end
  -- With no drafts to move, the first write would be one that a full Redis lets through.
  redis.call('HSET', meta, 'drafts', log.drafts)
  local lines = redis.call('LRANGE', drafts_key(log.drafts), 1, -1)
  local offset, index = string.match(log.position, '(%d+)%-(%d+)')
  -- Those that came after a failover had lost some were never confirmed.
  for count = #lines, 1, -1 do
    local digest, last_index = string.match(lines[count], '^(%x+) (%d+)')
    if tonumber(last_index) == index + count then
      local id, text = offset .. '-' .. last_index, table.concat(lines, '', 1, count)
      redis.call('XADD', events, id, 'drafts', text)
      take_head(id .. '-' .. digest .. '-' .. log.lease)
      redis.call('SET', head, log.head)
      redis.call('HINCRBY', meta, 'draftCount', count)
      measure(#text + count * SHARED_BYTES_MAX, 0)
      break
    end
  end
  redis.call('DEL', drafts_key(log.drafts))
  redis.call('HDEL', meta, 'drafts')
end

-- A log takes the first token that writes to it as its epoch.
local function begin_log(token)
  log.epoch = log.epoch == '' and token or log.epoch
  redis.call('HSET', meta, 'format', FORMAT, 'epoch', log.epoch)
  if not log.format then
    redis.call('HSET', meta, 'tailBytes', 0)
  elseif log.format < FORMAT then
    redis.call('ZADD', resting, now_ms(), log_id)
  end
end

-- The lease

local function extend_lease(lease_ms)
  local until_ms = now_ms() + lease_ms
  redis.call('HSET', lease_key, 'leaseUntilMs', until_ms)
  redis.call('ZADD', due, until_ms, log_id)
end

local function end_lease(due_ms)
  redis.call('HDEL', lease_key, 'lease', 'leaseNode', 'leaseUntilMs', 'stopping', 'takeovers')
  if due_ms then
    redis.call('ZADD', due, due_ms, log_id)
  else
    redis.call('ZREM', due, log_id)
  end
  return reply('released')
end

local function begin_thread_lease(token)
  close_drafts()
  redis.call('SET', head, log.position .. '-' .. log.digest .. '-' .. token)
  if log.cold_head then
    redis.call('HDEL', meta, 'head')
  end
  if log.lease then
    redis.call('HINCRBY', meta, 'takeovers', 1)
  end
  if lacks_head or log.raw == 'ended' then
    redis.call('DEL', events)
    redis.call('HDEL', meta, 'raw')
  end
  if redis.call('EXISTS', events) == 1 then
    redis.call('PERSIST', events)
  else
    redis.call('HSET', meta, 'keptAfter', log.position, 'draftCount', 0)
  end
end

-- Signals and claims share ARGV[2..5]: the token, the node's channel, the lease's length, and
-- whether the node may take a lease that has run out. The signals that wait may be known.
local function claim(signal_list)
  local token, node, lease_ms, takes_over = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5] == '1'
  if log.lease and not (takes_over and log.lease_until_ms <= now_ms()) then
    return nil
  end
  redis.call('HSET', lease_key, 'lease', token, 'leaseNode', node)
  if not is_journal then
    begin_log(token)
  end
  if is_stream then
    extend_lease(lease_ms)
    log.items = redis.call('HGETALL', cursors)
    return reply('claimed', describe())
  end
  -- A thread that takes longer than a lease to load would otherwise pass from node to node for ever.
  extend_lease(lease_ms * 2 ^ math.min(log.takeovers, LEASE_DOUBLINGS_MAX))
  begin_thread_lease(token)
  log.items = redis.call('HGETALL', forwarded)
  return reply('claimed', describe(), signal_list or list_signals())
end

-- The scripts that seal share ARGV[2..4]: the token, the last offset sealed before, and how many
-- calls have stored parts of this seal. A failover between two calls may have lost the earlier one.
local function may_seal()
  local sealed, puts = unpack(redis.call('HMGET', meta, 'sealed', 'puts'))
  return log.lease == ARGV[2] and (sealed or '0') == ARGV[3] and
    (ARGV[4] == '0' or puts == ARGV[2] .. ' ' .. ARGV[4])
end

-- The list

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

-- Deleting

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

