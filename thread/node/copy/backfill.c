#include "node/copy/backfill.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "core/state/checkpoint.h"
#include "log/segment/index.h"
#include "node/copy/load.h"

struct backfill {
    struct source source;
    struct thread_copy *copy;
    struct backfill_need need;
    backfill_finished *finished;
    size_t skip_count; /* each step goes twice as far as the last */

    /* It waits for one of these at a time. */
    struct index_lookup *lookup;
    struct load *load;
};

static bool lacks_offset(const struct thread_copy *copy, int64_t offset)
{
    return offset && offset <= copy->state.history.base_offset;
}

bool backfill_is_needed(const struct thread_copy *copy, const struct backfill_need *need)
{
    return copy->state.history.base_offset &&
           ((need->ids && need->ids->count) || lacks_offset(copy, need->offset) ||
            (need->has_enough && !need->has_enough(need->context)));
}

void backfill_forget(struct backfill *backfill)
{
    if (!backfill)
        return;
    index_forget(backfill->lookup);
    load_forget(backfill->load);
    source_free(&backfill->source);
    free(backfill);
}

static void finish(struct backfill *backfill, const struct error *error)
{
    backfill->finished(backfill->need.context, error);
    backfill_forget(backfill);
}

static bool load_earlier(struct backfill *backfill);

static void go_on(struct backfill *backfill)
{
    struct error error;
    if (!backfill_is_needed(backfill->copy, &backfill->need))
        finish(backfill, NULL);
    else if (!load_earlier(backfill) && !store_unavailable(&error))
        finish(backfill, &error);
}

static void on_loaded(void *context, struct thread_copy *earlier, struct list *checkpoints,
                      const struct error *error)
{
    (void)checkpoints;
    struct backfill *backfill = context;
    backfill->load = NULL;
    if (error) {
        finish(backfill, error);
        return;
    }
    checkpoint_prepend(&backfill->copy->state, &earlier->state);
    backfill->copy->folded_bytes += earlier->folded_bytes;
    copy_free(store_loop(backfill->source.store), earlier);
    go_on(backfill);
}

static bool load_earlier(struct backfill *backfill)
{
    struct position base = {backfill->copy->state.history.base_offset, 0};
    struct load_order order = {{.position = base}, base, .latest_offset = base.offset - 1};
    if (lacks_offset(backfill->copy, backfill->need.offset)) {
        order.latest_offset = backfill->need.offset - 1;
    } else {
        order.skip_count = backfill->skip_count;
        backfill->skip_count = 2 * backfill->skip_count + 1;
    }
    backfill->load = load_start(&backfill->source, order, on_loaded, backfill);
    return backfill->load != NULL;
}

static void on_lookup(void *context, int64_t offset, const struct error *error)
{
    struct backfill *backfill = context;
    backfill->lookup = NULL;
    if (offset)
        backfill->need.offset = backfill->need.offset ? MIN(offset, backfill->need.offset) : offset;
    if (error)
        finish(backfill, error);
    else
        go_on(backfill);
}

struct backfill *backfill_start(const struct source *source, struct thread_copy *copy,
                                const struct backfill_need *need, backfill_finished *finished)
{
    struct backfill *backfill = memory_allocate(sizeof *backfill);
    *backfill = (struct backfill){.copy = copy, .need = *need, .finished = finished};
    source_copy(&backfill->source, source);
    backfill->need.ids = NULL;
    size_t id_count = need->ids ? need->ids->count : 0;
    /* A client that names so many holds about all of the conversation. */
    if (id_count > INDEX_IDS_MAX)
        backfill->need.offset = 1;
    else if (id_count)
        backfill->lookup = index_find(source, need->ids, on_lookup, backfill);
    if (id_count && id_count <= INDEX_IDS_MAX ? backfill->lookup != NULL : load_earlier(backfill))
        return backfill;
    backfill_forget(backfill);
    return NULL;
}
