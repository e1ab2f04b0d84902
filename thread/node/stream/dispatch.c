#include "node/stream/dispatch.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/timer.h"
#include "core/stream/stream_path.h"
#include "log/streams.h"
#include "node/holder/upkeep.h"
#include "node/stream/delivery.h"
#include "node/stream/processor_lookup.h"

enum {
    SLEEP_MS_MIN = 2000, /* a sweep would be late for a shorter wait */
};

struct dispatch {
    uv_timer_t timer;
    struct source source;
    struct delivery_lease lease;
    struct upkeep *upkeep;  /* NULL for a journal */
    int64_t archive_offset; /* through which it was claimed to be archived, or 0 */
    cJSON *cursors;
    cJSON *definitions;
    struct table deliveries; /* by slug */
    int64_t listed_offset;   /* the last when the definitions were asked for */
    bool woken;
    int64_t renewed_ms;

    /* It does one of these at a time. */
    struct store_request *request;
    struct processor_lookup *lookup;
    int64_t sent_ms;
    bool is_releasing;
};

static void drop(struct dispatch *dispatch)
{
    struct list deliveries = {0};
    table_values(&dispatch->deliveries, &deliveries);
    LIST_EACH (struct delivery, delivery, &deliveries)
        delivery_free(delivery);
    list_free(&deliveries);
    table_free(&dispatch->deliveries);
    table_remove(&dispatch->lease.node->dispatches, dispatch->lease.id);
    store_forget(dispatch->request);
    upkeep_free(dispatch->upkeep);
    processor_lookup_forget(dispatch->lookup);
    json_free(dispatch->cursors);
    json_free(dispatch->definitions);
    source_free(&dispatch->source);
    timer_close(&dispatch->timer);
}

static void on_timer(uv_timer_t *timer);

static void on_change(void *context)
{
    struct dispatch *dispatch = context;
    uv_timer_start(&dispatch->timer, on_timer, 0, 0);
}

static void on_reply(void *context, const struct store_reply *reply)
{
    struct dispatch *dispatch = context;
    struct node *node = dispatch->lease.node;
    int64_t last_offset = reply->head.place.position.offset;
    dispatch->request = NULL;
    if (reply->status != STORE_KEPT) {
        /* An event may have come between Redis's answer and now. */
        char *path = dispatch->woken && reply->status != STORE_FAILED
                         ? memory_copy_string(dispatch->lease.path)
                         : NULL;
        drop(dispatch);
        if (path)
            node->stream_grew(node, path);
        free(path);
        return;
    }
    if (!dispatch->is_releasing)
        dispatch->renewed_ms = dispatch->sent_ms;
    if (dispatch->upkeep)
        upkeep_measure(dispatch->upkeep, &reply->head);
    dispatch->lease.last_offset = MAX(dispatch->lease.last_offset, last_offset);
    dispatch->lease.is_lost |= last_offset < dispatch->listed_offset;
    on_change(dispatch);
}

/* Renews the lease, or else releases it and leaves the stream due after `wait_ms`. */
static void send_request(struct dispatch *dispatch, bool releases, int64_t wait_ms)
{
    const struct delivery_lease *lease = &dispatch->lease;
    struct store_request *request = streams_begin(
        lease->node->store, releases ? "release" : "renew", lease->path, lease->token);
    redis_command_add_integer(store_arguments(request),
                              releases ? lease->last_offset : limits.lease_ms);
    redis_command_add_integer(store_arguments(request), wait_ms == INT64_MAX ? -1 : wait_ms);
    dispatch->is_releasing = releases;
    dispatch->woken = false;
    dispatch->sent_ms = clock_steady_ms();
    dispatch->request = store_send(request, on_reply, dispatch);
    if (!dispatch->request)
        drop(dispatch);
}

static void on_lookup(void *context, cJSON *definitions)
{
    struct dispatch *dispatch = context;
    dispatch->lookup = NULL;
    json_free(dispatch->definitions);
    dispatch->definitions = definitions;
    dispatch->lease.is_lost |= !definitions;
    on_change(dispatch);
}

static void enrol(struct dispatch *dispatch, const char *slug)
{
    if (!table_get(&dispatch->deliveries, slug))
        table_put(&dispatch->deliveries, slug,
                  delivery_create(&dispatch->lease, dispatch->cursors, slug));
}

/* Returns the shortest of their waits. */
static int64_t advance_deliveries(struct dispatch *dispatch)
{
    int64_t wait_ms = INT64_MAX;
    JSON_EACH (definition, dispatch->definitions)
        enrol(dispatch, definition->string);
    JSON_EACH (cursor, dispatch->cursors) {
        enrol(dispatch, cursor->string);
        const cJSON *definition = json_get(dispatch->definitions, cursor->string);
        int64_t own_ms =
            delivery_advance(table_get(&dispatch->deliveries, cursor->string), definition);
        wait_ms = MIN(wait_ms, own_ms);
    }
    return wait_ms;
}

