/* A node's copy of a thread that someone there is watching, whichever node runs it. It is built
 * only from what Redis has stored, so nothing is shown before it is safe. Watchers share one
 * mirror. */
#pragma once

#include "core/signal/signal.h"
#include "core/state/state.h"
#include "node/internal.h"
#include "node/mirror/bypass.h"
#include "node/reading.h"

struct mirror_watch;

/* No callback runs inside a function of this module, and each may end any watch. */
struct mirror_listener {
    /* Whether a state that lacks earlier history has enough of it. May be NULL, for any will do. */
    bool (*has_enough)(void *context, const struct state *state, struct view_cache *cache);

    /* The mirror has all that was stored before the watch began. The reading lasts as long as the
     * watch, and what it points to may be exchanged between callbacks. */
    void (*ready)(void *context, const struct thread_reading *reading);

    /* The state has taken in one more entry. */
    void (*entry)(void *context, const struct entry *entry);

    /* The thread cannot be read, or followed any further. The watch must be ended. */
    void (*failed)(void *context, const struct error *error);

    void *context;

    /* Returns true, and fills `sink`, if that can take bare deltas of the same type and id as
     * `like` in place of `entry`, until the next entry comes. May be NULL. */
    bool (*find_sink)(void *context, const struct event *like, struct delta_sink *sink);
};

/* Each pointer may be NULL. The last two are borrowed until the watch is ready. */
struct mirror_options {
    /* If the log from there is still kept, the watch is ready at that place instead, and is then
     * given every later entry. */
    const struct thread_place *resume;

    const struct sender *sender; /* is refused before anything is loaded, if that can be told */
    const struct signal *signal; /* that the state must have the history to judge */

    /* It may end at once, or bring the thread's holder to this node, and neither needs a
     * subscription. So it need not be given what other nodes store. */
    bool is_provisional;
};

struct mirror_watch *mirror_watch(struct node *node, const char *thread_id,
                                  struct mirror_options options, struct mirror_listener listener);
void mirror_unwatch(struct mirror_watch *watch);

/* Ends a watch's being provisional. It is then given what it has missed. */
void mirror_confirm(struct mirror_watch *watch);

/* Gives the thread's mirrors a batch that this node has stored. Callbacks run inside it. */
void mirror_tell(struct node *node, const char *thread_id, const struct thread_place *from,
                 const char *lines);

/* For when this node's holder has gone, so that they must hear from other nodes. */
void mirror_lose_holder(struct node *node, const char *thread_id);

/* Calls bypass_open() for the thread's mirror, if it has just one. */
void mirror_open_bypass(struct node *node, const char *thread_id, struct bypass **slot,
                        const struct bypass_start *start);

/* Whether this node is among the listeners of the thread's channel. */
bool mirror_listens(const struct node *node, const char *thread_id);

/* Fails the watches that remain. */
void mirror_drop_all(struct node *node);
