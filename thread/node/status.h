/* How a thread stands, read once. It leaves out earlier history, the shared state and all events,
 * so it costs the same for any thread. */
#pragma once

#include "core/state/state.h"
#include "node/node.h"

struct status_read;

/* Runs once, later, with a state that is borrowed, or else an error with a code for clients. */
typedef void status_answered(void *context, const struct state *state, const struct error *error);

/* Borrows `sender`, to whom the thread must be open. Returns NULL instead while Redis is away. */
struct status_read *status_read(struct node *node, const char *thread_id,
                                const struct sender *sender, status_answered *answered,
                                void *context);

/* Cancels the callback. */
void status_forget(struct status_read *read);
