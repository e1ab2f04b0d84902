/* A node's copy of a thread that someone there is watching, whichever node runs it. It is built
 * only from what Redis has stored, so nothing is shown before it is safe. Watchers share one
 * mirror. */
#pragma once

#include "core/state/state.h"
#include "node/internal.h"
#include "node/reading.h"

struct mirror_watch;

/* No callback runs inside a function of this module, and each may end any watch. */
struct mirror_listener {
    /* The mirror has all that was stored before the watch began. */
    void (*ready)(void *context, const struct thread_reading *reading);

    /* The state has taken in one more entry. */
    void (*entry)(void *context, const struct entry *entry);

    /* The thread cannot be read, or followed any further. The watch must be ended. */
    void (*failed)(void *context, const struct error *error);

    void *context;
};

/* `resume` may be NULL. If the log from that place is still there, the watch is ready at that place
 * instead, and is then given every later entry. */
struct mirror_watch *mirror_watch(struct node *node, const char *thread_id,
                                  const struct thread_place *resume,
                                  struct mirror_listener listener);
void mirror_unwatch(struct mirror_watch *watch);

/* Gives the thread's mirrors a batch that this node has stored, without waiting for it to be
 * published. Callbacks run inside it. */
void mirror_tell(struct node *node, const char *thread_id, const struct thread_place *from,
                 const char *lines);

/* Whether this node is among the listeners of the thread's channel. */
bool mirror_listens(const struct node *node, const char *thread_id);

/* Fails the watches that remain. */
void mirror_drop_all(struct node *node);
