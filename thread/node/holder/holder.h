/* A thread whose lease this node holds. It feeds the core, stores what comes out, one batch at a
 * time, and starts each effect once its intent is stored. It ends itself when the thread needs no
 * node, or when it has lost the lease. */
#pragma once

#include "node/internal.h"

struct holder;

/* Takes on a thread that was claimed with `token`, in a request sent at `sent_ms` on the steady
 * clock. An unreadable thread is logged and left to other nodes. If the holder `archives`, it moves
 * a thread that stays at rest to the archive. */
void holder_start(struct node *node, const char *thread_id, const char *token, int64_t sent_ms,
                  const struct store_reply *claim, bool archives);

/* For the node's queue of stirred holders. */
void holder_step(void *item);

/* Makes it look for signals. */
void holder_wake(struct holder *holder);

/* Makes it hand the thread over when its calls have ended, or at once if the grace is over. */
void holder_leave(struct holder *holder);

/* Abandons its calls and whatever it has not stored, and leaves the lease to run out. */
void holder_drop(struct holder *holder);
