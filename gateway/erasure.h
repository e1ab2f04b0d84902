/* Keeps what the private Redis no longer holds from staying in its files. Its append-only file has
 * every write until it is rewritten, so it is rewritten every few minutes while there are changes.
 * Nothing tells deletions from other changes: even a plain turn removes its signal. */
#pragma once

#include <uv.h>

#include "redis/redis_address.h"

struct erasure;

/* Borrows `address`. The files of an earlier run are taken to need a rewrite. */
struct erasure *erasure_start(uv_loop_t *loop, const struct redis_address *address);

/* Blocks until the files are clean, or logs why they are not. Nothing may write to Redis any more.
 */
void erasure_finish(const struct erasure *erasure);

/* The memory goes when the loop next runs. */
void erasure_stop(struct erasure *erasure);
