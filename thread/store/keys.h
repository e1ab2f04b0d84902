/* The names of keys and channels in Redis. Those of keys are part of the stored format. */
#pragma once

#include "store/redis.h"

enum {
    KEYS_PARTITION_COUNT = 256,
    KEYS_PER_THREAD = 6,
};

/* Adds the thread's meta, journal, events and signals keys, and its partition's due and threads
 * keys. */
void keys_add_thread(struct redis_command *command, const char *thread_id);
void keys_add_partition(struct redis_command *command, unsigned partition, const char *kind);

/* The caller frees these. Channels are shared by all of a server's databases, so a thread's channel
 * names its own. */
char *keys_thread_channel(int database, const char *thread_id);
char *keys_node_channel(const char *node_id);
