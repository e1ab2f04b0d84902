/* Finds the threads whose deadline has passed by Redis's clock, such as a retry or a lease's end.
 * It finds streams too, as STREAMS_DUE_MARK and their path. */
#pragma once

#include "redis/shards.h"

enum {
    SWEEP_INTERVAL_MS = 500,
    SWEEP_NOT_DUE = -1,
};

struct sweep;

typedef void sweep_found(void *context, const char *thread_id, int64_t due_ms);

/* A thread is found again by later sweeps until it is claimed. With `retention_ms`, it also finds
 * those that have been idle for longer, as SWEEP_NOT_DUE, at its start and every few minutes. Their
 * deadlines were set under another retention, or none. */
struct sweep *sweep_start(uv_loop_t *loop, struct shards *shards, int64_t retention_ms,
                          sweep_found *found, void *context);

/* The thread is not found again for as long as that is its deadline. */
void sweep_ignore(struct sweep *sweep, const char *thread_id, int64_t due_ms);

/* Close the shards before the loop next runs, which is when the memory goes. */
void sweep_stop(struct sweep *sweep);
