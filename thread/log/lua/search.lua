-- Reads the shortest of the indexes that a filter's threads must all be in. See catalog.c.
-- KEYS: `terms`, and then one or more lists.
-- ARGV: where a list is read from, how many members of it, the most threads that a term may have to
-- be of use, and then the starts of terms.
-- The reply is the next members of a list, or else the epochs of all of a term's threads.

local terms, from, count, term_size_max = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])
local UNKNOWN_TERM = '?' -- of threads that are yet to be converted, and so may have any
local ENTRY_BYTES_MAX, BLOCK_BYTES_MAX = 31, 500 -- see indexes.lua
local BLOCKS_PER_READ = 64

local function read_blocks(first, last, skip_count, limit)
  return redis.call('ZRANGEBYLEX', terms, '[' .. first, last, 'LIMIT', skip_count, limit)
end

-- Adds the blocks that may have the term, unless their bytes show that more than `size` threads do.
local function gather(blocks, start, size)
  local last, room = '(' .. start .. '\255', size * ENTRY_BYTES_MAX + BLOCK_BYTES_MAX
  if read_blocks(start, last, size, 1)[1] then
    return false
  end
  for skip_count = 0, size, BLOCKS_PER_READ do
    local page = read_blocks(start, last, skip_count, BLOCKS_PER_READ)
    for _, block in ipairs(page) do
      blocks[#blocks + 1], room = block, room - #block
    end
    if room < 0 then
      return false
    elseif #page < BLOCKS_PER_READ then
      break
    end
  end
  -- The next block is named after a greater term, but may end with this one.
  blocks[#blocks + 1] = read_blocks(start .. '\255', '+', 0, 1)[1]
  return true
end

-- Returns nothing if there are many more than `size`.
local function find_epochs(start, size)
  local blocks, epochs, seen = {}, {}, {}
  if not (gather(blocks, start, size) and gather(blocks, UNKNOWN_TERM, size)) then
    return nil
  end
  for term, epoch in string.gmatch(table.concat(blocks, '\n'), '([^ \n]+) ([^\n]+)') do
    if not seen[epoch] and (term == UNKNOWN_TERM or string.sub(term, 1, #start) == start) then
      seen[epoch], epochs[#epochs + 1] = true, epoch
    end
  end
  return epochs
end

-- Sizes are probed, since the gateway's user need not have the commands that count.
local size = 8
while true do
  for index = 2, #KEYS do
    if not redis.call('ZRANGE', KEYS[index], size, size)[1] then
      return redis.call('ZREVRANGEBYLEX', KEYS[index], from, '-', 'LIMIT', 0, count)
    end
  end
  for index = 4, size <= term_size_max and #ARGV or 0 do
    local epochs = find_epochs(ARGV[index], size)
    if epochs then
      return epochs
    end
  end
  size = size * 8
end
