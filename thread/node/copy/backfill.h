/* Puts earlier history in front of a copy, until someone has enough. The copy stays in use
 * meanwhile, and may move on. */
#pragma once

#include "log/segment/source.h"
#include "node/copy/copy.h"

struct backfill_need {
    const struct list *ids; /* it needs all since the first record with any of these; may be NULL */
    int64_t offset;         /* and since this record, unless that is 0 */
    bool (*has_enough)(void *context); /* and until this is true, unless it is NULL */
    void *context;
};

/* If not, there is nothing to start. */
bool backfill_is_needed(const struct thread_copy *copy, const struct backfill_need *need);

struct backfill;

/* Runs once, later, with the need's context. `error` is NULL, or one of log/segment/source.h. */
typedef void backfill_finished(void *context, const struct error *error);

/* Borrows the copy, which may have one backfill at a time, and is done with the ids when it
 * returns. Returns NULL instead while Redis is away. */
struct backfill *backfill_start(const struct source *source, struct thread_copy *copy,
                                const struct backfill_need *need, backfill_finished *finished);

/* Cancels the callback. Takes NULL. */
void backfill_forget(struct backfill *backfill);