/* Returns whether a job is under way. */
static bool advance_upkeep(struct dispatch *dispatch)
{
    struct upkeep *upkeep = dispatch->upkeep;
    if (!upkeep)
        return false;
    if (upkeep_is_busy(upkeep))
        return true;
    /* Later events wait for the move, which would never begin if it had to include them. */
    struct upkeep_subject subject = {.offset = dispatch->archive_offset};
    if (subject.offset <= dispatch->source.head.archived_offset)
        subject.offset = dispatch->lease.last_offset;
    if (upkeep_is_due(upkeep, subject, NULL))
        upkeep_start(upkeep, subject);
    return upkeep_is_busy(upkeep);
}

static void on_timer(uv_timer_t *timer)
{
    struct dispatch *dispatch = timer->data;
    struct delivery_lease *lease = &dispatch->lease;
    int64_t renew_in_ms =
        dispatch->renewed_ms + limits.lease_ms / STORE_RENEWALS_PER_LEASE - clock_steady_ms();
    if (lease->is_lost) {
        drop(dispatch);
        return;
    }
    if (dispatch->request || dispatch->lookup)
        return;
    /* Any new event may have deployed or removed a processor. */
    if (renew_in_ms > 0 && dispatch->listed_offset < lease->last_offset) {
        dispatch->listed_offset = lease->last_offset;
        dispatch->lookup = processor_lookup_read(lease->node, lease->path, on_lookup, dispatch);
        if (!dispatch->lookup)
            drop(dispatch);
        return;
    }
    int64_t wait_ms = renew_in_ms > 0 ? advance_deliveries(dispatch) : 0;
    if (advance_upkeep(dispatch))
        wait_ms = MIN(wait_ms, SLEEP_MS_MIN - 1);
    if (renew_in_ms <= 0 || dispatch->woken) {
        /* The wake may be for a processor that was deployed above this stream. */
        if (dispatch->woken)
            dispatch->listed_offset = 0;
        send_request(dispatch, false, 0);
    } else if (wait_ms >= SLEEP_MS_MIN) {
        send_request(dispatch, true, wait_ms);
    } else if (!lease->is_lost) {
        uv_timer_start(timer, on_timer,
                       (uint64_t)(wait_ms ? MIN(wait_ms, renew_in_ms) : renew_in_ms), 0);
    }
}

void dispatch_wake(struct dispatch *dispatch)
{
    dispatch->woken = true;
    on_change(dispatch);
}

void dispatch_start(struct node *node, const char *stream_id, const char *token, int64_t sent_ms,
                    const struct store_reply *claim, bool archives)
{
    struct dispatch *dispatch = table_get(&node->dispatches, stream_id);
    if (dispatch)
        drop(dispatch);
    dispatch = memory_allocate(sizeof *dispatch);
    timer_open(&dispatch->timer, node->loop, dispatch);
    source_open(&dispatch->source, node->store, stream_id, &claim->head);
    struct delivery_lease *lease = &dispatch->lease;
    *lease = (struct delivery_lease){node,
                                     dispatch->source.log_id,
                                     dispatch->source.log_id + 1,
                                     .last_offset = claim->head.place.position.offset,
                                     .changed = on_change,
                                     .context = dispatch};
    snprintf(lease->token, sizeof lease->token, "%s", token);
    if (!stream_path_is_below(lease->path, "/threads"))
        dispatch->upkeep =
            upkeep_create(node, &dispatch->source, lease->token, archives, on_change, dispatch);
    dispatch->archive_offset = archives ? lease->last_offset : 0;
    dispatch->cursors = streams_read_cursors(claim);
    dispatch->renewed_ms = sent_ms;
    table_put(&node->dispatches, stream_id, dispatch);
    on_change(dispatch);
}

static void relist(struct dispatch *dispatch)
{
    struct list deliveries = {0};
    table_values(&dispatch->deliveries, &deliveries);
    LIST_EACH (struct delivery, delivery, &deliveries)
        delivery_withhold(delivery);
    list_free(&deliveries);
    processor_lookup_forget(dispatch->lookup);
    dispatch->lookup = NULL;
    dispatch->listed_offset = 0;
    dispatch_wake(dispatch);
}

void dispatch_relist_all(struct node *node)
{
    struct list dispatches = {0};
    table_values(&node->dispatches, &dispatches);
    LIST_EACH (struct dispatch, dispatch, &dispatches)
        relist(dispatch);
    list_free(&dispatches);
}

void dispatch_drop_all(struct node *node)
{
    struct list dispatches = {0};
    table_values(&node->dispatches, &dispatches);
    LIST_EACH (struct dispatch, dispatch, &dispatches)
        drop(dispatch);
    list_free(&dispatches);
    table_free(&node->dispatches);
    table_free(&node->processor_requests);
}
