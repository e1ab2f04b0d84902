-- Removes every trace of a thread. Its holder, if it has one, finds that it has lost its lease.
-- ARGV[2..3]: the thread's channel, and the epoch that the caller may delete, or * for any.

if ARGV[3] ~= '*' and ARGV[3] ~= thread.epoch then
  return reply('held')
end
if thread.lease then
  publish(thread.lease_node, thread_id)
end
return delete(ARGV[2])
