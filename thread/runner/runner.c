#include "runner/runner.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/timer.h"
#include "runner/courier.h"
#include "runner/dispatch.h"
#include "runner/holder.h"
#include "runner/mirror.h"
#include "runner/node.h"
#include "store/appender.h"
#include "store/keys.h"
#include "store/probe.h"
#include "store/streams.h"
#include "store/sweep.h"

enum {
    DRAIN_POLL_MS = 10,
    REPORT_INTERVAL_MS = 60000,
    HANDOVER_MS_MAX = 2000, /* after the grace, for a Redis that is slow to answer */
};

/* Also stands for a sweep's claim, which has no signal and no callback. */
struct submission {
    struct runner *runner;
    char *thread_id;
    char token[RANDOM_TOKEN_BYTES];
    int64_t sent_ms;
    int64_t due_ms; /* as the sweep found it */
    struct store_claim claim;
    void (*answered)(void *context, enum store_status status);
    void *context;
};

/* When Redis comes back every lease has run out, and their holders get time to renew them. */
bool runner_may_take_over(const struct runner *runner, unsigned partition)
{
    return shards_calm_ms(store_shards(runner->store), partition) >= STORE_LEASE_MS;
}

static struct submission *prepare(struct runner *runner, const char *thread_id)
{
    struct submission *submission = memory_allocate(sizeof *submission);
    submission->runner = runner;
    runner->submission_count++;
    submission->thread_id = memory_copy_string(thread_id);
    random_token(submission->token);
    submission->sent_ms = clock_steady_ms();

    bool settled = runner_may_take_over(runner, keys_partition(thread_id));
    submission->claim = (struct store_claim){submission->token, runner->node_id,
                                             settled && !table_get(&runner->holders, thread_id)};
    return submission;
}

static void discard(struct submission *submission)
{
    submission->runner->submission_count--;
    free(submission->thread_id);
    free(submission);
}

static void on_wake(void *context, const char *thread_id)
{
    const struct runner *runner = context;
    struct holder *holder = table_get(&runner->holders, thread_id);
    if (thread_id[0] == STREAMS_DUE_MARK)
        dispatch_wake(runner, thread_id + 1);
    if (holder)
        holder_wake(holder);
}

/* Such a thread stays due until a node of that release takes it. */
static void ignore_newer(struct runner *runner, const char *thread_id, int64_t due_ms)
{
    sweep_ignore(runner->sweep, thread_id, due_ms);
    if (clock_steady_ms() < runner->quiet_until_ms)
        return;
    runner->quiet_until_ms = clock_steady_ms() + REPORT_INTERVAL_MS;
    log_warning("thread %s is due, but " STORE_NEWER_MESSAGE, thread_id);
}

static void on_claim(void *context, const struct store_reply *reply)
{
    struct submission *submission = context;
    if (reply->status == STORE_NEWER && !submission->answered)
        ignore_newer(submission->runner, submission->thread_id, submission->due_ms);
    if (reply->status == STORE_CLAIMED)
        holder_start(submission->runner, submission->thread_id, submission->token,
                     submission->sent_ms, reply);
    if (submission->answered)
        submission->answered(submission->context, reply->status);
    discard(submission);
}

struct submission *runner_submit(struct runner *runner, const char *thread_id, const char *ticket,
                                 const char *json,
                                 void (*answered)(void *context, enum store_status status),
                                 void *context)
{
    struct submission *submission = prepare(runner, thread_id);
    submission->answered = answered;
    submission->context = context;
    if (store_signal(runner->store, thread_id, &submission->claim, ticket, json, on_claim,
                     submission))
        return submission;
    discard(submission);
    return NULL;
}

void runner_forget(struct submission *submission)
{
    if (submission)
        submission->answered = NULL;
}

static void on_due(void *context, const char *thread_id, int64_t due_ms)
{
    struct runner *runner = context;
    if (thread_id[0] == STREAMS_DUE_MARK) {
        dispatch_start(runner, thread_id + 1);
        return;
    }
    if (runner->draining || table_get(&runner->holders, thread_id))
        return;
    struct submission *submission = prepare(runner, thread_id);
    submission->due_ms = due_ms;
    if (!store_claim(runner->store, thread_id, &submission->claim, due_ms != SWEEP_NOT_DUE,
                     on_claim, submission))
        discard(submission);
}

