/* A checkpoint is a thread's state without its history. Folding can start from one, so that the
 * cost of a thread is that of its recent records, and earlier ones can be folded and put in front
 * later. */
#pragma once

#include "core/state/state.h"

/* Only a thread at rest, which waits for nothing and has nothing queued, has one. */
bool checkpoint_is_possible(const struct state *state);

/* Appends the JSON of all but the shared state, which is stored apart for the sake of those who
 * ask only how the thread stands. */
void checkpoint_write(struct buffer *output, const struct state *state);

/* Whether the thread had one. It parses nothing. */
bool checkpoint_has_shared_state(const struct buffer *json);

/* Fills an empty state, and takes `shared_state` over, which may be NULL. Returns false if the JSON
 * is malformed; the state can then only be freed. */
bool checkpoint_read(struct state *state, const cJSON *json, cJSON *shared_state);

/* Whether the state has all the history that the entry changes. If not, it must not be applied. */
bool checkpoint_can_apply(const struct state *state, const struct entry *entry);

/* Moves the history of `earlier`, which ends at the state's checkpoint, into the state. The caller
 * frees what is left. */
void checkpoint_prepend(struct state *state, struct state *earlier);
