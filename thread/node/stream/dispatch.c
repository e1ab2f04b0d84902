#include "node/stream/dispatch.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/timer.h"
#include "log/keys.h"
#include "log/streams.h"
#include "node/stream/delivery.h"
#include "node/stream/processor_lookup.h"

enum {
    SLEEP_MS_MIN = 2000, /* a sweep would be late for a shorter wait */
};

struct dispatch {
    uv_timer_t timer;
    struct delivery_lease lease;
    cJSON *cursors; /* NULL until it is claimed */
    cJSON *definitions;
    struct table deliveries; /* by slug */
    int64_t listed_offset;   /* the last when the definitions were asked for */
    bool woken;
    int64_t renewed_ms;

    /* It does one of these at a time. */
    struct streams_call *call;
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
    table_remove(&dispatch->lease.node->dispatches, dispatch->lease.path);
    streams_forget(dispatch->call);
    processor_lookup_forget(dispatch->lookup);
    json_free(dispatch->cursors);
    json_free(dispatch->definitions);
    free(dispatch->lease.path);
    timer_close(&dispatch->timer);
}

static void on_timer(uv_timer_t *timer);

static void on_change(void *context)
{
    struct dispatch *dispatch = context;
    uv_timer_start(&dispatch->timer, on_timer, 0, 0);
}

static void on_reply(void *context, const struct streams_reply *reply)
{
    struct dispatch *dispatch = context;
    struct node *node = dispatch->lease.node;
    dispatch->call = NULL;
    if (reply->status != STREAMS_OK) {
        /* An event may have come between Redis's answer and now. */
        char *path = dispatch->woken && reply->status != STREAMS_FAILED
                         ? memory_copy_string(dispatch->lease.path)
                         : NULL;
        drop(dispatch);
        if (path)
            dispatch_start(node, path);
        free(path);
        return;
    }
    if (!dispatch->cursors)
        dispatch->cursors = streams_read_cursors(reply);
    if (!dispatch->is_releasing)
        dispatch->renewed_ms = dispatch->sent_ms;
    dispatch->is_releasing = false;
    dispatch->lease.last_offset = MAX(dispatch->lease.last_offset, reply->last_offset);
    dispatch->lease.is_lost |= reply->last_offset < dispatch->listed_offset;
    on_change(dispatch);
}

static void send_call(struct dispatch *dispatch, struct streams_call *call)
{
    dispatch->woken = false;
    dispatch->sent_ms = clock_steady_ms();
    dispatch->call = streams_send(call, on_reply, dispatch);
    if (!dispatch->call)
        drop(dispatch);
}

static struct streams_call *begin_call(const struct dispatch *dispatch, const char *operation)
{
    const struct delivery_lease *lease = &dispatch->lease;
    struct streams_call *call = streams_begin(lease->node->store, operation, lease->path);
    streams_add(call, lease->token);
    return call;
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
        const char *url = json_get_string(json_get(dispatch->definitions, cursor->string), "url");
        int64_t own_ms = delivery_advance(table_get(&dispatch->deliveries, cursor->string), url);
        wait_ms = MIN(wait_ms, own_ms);
    }
    return wait_ms;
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
    if (dispatch->call || dispatch->lookup)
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
    if (renew_in_ms <= 0 || dispatch->woken) {
        struct streams_call *call = begin_call(dispatch, "renew");
        /* The wake may be for a processor that was deployed above this stream. */
        if (dispatch->woken)
            dispatch->listed_offset = 0;
        streams_add_integer(call, limits.lease_ms);
        send_call(dispatch, call);
    } else if (wait_ms >= SLEEP_MS_MIN) {
        struct streams_call *call = begin_call(dispatch, "release");
        streams_add_integer(call, lease->last_offset);
        streams_add_integer(call, wait_ms == INT64_MAX ? -1 : wait_ms);
        dispatch->is_releasing = true;
        send_call(dispatch, call);
    } else if (!lease->is_lost) {
        uv_timer_start(timer, on_timer,
                       (uint64_t)(wait_ms ? MIN(wait_ms, renew_in_ms) : renew_in_ms), 0);
    }
}

void dispatch_wake(const struct node *node, const char *path)
{
    struct dispatch *dispatch = table_get(&node->dispatches, path);
    if (!dispatch)
        return;
    dispatch->woken = true;
    on_change(dispatch);
}

void dispatch_start(struct node *node, const char *path)
{
    dispatch_wake(node, path);
    if (node->draining || table_get(&node->dispatches, path))
        return;
    struct dispatch *dispatch = memory_allocate(sizeof *dispatch);
    timer_open(&dispatch->timer, node->loop, dispatch);
    dispatch->lease = (struct delivery_lease){node, memory_copy_string(path), .changed = on_change,
                                              .context = dispatch};
    random_token(dispatch->lease.token);
    table_put(&node->dispatches, path, dispatch);
    struct streams_call *call = streams_begin(node->store, "claim", path);
    streams_add_claim(
        call, &(struct store_claim){dispatch->lease.token, node->node_id,
                                    store_may_take_over(node->store, keys_stream_partition(path))});
    send_call(dispatch, call);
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
