/* A thread as a reader sees it. */
#pragma once

#include "base/random.h"
#include "core/state/state.h"

/* A point in one history of one thread. A later thread with the same id has another epoch, and a
 * log that Redis lost the end of, and that has grown again, has another digest. */
struct thread_place {
    char epoch[RANDOM_TOKEN_BYTES]; /* empty while the thread does not exist */
    struct position position;
    uint64_t digest; /* of every line up to there */
};

/* The state and the place move on with the thread, and are valid while the reader watches it. */
struct thread_reading {
    const struct state *state;
    const struct thread_place *place;
    bool resumed;     /* at the place that the reader asked for */
    bool has_signals; /* that the state does not show yet */
};

/* Reads `<epoch>-<position>-<digest>` and returns what follows, or NULL if it is not there. */
const char *thread_place_parse(struct thread_place *place, const char *text);

void thread_place_write(struct buffer *text, const struct thread_place *place);

/* The digest of a log after more of its lines. That of an empty log is 0. */
uint64_t thread_place_digest(uint64_t digest, const char *lines, size_t length);

/* Whether those of `lines` that follow `place` lead from it to a log with this digest. */
bool thread_place_leads_to(const struct thread_place *place, const char *lines, uint64_t digest);
