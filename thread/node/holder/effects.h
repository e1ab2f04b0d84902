/* The model and tool calls of one held thread. The state says which attempts are running, and this
 * makes it so and reports back to the core. */
#pragma once

#include "core/core.h"
#include "node/internal.h"

struct effects;

/* Borrows all of its arguments. `changed` runs after each report, and may not free the effects. */
struct effects *effects_create(struct node *node, const char *thread_id, struct core *core,
                               const struct state *state, void (*changed)(void *context),
                               void *context);

/* Both cancel every call, without telling the core. */
void effects_free(struct effects *effects);
void effects_cancel_all(struct effects *effects);

/* Takes back a model call that has not started, for a core that is paused. */
void effects_withdraw(struct effects *effects);

/* Stops reading from the model or upstream agent, or goes on. */
void effects_pause(struct effects *effects, bool paused);

bool effects_is_busy(const struct effects *effects);

/* Starts the attempts whose records, up to `stored_offset`, are safe in the store, and an
 * announcement that is due. A model call that has no place yet waits, and `changed` runs when there
 * may be one. */
void effects_start(struct effects *effects, int64_t stored_offset);

/* Cancels the calls that the state no longer wants. */
void effects_cancel_stale(struct effects *effects);
