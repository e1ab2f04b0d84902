/* A thread as a reader sees it. */
#pragma once

#include "base/random.h"
#include "core/state.h"

/* A position in the log of one thread, and never in that of a later thread with the same id. */
struct thread_place {
    char epoch[RANDOM_TOKEN_BYTES]; /* empty while the thread does not exist */
    struct position position;
};

/* The state and the place move on with the thread, and are valid while the reader watches it. */
struct thread_sight {
    const struct state *state;
    const struct thread_place *place;
    bool resumed;     /* at the place that the reader asked for */
    bool has_signals; /* that the state does not show yet */
};

/* Reads `<epoch><separator><position>` and returns what follows, or NULL if it is not there. */
const char *thread_place_parse(struct thread_place *place, const char *text, char separator);
