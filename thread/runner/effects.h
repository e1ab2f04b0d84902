/* The model and tool calls of one held thread. The state says which attempts are running, and this
 * makes it so and reports back to the core. */
#pragma once

#include "core/core.h"
#include "runner/node.h"

struct effects;

/* Borrows all of its arguments. `changed` runs after each report, and may not free the effects. */
struct effects *effects_create(struct runner *runner, const char *thread_id, struct core *core,
                               const struct state *state, void (*changed)(void *context),
                               void *context);

/* Cancels every call. */
void effects_free(struct effects *effects);

/* Starts the attempts whose records, up to `stored_offset`, are safe in the store. */
void effects_start(struct effects *effects, int64_t stored_offset);

/* Cancels the calls that the state no longer wants. */
void effects_cancel_stale(struct effects *effects);
