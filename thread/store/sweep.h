/* Finds the threads whose deadline has passed by Redis's clock, such as a retry or a lease's end.
 * It finds streams too, as STREAMS_DUE_MARK and their path. */
#pragma once

#include "store/shards.h"

enum {
    SWEEP_INTERVAL_MS = 500
};

struct sweep;

typedef void sweep_found(void *context, const char *thread_id);

/* A thread is found again by later sweeps until it is claimed. */
struct sweep *sweep_start(uv_loop_t *loop, struct shards *shards, sweep_found *found,
                          void *context);

/* Close the shards before the loop next runs, which is when the memory goes. */
void sweep_stop(struct sweep *sweep);
