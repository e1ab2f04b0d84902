/* The `forwardedProps` of runs. Apps put tokens in them, so they stay out of the journal: they are
 * stored beside it, by the offset of the record that brought them, while a turn needs them. Only
 * the lease holder's state has them. */
#pragma once

#include "base/json/json.h"
#include "base/list.h"

struct state;

/* Copies `props`, and does nothing for NULL. */
void forwarded_add(struct state *state, int64_t offset, const cJSON *props);

/* Those of the open turn, or NULL. */
const cJSON *forwarded_of_turn(const struct state *state);

/* Drops those that no turn needs any more, and appends what the store must change: an offset, then
 * the JSON to keep there or an empty string for none. The caller frees the strings. */
void forwarded_take_changes(struct state *state, struct list *changes);

/* Takes in what the store has, as such pairs. */
void forwarded_restore(struct state *state, const struct list *pairs);

void forwarded_free(struct state *state);
