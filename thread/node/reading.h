/* A thread as a reader sees it. */
#pragma once

#include "core/state/state.h"
#include "log/place.h"
#include "view/view_cache.h"

/* A stored event that only adds to an item's text. All of it is borrowed for one call. */
struct bare_delta {
    const struct thread_place *place; /* after it */
    const char *json;
    size_t json_length;
    const char *text; /* which no NUL ends */
    size_t text_length;
};

/* Where a reader takes one item's bare deltas in place of entries, for as long as nothing else
 * comes. It is not told their cursors. The reading stays behind meanwhile, and `send` must not end
 * any watch. */
struct delta_sink {
    void (*send)(void *context, const struct bare_delta *delta);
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