static unsigned count_ready_partitions(const struct runner *runner)
{
    unsigned count = 0;
    for (unsigned partition = 0; partition < KEYS_PARTITION_COUNT; partition++)
        count += shards_is_ready(store_shards(runner->store), partition) &&
                 feed_is_live(runner->wakes.items[partition % runner->wakes.count]);
    return count;
}

bool runner_is_ready(const struct runner *runner, const char *thread_id)
{
    if (!thread_id)
        return count_ready_partitions(runner) > 0;
    return shards_is_ready(store_shards(runner->store), keys_partition(thread_id));
}

struct probe *runner_probe(const struct runner *runner)
{
    return runner->probe;
}

struct store *runner_store(const struct runner *runner)
{
    return runner->store;
}

static void announce(void *context)
{
    struct runner *runner = context;
    if (runner->announced || count_ready_partitions(runner) < KEYS_PARTITION_COUNT)
        return;
    runner->announced = true;
    JSON_EACH (definition, runner->settings.processors->declared)
        dispatch_start(runner, json_get_string(definition, "path"));
    runner->settings.ready(runner->settings.context);
}

struct runner *runner_start(uv_loop_t *loop, const struct runner_settings *settings)
{
    struct runner *runner = memory_allocate(sizeof *runner);
    runner->loop = loop;
    runner->settings = *settings;
    timer_open(&runner->drain_timer, loop, runner);
    runner->stirred = soon_create(loop, holder_step);
    runner->http = http_client_create(loop);
    runner->courier = courier_create(runner);
    random_token(runner->node_id);
    runner->store = store_open(loop, settings->address, settings->replica_count);
    struct shards *shards = store_shards(runner->store);
    runner->appender = appender_create(loop, shards, settings->address);
    runner->sweep = sweep_start(loop, shards, settings->threads_retention_ms, on_due, runner);
    runner->probe = probe_open(loop, runner->store, runner->node_id);

    bool is_sharded = settings->address->topology == REDIS_CLUSTER;
    runner->feed = feed_open(loop, shards, is_sharded, announce, runner);
    for (unsigned partition = 0; partition < (is_sharded ? KEYS_PARTITION_COUNT : 1); partition++) {
        char *channel = keys_node_channel(settings->address, partition, runner->node_id);
        struct feed_listener listener = {announce, on_wake, runner};
        list_append(&runner->wakes, feed_subscribe(runner->feed, partition, channel, listener));
        free(channel);
    }
    return runner;
}

static void visit_holders(struct runner *runner, void (*visit)(struct holder *holder))
{
    struct list holders = {0};
    table_values(&runner->holders, &holders);
    LIST_EACH (struct holder, holder, &holders)
        visit(holder);
    list_free(&holders);
}

static void on_drain_timer(uv_timer_t *timer)
{
    struct runner *runner = timer->data;
    int64_t late_ms = clock_steady_ms() - runner->grace_until_ms;
    if (late_ms >= 0 && !runner->abandoning) {
        runner->abandoning = true;
        visit_holders(runner, holder_leave);
    }
    bool gives_up = late_ms >= HANDOVER_MS_MAX || (late_ms >= 0 && !runner_is_ready(runner, NULL));
    if (gives_up || (runner->holders.count == 0 && runner->submission_count == 0)) {
        uv_timer_stop(timer);
        runner->drained(runner->drained_context);
    }
}

void runner_drain(struct runner *runner, int64_t grace_ms, void (*drained)(void *context),
                  void *context)
{
    int64_t until_ms = clock_steady_ms() + grace_ms;
    if (!runner->draining || until_ms < runner->grace_until_ms)
        runner->grace_until_ms = until_ms;
    if (runner->draining)
        return;
    runner->draining = true;
    runner->drained = drained;
    runner->drained_context = context;
    visit_holders(runner, holder_leave);
    uv_timer_start(&runner->drain_timer, on_drain_timer, 0, DRAIN_POLL_MS);
}

void runner_stop(struct runner *runner)
{
    visit_holders(runner, holder_drop);
    dispatch_drop_all(runner);
    mirror_drop_all(runner);

    LIST_EACH (struct feed_subscription, subscription, &runner->wakes)
        feed_unsubscribe(subscription);
    list_free(&runner->wakes);
    feed_close(runner->feed);
    sweep_stop(runner->sweep);
    probe_close(runner->probe);
    appender_free(runner->appender);
    store_close(runner->store);
    http_client_free(runner->http);
    tool_free(runner->courier);
    table_free(&runner->holders);
    list_free(&runner->starved);
    soon_free(runner->stirred);
    timer_close(&runner->drain_timer);
}
