/* Computation that would hold up the loop, done on libuv's thread pool. */
#pragma once

#include <uv.h>

/* Runs `run` on another thread and then `finished`, which may be NULL, on the loop. It cannot be
 * cancelled, and meanwhile the loop must leave alone whatever `run` uses. */
void work_start(uv_loop_t *loop, void (*run)(void *context), void (*finished)(void *context),
                void *context);
