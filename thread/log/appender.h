/* The short way to store a commit that is one event and nothing else. Those of many threads share
 * one script call, or in a cluster one for each partition. */
#pragma once

#include "log/store.h"

struct appender;

/* One thread's use of the appender. */
struct append;

/* Unless `is_stored`, the commit may or may not be, and must go through store_commit(). */
typedef void append_answered(void *context, bool is_stored);

/* Borrows `shards` and `address`. */
struct appender *appender_create(uv_loop_t *loop, struct shards *shards,
                                 const struct redis_address *address);

/* Every append must have been freed. Close the shards before the loop next runs. */
void appender_free(struct appender *appender);

struct append *append_create(struct appender *appender, const char *thread_id,
                             append_answered *answered, void *context);

/* Cancels the callback, but not the commit. */
void append_free(struct append *append);

/* Takes one commit at a time, publishes `news` with it unless that is NULL, and calls back once,
 * later. Returns false instead if the commit is of another kind. */
bool append_send(struct append *append, const struct store_commit *commit, const char *news);
