/* Gets a holder its copy of the thread, and then the history that each signal and the turn need.
 * Signals wait here until they can be judged, in their order. */
#pragma once

#include "log/segment/source.h"
#include "node/copy/copy.h"
#include "node/holder/driver.h"

struct loading;

/* No callback runs inside a function of this module, except that the first may in loading_start().
 */
struct loading_listener {
    /* Runs first. The callee takes the copy and may take the checkpoints. With an error of
     * log/segment/source.h instead, it must free the loading. */
    void (*loaded)(void *context, struct thread_copy *copy, struct list *checkpoints,
                   const struct error *error);

    /* Then runs whenever loading_feed() may have more to do. */
    void (*changed)(void *context);

    void *context;
};

/* Borrows `source`. */
struct loading *loading_create(struct node *node, const struct source *source,
                               struct loading_listener listener);
void loading_start(struct loading *loading);
void loading_free(struct loading *loading);

/* Copies the signals (struct store_signal), unless some are waiting already. */
void loading_add_signals(struct loading *loading, const struct list *signals);

/* Gives the core the signals that can be judged, and appends their ids to `judged_ids` for the
 * caller to free. Lets a turn go on that has got its history. */
void loading_feed(struct loading *loading, struct thread_copy *copy, struct driver *driver,
                  struct list *judged_ids);

/* Makes the next loading_feed() get every descendant's id, so that the thread can be deleted. Those
 * in a part that is damaged are given up. */
void loading_want_descendants(struct loading *loading);

bool loading_has_signals(const struct loading *loading);
bool loading_is_busy(const struct loading *loading);
