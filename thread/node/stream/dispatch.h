/* A stream whose processors this node runs, under a lease as a thread's. It ends itself when all of
 * them have caught up or wait for long. If it cannot tell what Redis has stored, it ends too, and
 * whoever claims the stream next reads the cursors afresh. */
#pragma once

#include "node/internal.h"

/* Claims the stream, or wakes whoever holds it. */
void dispatch_start(struct node *node, const char *path);

/* Makes it look for new events, if this node holds the stream. */
void dispatch_wake(const struct node *node, const char *path);

/* Abandons every stream, and leaves the leases to run out. */
void dispatch_drop_all(struct node *node);
