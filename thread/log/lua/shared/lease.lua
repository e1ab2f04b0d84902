-- Taking, keeping and ending a log's lease.

local SIGNALS_PER_REPLY = 16
local LEASE_DOUBLINGS_MAX = 6

local function list_signals()
  local found = {}
  for index, entry in ipairs(redis.call('XRANGE', signals, '-', '+', 'COUNT', SIGNALS_PER_REPLY)) do
    found[index] = {entry[1], entry[2][2], entry[2][4]}
  end
  return found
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

