-- As much of Redis as nodes use. Replies have the form that scripts see, with false for nil.
-- `host` is redis_server.c: now_ms(), publish(channel, text), added(key, id, values...),
-- removed(key) and sha1(text).

local host = ...
local data, expiries, known_scripts
local commands = {}
local removed_keys -- during a script, which may put one back

local OK = {ok = 'OK'}

local function remove(key)
  local existed = data[key] ~= nil
  data[key], expiries[key] = nil, nil
  if existed and removed_keys then
    removed_keys[#removed_keys + 1] = key
  elseif existed then
    host.removed(key)
  end
  return existed
end

local function find(key)
  if expiries[key] and expiries[key] < host.now_ms() then
    remove(key)
  end
  return data[key]
end

local function find_or_create(key)
  data[key] = find(key) or {}
  return data[key]
end

local function count_if(test, ...)
  local count = 0
  for _, item in ipairs({...}) do
    count = count + (test(item) and 1 or 0)
  end
  return count
end

local function pick(source, ...)
  local values = {...}
  for index, name in ipairs(values) do
    values[index] = source(name) or false
  end
  return values
end

-- Maps each word to its place among the arguments.
local function options(...)
  local places = {}
  for index, word in ipairs({...}) do
    places[word] = index
  end
  return places
end

-- Keys and strings

function commands.TIME()
  local now_ms = host.now_ms()
  return {string.format('%d', now_ms / 1000), string.format('%d', now_ms % 1000 * 1000)}
end

function commands.DEL(...) return count_if(remove, ...) end
function commands.UNLINK(...) return count_if(remove, ...) end
function commands.EXISTS(...) return count_if(find, ...) end
function commands.GET(key) return find(key) or false end
function commands.PUBLISH(channel, text) return host.publish(channel, text) end

function commands.PEXPIRE(key, delay_ms)
  expiries[key] = find(key) and host.now_ms() + delay_ms
  return data[key] and 1 or 0
end

function commands.PERSIST(key)
  local had_expiry = find(key) and expiries[key]
  expiries[key] = nil
  return had_expiry and 1 or 0
end

function commands.PTTL(key)
  return not find(key) and -2 or expiries[key] and expiries[key] - host.now_ms() or -1
end

function commands.SET(key, value, ...)
  local given = options(...)
  if (given.NX and find(key)) or (given.XX and not find(key)) then
    return false
  end
  data[key], expiries[key] = value, given.PX and host.now_ms() + select(given.PX + 1, ...)
  return OK
end

function commands.INCR(key)
  data[key] = string.format('%d', (find(key) or 0) + 1)
  return tonumber(data[key])
end

-- Hashes. A sorted set is a hash of scores.

local function sorted_names(hash, is_before)
  local names = {}
  for name in pairs(hash) do
    names[#names + 1] = name
  end
  table.sort(names, is_before)
  return names
end

function commands.HGET(key, field) return (find(key) or {})[field] or false end

function commands.HMGET(key, ...)
  local hash = find(key) or {}
  return pick(function(field) return hash[field] end, ...)
end

function commands.HVALS(key)
  return commands.HMGET(key, unpack(sorted_names(find(key) or {})))
end

function commands.HGETALL(key)
  local reply = {}
  for index, field in ipairs(sorted_names(find(key) or {})) do
    reply[2 * index - 1], reply[2 * index] = field, data[key][field]
  end
  return reply
end

function commands.HSET(key, ...)
  local hash, words, count = find_or_create(key), {...}, 0
  assert(#words % 2 == 0, 'ERR wrong number of arguments')
  for index = 1, #words, 2 do
    count = count + (hash[words[index]] and 0 or 1)
    hash[words[index]] = words[index + 1]
  end
  return count
end

function commands.HINCRBY(key, field, amount)
  assert(string.find(amount, '^%-?[1-9]%d*$') or amount == '0', 'ERR value is not an integer')
  local hash = find_or_create(key)
  hash[field] = string.format('%d', (hash[field] or 0) + amount)
  return tonumber(hash[field])
end

function commands.HDEL(key, ...)
  local hash = find(key) or {}
  local count = count_if(function(field)
    local value = hash[field]
    hash[field] = nil
    return value
  end, ...)
  if not next(hash) then
    remove(key)
  end
  return count
end

commands.ZREM = commands.HDEL
commands.ZSCORE = commands.HGET

function commands.ZADD(key, ...)
  if select('#', ...) > 3 then
    return commands.ZADD(key, ..., (select(2, ...))) + commands.ZADD(key, select(3, ...))
  end
  local rule = select('#', ...) == 3 and ...
  local score, member = select(-2, ...)
  local former = tonumber(commands.ZSCORE(key, member))
  local is_allowed = not former or not rule or (rule == 'LT' and tonumber(score) < former) or
    (rule == 'GT' and tonumber(score) > former)
  return is_allowed and commands.HSET(key, member, score) or 0
end

local function list_members(key, is_wanted, ...)
  local set, given, reply = find(key), options(...), {}
  if not set then
    return reply
  end
  local names = sorted_names(set, function(left, right)
    local difference = set[left] - set[right]
    return difference < 0 or (difference == 0 and left < right)
  end)
  local skip_count, room = 0, math.huge
  if given.LIMIT then
    skip_count, room = select(given.LIMIT + 1, ...)
  end
  skip_count, room = tonumber(skip_count), tonumber(room)
  for index, member in ipairs(names) do
    if is_wanted(member, tonumber(set[member]), index - 1, #names) then
      skip_count = skip_count - 1
      if skip_count < 0 and -skip_count <= room then
        reply[#reply + 1] = member
        reply[#reply + 1] = given.WITHSCORES and set[member]
      end
    end
  end
  return reply
end

function commands.ZRANGE(key, first, last, ...)
  first, last = tonumber(first), tonumber(last)
  return list_members(key, function(_, _, rank, count)
    return rank >= (first < 0 and count + first or first) and
      rank <= (last < 0 and count + last or last)
  end, ...)
end

local function is_between(value, from, to, parse)
  local low, high = parse(from), parse(to)
  return (value > low or (value == low and not string.find(from, '^%('))) and
    (value < high or (value == high and not string.find(to, '^%(')))
end

function commands.ZRANGEBYSCORE(key, from, to, ...)
  return list_members(key, function(_, score)
    return is_between(score, from, to, function(text) return tonumber(text:match('[^(]+')) end)
  end, ...)
end

function commands.ZRANGEBYLEX(key, from, to, ...)
  return list_members(key, function(member)
    return is_between(member, from, to, function(text)
      return text == '+' and '\255\255' or text:sub(2)
    end)
  end, ...)
end

function commands.ZREVRANGEBYLEX(key, from, to, _, skip_count, limit)
  local members, reply = commands.ZRANGEBYLEX(key, to, from), {}
  for index = 1, limit do
    reply[index] = members[#members + 1 - index - skip_count]
  end
  return reply
end

-- Lists

function commands.LLEN(key) return #(find(key) or {}) end
function commands.LRANGE(key, first) return {unpack(find(key) or {}, first + 1)} end

function commands.RPUSH(key, ...)
  local list = find_or_create(key)
  for _, element in ipairs({...}) do
    list[#list + 1] = element
  end
  return #list
end

-- A draft is stored from here on, so it is told as an event of the thread that names its list.
function commands.RPUSHX(key, ...)
  if not find(key) then
    return 0
  end
  for name, hash in pairs(data) do
    if string.find(name, ':meta:') and hash.drafts == string.match(key, ':drafts:(.*)') then
      local offset, list = string.match(data[string.gsub(name, ':meta:', ':head:')], '%d+'), data[key]
      for _, element in ipairs({...}) do
        local index, shared, rest = string.match(element, '^%x+ (%d+) (%d+) (.*)\n$')
        list.json = string.sub(list.json or '', 1, shared) .. rest
        host.added((string.gsub(name, ':meta:', ':events:')), offset .. '-' .. index, 'event', list.json)
      end
    end
  end
  return commands.RPUSH(key, ...)
end

-- Streams: an array of entries, each as XRANGE gives it, with a `rank` that sorts as its id does.

local function rank_of(id)
  if id == '-' or id == '+' then
    return id == '-' and '' or '~'
  end
  local first, second = string.match(id, '(%d+)%-?(%d*)')
  return string.format('%020d%020d', first, tonumber(second) or 0)
end

function commands.XADD(key, id, ...)
  local stream = find_or_create(key)
  if id == '*' then
    local time_ms, number = string.match(stream.last_id or '0-0', '(%d+)%-(%d+)')
    id = string.format('%d-%d', host.now_ms(), tonumber(time_ms) == host.now_ms() and number + 1 or 0)
  end
  local rank = rank_of(id)
  assert(rank > rank_of(stream.last_id or '0-0'), 'ERR The ID specified in XADD is too small')
  stream[#stream + 1], stream.last_id = {id, {...}, rank = rank}, id
  if ... ~= 'drafts' then
    host.added(key, id, ...)
  end
  return id
end

function commands.XLEN(key) return #(find(key) or {}) end

function commands.XRANGE(key, from, to, _, count)
  local low, high, reply = rank_of(from), rank_of(to), {}
  local excluded = string.find(from, '^%(') and low
  for _, entry in ipairs(find(key) or {}) do
    if entry.rank > high or #reply == tonumber(count) then
      break
    elseif entry.rank >= low and entry.rank ~= excluded then
      reply[#reply + 1] = entry
    end
  end
  return reply
end

local function drop_entries(key, is_dropped)
  local stream = find(key) or {}
  local count = #stream
  for index = count, 1, -1 do
    if is_dropped(stream[index]) then
      table.remove(stream, index)
    end
  end
  return count - #stream
end

function commands.XDEL(key, id)
  return drop_entries(key, function(entry) return entry[1] == id end)
end

function commands.XTRIM(key, _, id)
  local first = rank_of(id)
  return drop_entries(key, function(entry) return entry.rank < first end)
end

-- Scripts

local function call(name, ...)
  local words = {...}
  for index = 1, select('#', ...) do
    if type(words[index]) == 'number' then
      words[index] = string.format(words[index] % 1 == 0 and '%d' or '%.17g', words[index])
    elseif type(words[index]) ~= 'string' then
      error('ERR arguments must be strings or integers', 3)
    end
  end
  return (commands[name] or error('the simulation lacks the command ' .. name))(unpack(words))
end

local function protected_call(...)
  local has_succeeded, reply = pcall(call, ...)
  return not has_succeeded and {err = reply} or reply
end

local function refuse_global(_, name)
  error('ERR a script uses the global ' .. name, 2)
end

local function tobit(number)
  return (number + 2 ^ 31) % 2 ^ 32 - 2 ^ 31
end

local function bitwise(wanted_count)
  return function(left, right)
    local result = 0
    for place = 0, 31 do
      local count = math.floor(left / 2 ^ place) % 2 + math.floor(right / 2 ^ place) % 2
      result = result + (count == wanted_count and 2 ^ place or 0)
    end
    return tobit(result)
  end
end

local bit = {
  tobit = tobit, bxor = bitwise(1), band = bitwise(2),
  lshift = function(number, count) return tobit(number * 2 ^ count) end,
  rshift = function(number, count) return math.floor(number % 2 ^ 32 / 2 ^ count) end,
}

local sandbox = setmetatable({
  redis = {call = call, pcall = protected_call, sha1hex = host.sha1,
    error_reply = function(text) return {err = text} end},
  string = string, table = table, math = math, ipairs = ipairs, pairs = pairs, next = next,
  select = select, unpack = unpack, tonumber = tonumber, tostring = tostring, type = type,
  pcall = pcall, bit = bit, KEYS = false, ARGV = false,
}, {__index = refuse_global, __newindex = refuse_global})

local compiled, digests = {}, {}

function commands.EVALSHA(digest, key_count, ...)
  if not known_scripts[digest] then
    return {err = 'NOSCRIPT No matching script'}
  end
  sandbox.KEYS, sandbox.ARGV = {unpack({...}, 1, key_count)}, {select(key_count + 1, ...)}
  removed_keys = {}
  local has_succeeded, reply = pcall(compiled[digest])
  local keys = removed_keys
  removed_keys = nil
  for _, key in ipairs(keys) do
    if not data[key] then
      host.removed(key)
    end
  end
  return has_succeeded and reply or not has_succeeded and error(reply, 0)
end

function commands.EVAL(source, ...)
  local digest = digests[source] or host.sha1(source)
  digests[source], known_scripts[digest] = digest, true
  compiled[digest] = compiled[digest] or setfenv(assert(loadstring(source, '=script')), sandbox)
  return commands.EVALSHA(digest, ...)
end

-- The simulation's own

function commands.FORGET_SCRIPTS()
  known_scripts = {}
end

function commands.FLUSHALL()
  data, expiries, known_scripts = {}, {}, {}
end

function commands.HAS_DEADLINES()
  return commands.EXISTS('agui:due')
end

return call
