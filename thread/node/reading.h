/* A thread as a reader sees it. */
#pragma once

#include "core/state/state.h"
#include "log/place.h"
#include "view/view_cache.h"

/* Where a reader takes bare deltas in place of entries, for as long as nothing else comes. The
 * reading stays behind meanwhile, and `send` must not end any watch. */
struct delta_sink {
    void (*send)(void *context, const struct thread_place *place, const char *json, size_t length);
    void *context;
};

/* What it points to moves on with the thread, and may be exchanged for its equal between
 * callbacks. */
struct thread_reading {
    const struct state *state;
    const struct thread_place *place;
    bool resumed;             /* at the place that the reader asked for */
    bool has_signals;         /* that the state does not show yet */
    struct view_cache *cache; /* of the state */
    bool is_crowded;          /* so many read it that they should not all be served at once */
};
