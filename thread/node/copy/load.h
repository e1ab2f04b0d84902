/* Makes a copy of a thread: it reads a checkpoint, and folds the log from there. If a record
 * changes something older than that checkpoint, it starts again from an earlier one. */
#pragma once

#include "log/segment/source.h"
#include "node/copy/copy.h"

struct load_order {
    struct thread_place through;
    struct position events_after; /* the position of `through`, for no events */
    bool needs_events;            /* or else it does without those that turn out to be gone */

    /* It starts at the last checkpoint at or before this offset, or that many before that one. */
    int64_t latest_offset;
    size_t skip_count;
    struct thread_copy *cached; /* or from this, which is taken over and may be NULL */

    bool omits_shared_state;
    bool makes_checkpoints; /* see node/copy/folding.h */
};

/* The order for the thread as it stands. */
struct load_order load_order_latest(const struct log_head *head);

/* Returns the copy if nothing has to be read for it, and then the order is spent. Otherwise NULL.
 */
struct thread_copy *load_at_once(const struct source *source, struct load_order *order);

struct load;

/* Runs once, later. The callee takes the copy and may take the checkpoints, or else gets an error
 * of log/segment/source.h. */
typedef void load_finished(void *context, struct thread_copy *copy, struct list *checkpoints,
                           const struct error *error);

/* For an order that load_at_once() has not met. Copies the source. Returns NULL instead while Redis
 * is away. */
struct load *load_start(const struct source *source, struct load_order order,
                        load_finished *finished, void *context);

/* Cancels the callback. Takes NULL. */
void load_forget(struct load *load);
