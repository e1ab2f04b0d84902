-- Reads a thread's log, and writes nothing.
-- ARGV[2..4]: what the reader wants (whole, continued or replayed), and its epoch and position.

local wanted, epoch, position = ARGV[2], ARGV[3], ARGV[4]
local waiting = redis.call('XLEN', signals)

-- A holder publishes tokens only while it knows of a listener, and counts them when it is woken.
if thread.lease and wanted ~= 'continued' then
  publish(thread.lease_node, thread_id)
end

local function has_all_after_position()
  if epoch ~= thread.epoch and not (epoch == '' and position == '0-0') then
    return false
  end
  return position == thread.position or (precedes(position, thread.position) and
    not precedes(position, thread.kept_after) and redis.call('EXISTS', events) == 1)
end

if wanted == 'continued' and has_all_after_position() then
  return reply(wanted, read_lines(position, position), nil, waiting)
elseif wanted == 'replayed' and has_all_after_position() then
  return reply(wanted, read_whole(thread.kept_after), nil, waiting)
end
return reply('whole', read_whole(thread.settled), nil, waiting)
