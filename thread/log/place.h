/* Where a reader or a writer stands in a thread's log. */
#pragma once

#include "base/system/random.h"
#include "core/record/entry.h"

/* A point in one history of one thread. A later thread with the same id has another epoch, and a
 * log that Redis lost the end of, and that has grown again, has another digest. */
struct thread_place {
    char epoch[RANDOM_TOKEN_BYTES]; /* empty while the thread does not exist */
    struct position position;
    uint64_t digest; /* of every line up to there */
};

/* Reads `<epoch>-<position>-<digest>` and returns what follows, or NULL if it is not there. */
const char *thread_place_parse(struct thread_place *place, const char *text);

void thread_place_write(struct buffer *text, const struct thread_place *place);

/* The digest of a log after more of its lines. That of an empty log is 0. */
uint64_t thread_place_digest(uint64_t digest, const char *lines, size_t length);

bool thread_place_equal(const struct thread_place *left, const struct thread_place *right);
