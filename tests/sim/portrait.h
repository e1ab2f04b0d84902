/* A state as text, one line for each part, so that two can be compared and the difference read. */
#pragma once

#include "core/state/state.h"

/* Replaces what `text` holds. */
void portrait_write(struct buffer *text, const struct state *state);
