/* Large copies that no one is using, so that the next turn of a long conversation need not fold it
 * again. Nothing invalidates them: whoever takes one checks it against the log. They go after a few
 * minutes, and the oldest first when all exceed limits.cacheSize. */
#pragma once

#include "node/copy/copy.h"

/* A holder is ahead of what readers may see, so each has a copy of its own. */
enum cache_user {
    CACHE_HOLDER,
    CACHE_READER,
    CACHE_USER_COUNT,
};

struct cache;

struct cache *cache_create(uv_loop_t *loop);
void cache_free(struct cache *cache);

/* Takes the copy over, which may be NULL, and frees it unless it is large and at rest. */
void cache_put(struct cache *cache, enum cache_user user, const char *thread_id,
               struct thread_copy *copy);

/* Hands the thread's copy to the caller, or returns NULL. */
struct thread_copy *cache_take(struct cache *cache, enum cache_user user, const char *thread_id);
