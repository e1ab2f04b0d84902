#include "node/node.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/random.h"
#include "base/system/timer.h"
#include "log/archive/archive.h"
#include "log/hook_calls.h"
#include "log/keys.h"
#include "log/probe.h"
#include "log/sweep.h"
#include "log/upgrade.h"
#include "log/usage/activity.h"
#include "log/usage/usage_ledger.h"
#include "log/user_data/erase_order.h"
#include "node/archiver.h"
#include "node/delete_hooks.h"
#include "node/fork/sidebar_remover.h"
#include "node/holder/holder.h"
#include "node/internal.h"
#include "node/mirror/mirror.h"
#include "node/schedule.h"
#include "node/signal_sender.h"
#include "node/stream/dispatch.h"
#include "node/user_data/eraser.h"

enum {
    DRAIN_POLL_MS = 10,
    HANDOVER_MS_MAX = 2000, /* after the grace, for a Redis that is slow to answer */
};

static void on_wake(void *context, const char *log_id)
{
    schedule_wake(context, log_id);
}

static void on_due(void *context, const char *member, int64_t due_ms)
{
    struct node *node = context;
    if (member[0] == ARCHIVER_DUE_MARK && node->archiver)
        archiver_remove(node->archiver, member);
    else if (member[0] == ARCHIVER_DUE_MARK)
        sweep_ignore(node->sweep, member, due_ms);
    else if (member[0] == HOOK_CALL_DUE_MARK)
        delete_hooks_add(node->delete_hooks, member);
    else if (member[0] == ERASE_ORDER_DUE_MARK)
        eraser_add(node->eraser, member);
    else if (upgrade_is_done(node->upgrade, keys_partition(member)))
        schedule_found(node, member, due_ms);
}

static void schedule_declared(struct node *node)
{
    JSON_EACH (definition, node->settings.processors->declared)
        schedule_stream(node, json_get_string(definition, "path"));
}

static void announce(void *context)
{
    struct node *node = context;
    if (node->announced || node_count_ready_partitions(node) < PARTITION_COUNT)
        return;
    node->announced = true;
    schedule_declared(node);
    node->settings.ready(node->settings.context);
}

static void on_connections_change(void *context)
{
    struct node *node = context;
    upgrade_resume(node->upgrade);
    announce(node);
}

static struct sweep_retention retention_of(const struct node *node)
{
    return (struct sweep_retention){node->settings.threads_retention_ms,
                                    node->settings.streams_retention_ms};
}

/* No sooner, or its search for idle threads would miss those that are yet to be converted. */
static void start_sweep(struct node *node)
{
    if (node->sweep)
        return;
    node->sweep = sweep_start(node->loop, node->store, retention_of(node), on_due, node);
    node->delete_hooks = delete_hooks_start(node);
    node->eraser = eraser_start(node);
    if (node->archive)
        node->archiver = archiver_start(node);
}

static void on_upgraded(void *context)
{
    start_sweep(context);
    announce(context);
}

struct node *node_start(uv_loop_t *loop, const struct node_settings *settings)
{
    struct node *node = memory_allocate(sizeof *node);
    node->loop = loop;
    node->settings = *settings;
    node->stream_grew = schedule_stream;
    timer_open(&node->drain_timer, loop, node);
    node->stirred = soon_create(loop, holder_step);
    node->http = http_client_create(loop);
    if (settings->archive)
        node->archive = archive_open(loop, node->http, settings->archive);
    node->signal_sender = signal_sender_create(node);
    node->sidebar_remover = sidebar_remover_create(node);
    random_token(node->node_id);
    node->store = store_open(loop, settings->address, settings->replica_count, node->archive);
    node->ledger = usage_ledger_open(node->store, node->node_id);
    node->activity = activity_open(node->store);
    node->cache = cache_create(loop);
    struct shards *shards = store_shards(node->store);
    node->upgrade = upgrade_start(loop, node->store, on_upgraded, node);
    node->probe = probe_open(loop, node->store, node->node_id);

    bool is_sharded = settings->address->topology == REDIS_CLUSTER;
    node->feed = feed_open(loop, shards, is_sharded, on_connections_change, node);
    for (unsigned partition = 0; partition < (is_sharded ? PARTITION_COUNT : 1); partition++) {
        char *channel = keys_node_channel(settings->address, partition, node->node_id);
        struct feed_listener listener = {announce, on_wake, node};
        list_append(&node->wakes, feed_subscribe(node->feed, partition, channel, listener));
        free(channel);
    }
    return node;
}

void node_reconfigure(struct node *node, const struct node_settings *settings)
{
    node->settings = *settings;
    if (node->sweep)
        sweep_set_retention(node->sweep, retention_of(node));
    dispatch_relist_all(node);
    if (node->announced)
        schedule_declared(node);
}

static void for_each_holder(struct node *node, void (*visit)(struct holder *holder))
{
    struct list holders = {0};
    table_values(&node->holders, &holders);
    LIST_EACH (struct holder, holder, &holders)
        visit(holder);
    list_free(&holders);
}

static void on_drain_timer(uv_timer_t *timer)
{
    struct node *node = timer->data;
    int64_t late_ms = clock_steady_ms() - node->grace_until_ms;
    if (late_ms >= 0 && !node->abandoning) {
        node->abandoning = true;
        for_each_holder(node, holder_leave);
    }
    bool gives_up = late_ms >= HANDOVER_MS_MAX || (late_ms >= 0 && !node_is_ready(node, NULL));
    if (gives_up || (node->holders.count == 0 && node->claim_count == 0 &&
                     usage_ledger_is_settled(node->ledger) && activity_flush(node->activity))) {
        uv_timer_stop(timer);
        node->drained(node->drained_context);
    }
}

void node_drain(struct node *node, int64_t grace_ms, void (*drained)(void *context), void *context)
{
    int64_t until_ms = clock_steady_ms() + grace_ms;
    if (!node->draining || until_ms < node->grace_until_ms)
        node->grace_until_ms = until_ms;
    if (node->draining)
        return;
    node->draining = true;
    node->drained = drained;
    node->drained_context = context;
    for_each_holder(node, holder_leave);
    uv_timer_start(&node->drain_timer, on_drain_timer, 0, DRAIN_POLL_MS);
}

void node_stop(struct node *node)
{
    eraser_stop(node->eraser);
    for_each_holder(node, holder_drop);
    dispatch_drop_all(node);
    mirror_drop_all(node);
    cache_free(node->cache);

    LIST_EACH (struct feed_subscription, subscription, &node->wakes)
        feed_unsubscribe(subscription);
    list_free(&node->wakes);
    feed_close(node->feed);
    archiver_stop(node->archiver);
    delete_hooks_stop(node->delete_hooks);
    upgrade_stop(node->upgrade);
    if (node->sweep)
        sweep_stop(node->sweep);
    probe_close(node->probe);
    store_close(node->store);
    usage_ledger_close(node->ledger);
    activity_close(node->activity);
    table_free(&node->tenant_call_counts);
    archive_close(node->archive);
    http_client_free(node->http);
    tool_free(node->signal_sender);
    tool_free(node->sidebar_remover);
    table_free(&node->holders);
    list_free(&node->starved);
    soon_free(node->stirred);
    timer_close(&node->drain_timer);
}
