/* A thread's state as text, to compare it with the fold of the whole log. A state that began at a
 * checkpoint is compared on all that it has. */
#pragma once

#include "core/state/state.h"

struct portrait;

/* It lasts until the seed ends. */
struct portrait *portrait_take(const struct state *state);

/* Requires it to agree with `whole`. `owner` says whose state it shows. */
void portrait_check(const struct portrait *portrait, const struct state *whole, const char *owner);
