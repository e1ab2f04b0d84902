/* Asks a primary whether its replicas have what one connection has written. WAIT holds up the
 * commands behind it, so it is short, and those who ask while one is under way share the next. */
#pragma once

#include "store/redis.h"

/* Zero all but `redis`. It holds no memory once that connection is closed. */
struct replicas {
    struct redis *redis;
    int64_t count;
    struct list asking;
    struct list next;
    int64_t miss_count; /* answers in a row with too few */
};

/* Calls back once, later. The connection must be up. */
void replicas_await(struct replicas *replicas, int64_t count,
                    void (*confirmed)(void *context, bool is_replicated), void *context);
