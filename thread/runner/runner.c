#include "runner/runner.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/timer.h"
#include "runner/holder.h"
#include "runner/mirror.h"
#include "runner/node.h"
#include "store/keys.h"
#include "store/sweep.h"

enum {
    DRAIN_POLL_MS = 10,
    HANDOVER_MS_MAX = 2000, /* after the grace, for a Redis that is slow to answer */
};

/* Also stands for a sweep's claim, which has no signal and no callback. */
struct submission {
    struct runner *runner;
    char *thread_id;
    char token[RANDOM_TOKEN_BYTES];
    int64_t sent_ms;
    struct store_claim claim;
    void (*answered)(void *context, enum store_status status);
    void *context;
};

static struct submission *prepare(struct runner *runner, const char *thread_id)
{
    struct submission *submission = memory_allocate(sizeof *submission);
    submission->runner = runner;
    runner->submission_count++;
    submission->thread_id = memory_copy_string(thread_id);
    random_token(submission->token);
    submission->sent_ms = clock_steady_ms();

    /* When Redis comes back every lease has run out, and their holders get time to renew them. */
    bool settled = submission->sent_ms - runner->connected_ms >= STORE_LEASE_MS;
    submission->claim = (struct store_claim){submission->token, runner->channel,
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
    if (holder)
        holder_wake(holder);
}

static void on_claim(void *context, const struct store_reply *reply)
{
    struct submission *submission = context;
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

static void on_due(void *context, const char *thread_id)
{
    struct runner *runner = context;
    if (runner->draining || table_get(&runner->holders, thread_id))
        return;
    struct submission *submission = prepare(runner, thread_id);
    if (!store_claim(runner->store, thread_id, &submission->claim, on_claim, submission))
        discard(submission);
}

bool runner_is_ready(const struct runner *runner)
{
    return store_is_ready(runner->store) && feed_is_live(runner->wakes);
}

struct store *runner_store(const struct runner *runner)
{
    return runner->store;
}

static void announce(void *context)
{
    struct runner *runner = context;
    if (runner->announced || !runner_is_ready(runner))
        return;
    runner->announced = true;
    runner->settings.ready(runner->settings.context);
}

static void on_store_ready(void *context)
{
    struct runner *runner = context;
    runner->connected_ms = clock_steady_ms();
    announce(runner);
}

struct runner *runner_start(uv_loop_t *loop, const struct runner_settings *settings)
{
    struct runner *runner = memory_allocate(sizeof *runner);
    runner->loop = loop;
    runner->settings = *settings;
    timer_open(&runner->drain_timer, loop, runner);
    runner->http = http_client_create(loop);
    runner->store = store_open(loop, settings->address, on_store_ready, runner);
    runner->sweep = sweep_start(loop, store_connection(runner->store), on_due, runner);

    char node_id[RANDOM_TOKEN_BYTES];
    random_token(node_id);
    runner->channel = keys_node_channel(node_id);
    runner->feed = feed_open(loop, settings->address);
    runner->wakes = feed_subscribe(runner->feed, runner->channel,
                                   (struct feed_listener){announce, on_wake, runner});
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
    bool gives_up = late_ms >= HANDOVER_MS_MAX || (late_ms >= 0 && !store_is_ready(runner->store));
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
    mirror_drop_all(runner);

    feed_unsubscribe(runner->wakes);
    feed_close(runner->feed);
    sweep_stop(runner->sweep);
    store_close(runner->store);
    http_client_free(runner->http);
    table_free(&runner->holders);
    list_free(&runner->starved);
    free(runner->channel);
    timer_close(&runner->drain_timer);
}
