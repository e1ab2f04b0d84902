/* The names of keys and channels in Redis. Those of keys are part of the stored format.
 *
 * An index is a sorted set that threads and streams share: `due`, `threads`, `waiting`, `paths`,
 * `changes` or `resting`. It is written in the same script as they are, so a cluster needs a part
 * of it in each partition. Elsewhere it has one part. */
#pragma once

#include "redis/partition.h"
#include "redis/redis.h"

enum {
    KEYS_PER_THREAD = 17,
    KEYS_PER_STREAM = 9,
};

/* Adds `agui:{partition}:kind`, followed by the id if it is not NULL. */
void keys_add(struct redis_command *command, unsigned partition, const char *kind, const char *id);

/* The parts of an index are those of the partitions below this number. */
unsigned keys_index_part_count(const struct redis_address *address);

/* Adds the part that serves the partition: as keys_add() in a cluster, and otherwise `agui:kind`.
 */
void keys_add_index(struct redis_command *command, const struct redis_address *address,
                    unsigned partition, const char *kind, const char *id);

/* Adds a key that is never written. It keeps a cluster from starting a script in a slot that is on
 * the move, where the script would fail halfway on making a key. */
void keys_add_absent(struct redis_command *command, unsigned partition);

/* Adds the keys that the scripts' prelude names. `owner` may be NULL. */
void keys_add_thread(struct redis_command *command, const struct redis_address *address,
                     const char *thread_id, const char *owner);

/* For a path of core/stream/stream_path.h. A journal is in its thread's partition, and has its
 * channel. */
unsigned keys_stream_partition(const char *path);
void keys_add_stream(struct redis_command *command, const struct redis_address *address,
                     const char *path);
char *keys_stream_channel(const struct redis_address *address, const char *path);

/* The caller frees these. In a cluster a channel has its partition's hash tag, which tells the
 * scripts to publish to that shard alone. Elsewhere a node has one channel for all partitions, and
 * a thread's names its database, since databases share their channels. */
char *keys_thread_channel(const struct redis_address *address, const char *thread_id);
char *keys_node_channel(const struct redis_address *address, unsigned partition,
                        const char *node_id);

/* Is sent the path of each stream that grows. The scripts derive it from the stream's channel. */
char *keys_changes_channel(const struct redis_address *address, unsigned partition);
