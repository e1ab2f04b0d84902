/* Asks Redis for a thread's lease, and starts a holder if it is given. */
#pragma once

#include "node/internal.h"

/* For a thread that a search has found, with the deadline that it had then. It does nothing if this
 * node holds the thread, or Redis is away. */
void claim_start(struct node *node, const char *thread_id, struct store_condition condition,
                 int64_t due_ms);

struct claim;

/* Stores a signal, and takes the thread on if it is free. `answered` runs once, later. Returns NULL
 * instead while Redis is away. */
struct claim *claim_with_signal(struct node *node, const char *thread_id, const char *ticket,
                                const char *json, bool ends_work,
                                void (*answered)(void *context, enum store_status status),
                                void *context);

/* Cancels the callback, but not the signal. Takes NULL. */
void claim_forget(struct claim *claim);
