/* A node's copy of a thread: its state, with as much history as someone has needed. */
#pragma once

#include <uv.h>

#include "core/state/state.h"
#include "log/place.h"

enum {
    /* Past this many bytes of log, folding or freeing is worth another thread, and keeping the
     * result is worth the memory. */
    COPY_LARGE_BYTES = 64 * 1024,
};

struct thread_copy {
    struct state state;
    struct thread_place place;
    size_t folded_bytes; /* of the records in it, which is about its size */
};

struct thread_copy *copy_create(void);

/* Takes NULL. */
void copy_free(uv_loop_t *loop, struct thread_copy *copy);
