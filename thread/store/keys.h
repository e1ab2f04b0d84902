/* The names of keys and channels in Redis. Those of keys are part of the stored format. */
#pragma once

#include "store/redis.h"

enum {
    KEYS_PARTITION_COUNT = 256,
    KEYS_PER_THREAD = 8,
};

unsigned keys_partition(const char *id);

/* Adds `agui:{partition}:kind`, followed by the id if it is not NULL. */
void keys_add(struct redis_command *command, unsigned partition, const char *kind, const char *id);

/* Adds the keys that the scripts' prelude names. `owner` may be NULL. */
void keys_add_thread(struct redis_command *command, const char *thread_id, const char *owner);

/* The caller frees these. Channels are shared by all of a server's databases, so a thread's channel
 * names its own. */
char *keys_thread_channel(int database, const char *thread_id);
char *keys_node_channel(const char *node_id);
