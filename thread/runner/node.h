/* What the parts of the runner share. Nothing outside this folder includes it. */
#pragma once

#include "base/http_client.h"
#include "base/random.h"
#include "base/soon.h"
#include "base/table.h"
#include "runner/runner.h"
#include "store/feed.h"
#include "store/store.h"

struct runner {
    uv_loop_t *loop;
    struct runner_settings settings;
    struct store *store;
    struct appender *appender;
    struct feed *feed;
    struct sweep *sweep;
    struct probe *probe;
    struct http_client *http;
    struct tool *courier;
    char node_id[RANDOM_TOKEN_BYTES];
    struct list wakes; /* struct feed_subscription: one, or in a cluster one for each partition */
    bool announced;
    struct table holders;            /* by thread id */
    struct soon *stirred;            /* the holders that have something to do */
    struct table dispatches;         /* by path */
    struct table processor_requests; /* int64_t, by slug */
    struct table mirrors;            /* by thread id: the first of its mirrors */
    int64_t model_call_count;
    struct list starved; /* struct effects: those whose model call waits for a place */
    size_t submission_count;
    int64_t quiet_until_ms; /* about threads of a later release */
    bool draining;
    bool abandoning; /* the grace is over */
    uv_timer_t drain_timer;
    int64_t grace_until_ms;
    void (*drained)(void *context);
    void *drained_context;
};

/* Whether this node may take a lease of the partition that has run out. */
bool runner_may_take_over(const struct runner *runner, unsigned partition);

/* A signal on its way to the store. */
struct submission;

/* Stores a signal, and takes the thread on if it is free. `answered` runs once, later. Returns NULL
 * instead while Redis is away. */
struct submission *runner_submit(struct runner *runner, const char *thread_id, const char *ticket,
                                 const char *json,
                                 void (*answered)(void *context, enum store_status status),
                                 void *context);

/* Cancels the callback, but not the signal. Takes NULL. */
void runner_forget(struct submission *submission);
