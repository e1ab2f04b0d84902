/* The messages that no summary stands for, which are what a model is given. A state that began at a
 * checkpoint has them in its transcript, or the first of them in `history.recent`. */
#pragma once

#include "core/state/state.h"

/* Whether the state has them all. */
bool unsummarised_are_known(const struct state *state);

/* Fills an empty list with them, borrowed, and returns the summary before them or NULL. The list
 * ends where the transcript does. */
const struct summary *unsummarised_list(const struct state *state, struct list *messages);

/* The index in that list of a position in the transcript. It is past the list's end for one that
 * the summary stands for. */
size_t unsummarised_index(const struct state *state, const struct list *messages, size_t position);

/* The position of the first of them that is in the transcript. */
size_t unsummarised_first_position(const struct state *state);
