-- Removes every trace of a thread. Its holder, if it has one, finds that it has lost its lease, and
-- its readers find a gap.
-- ARGV[2]: the thread's channel.

unlist()
redis.call('ZREM', due, thread_id)
redis.call('DEL', meta, journal, events, signals)
if thread.lease then
  redis.call('PUBLISH', thread.lease_node, thread_id)
end
redis.call('PUBLISH', ARGV[2], '')
return reply('deleted')
