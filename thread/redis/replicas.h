/* Asks a primary whether its replicas have what one connection has written. WAIT holds up the
 * commands behind it, so it is short, and those who ask while one is under way share the next. */
#pragma once

#include "redis/redis.h"

enum {
    /* In place of a count: as many as the primary has. */
    REPLICAS_ALL = -1,

    /* A primary that is cut off sees its replicas vanish, just as if they had died, while one of
     * them takes its place. By default Sentinel begins that after 30 s, and a cluster after 15 s.
     */
    REPLICAS_PATIENCE_MS = 60000,

    /* A replica that closes its connection while others stay was stopped, or was promoted. In that
     * case the others follow it within seconds. */
    REPLICAS_SHORT_PATIENCE_MS = 5000,
};

/* Zero all but `redis` and `count`. It holds no memory once that connection is closed. */
struct replicas {
    struct redis *redis;
    int64_t count;            /* that must confirm a write */
    int64_t missing_since_ms; /* when fewer were first present, or 0 */
    bool is_in_doubt;         /* since then, the primary has looked cut off */
    struct list asking;
    struct list next;
    int64_t miss_count; /* answers in a row with too few */
};

/* Makes `count` follow the number that are present: up at once, and down when they have been too
 * few for one of the two spans above. */
void replicas_follow(struct replicas *replicas, int64_t present_count, bool may_be_cut_off,
                     int64_t now_ms);

/* Calls back once, later. The connection must be up. */
void replicas_await(struct replicas *replicas, void (*confirmed)(void *context, bool is_replicated),
                    void *context);
