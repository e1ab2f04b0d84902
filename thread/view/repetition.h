/* What a run's client is known to hold, so that it need not be sent an agent's large snapshots
 * again and again. A zeroed struct spares nothing, as a stream that can be resumed needs: there an
 * event must depend only on the log. */
#pragma once

#include "core/record/entry.h"
#include "view/view_cache.h"

struct repetition {
    bool may_spare;
    bool holds_state;     /* this response has sent it the thread's, and every change since */
    size_t message_count; /* of the transcript */
};

void repetition_start(struct repetition *repetition, const struct state *state);

/* These two are for a snapshot that `state` has just taken in: whether it can go as a STATE_DELTA,
 * and whether it can be left out. */
bool repetition_patches_state(const struct repetition *repetition, struct view_cache *cache,
                              const struct state *state, const struct event *event);
bool repetition_spares_messages(const struct repetition *repetition, const struct state *state,
                                const struct event *event);

/* For each entry, after those. */
void repetition_follow(struct repetition *repetition, const struct state *state,
                       const struct entry *entry);
