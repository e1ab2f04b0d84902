/* A node's copy of a thread for its responses, as far behind the store as the schedule leaves it.
 */
#pragma once

#include "store.h"

/* `stored` is what `state` has just taken in, or NULL when that is first known. It may close any
 * mirror. */
typedef void mirror_listener(void *context, const struct state *state, const struct stored *stored);

struct mirror;

struct mirror *mirror_open(const struct store *store, mirror_listener *listener, void *context);
void mirror_close(struct mirror *mirror);

/* Brings it up to date. The state lasts until it is closed. */
const struct state *mirror_catch_up(struct mirror *mirror);

/* Moves one on by a few entries. Returns false if none is behind. */
bool mirror_advance(void);
