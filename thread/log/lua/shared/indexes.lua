-- How a row and a path are entered in the indexes. It needs no prelude.

local BLOCK_BYTES_MAX = 500

-- As keys.c encodes an id.
local function encode(id)
  return (string.gsub(id, '[^0-9A-Za-z._:@-]', function(byte)
    return string.format('%%%02X', string.byte(byte))
  end))
end

-- Blocks
--
-- A member costs Redis about 100 bytes beyond its text, so neighbours with the same first byte share
-- one. It has them as lines, the greatest first. So the blocks sort as their entries do, and an
-- entry is in the first block that is not less than it.

-- Lua's own comparison follows the server's locale.
local function is_less(left, right)
  for index = 1, #right do
    local difference = (string.byte(left, index) or -1) - string.byte(right, index)
    if difference ~= 0 then
      return difference < 0
    end
  end
  return false
end

local function find_block(command, key, entry, far_end)
  local block = redis.call(command, key, '[' .. entry, far_end, 'LIMIT', 0, 1)[1]
  return block and string.byte(block) == string.byte(entry) and block
end

-- Returns the entries, and the index at which `entry` is or would be.
local function open_block(block, entry)
  local entries = {}
  for line in string.gmatch(block or '', '[^\n]+') do
    entries[#entries + 1] = line
  end
  local low, high = 1, #entries + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if is_less(entry, entries[middle]) then
      low = middle + 1
    else
      high = middle
    end
  end
  return entries, low
end

local function replace_block(key, block, entries)
  if block then
    redis.call('ZREM', key, block)
  end
  local text = table.concat(entries, '\n')
  if #text > BLOCK_BYTES_MAX and entries[2] then
    local half = math.floor(#entries / 2)
    text = table.concat(entries, '\n', 1, half)
    redis.call('ZADD', key, 0, table.concat(entries, '\n', half + 1))
  end
  if text ~= '' then
    redis.call('ZADD', key, 0, text)
  end
end

local function add_entry(key, entry)
  local block = find_block('ZRANGEBYLEX', key, entry, '+') or
    find_block('ZREVRANGEBYLEX', key, entry, '-')
  local entries, index = open_block(block, entry)
  if entries[index] ~= entry then
    table.insert(entries, index, entry)
    replace_block(key, block, entries)
  end
end

local function remove_entry(key, entry)
  local block = find_block('ZRANGEBYLEX', key, entry, '+')
  local entries, index = open_block(block, entry)
  if entries[index] == entry then
    table.remove(entries, index)
    replace_block(key, block, entries)
  end
end

-- Rows

-- Where the indexes have a row: a set of members for each key. See search/row.h. A row of format 1
-- has no terms, and is in the inbox or not.
local function places_of(row, epoch, prefix, own_list)
  local words, updated_at = string.match(row or '', '^%["(.-)","(.-)"')
  updated_at = updated_at or string.match(row or '', '"updatedAt":"(.-)"')
  if not updated_at then
    return {}
  end
  local listed, terms = {[updated_at .. '_' .. epoch] = true}, {}
  local places = {[prefix .. 'list'] = listed, [own_list] = listed, [prefix .. 'terms'] = terms}
  for term in string.gmatch(words or '? @inbox', '[^ ]+') do
    if string.sub(term, 1, 1) == '@' then
      places[prefix .. string.sub(term, 2)] = listed
    else
      terms[term .. ' ' .. epoch] = true
    end
  end
  return places
end

-- The terms of words and of metadata. The rest are few, and some change with each turn.
local IN_BLOCKS = '^[mw]'

local function add_member(key, member)
  if string.find(member, IN_BLOCKS) then
    return add_entry(key, member)
  end
  redis.call('ZADD', key, 0, member)
end

local function remove_member(key, member)
  if string.find(member, IN_BLOCKS) then
    return remove_entry(key, member)
  end
  redis.call('ZREM', key, member)
end

-- Adds or removes those of `places` that are not among `others`.
local function change_places(change, places, others)
  for key, members in pairs(places) do
    for member in pairs(members) do
      if not (others[key] and others[key][member]) then
        change(key, member)
      end
    end
  end
end

local function remove_row(epoch, prefix, own_list)
  local row = redis.call('HGET', prefix .. 'rows', epoch)
  change_places(remove_member, places_of(row, epoch, prefix, own_list), {})
  redis.call('HDEL', prefix .. 'rows', epoch)
end

