-- Stores a signal, then claims the thread or wakes its holder.
-- ARGV[6..7]: the sender's ticket, the signal.

redis.call('XADD', signals, '*', 'ticket', ARGV[6], 'signal', ARGV[7])
local claimed = claim()
if not claimed then
  redis.call('PUBLISH', thread.lease_node, thread_id)
end
return claimed or reply('held')
