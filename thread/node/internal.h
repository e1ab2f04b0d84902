/* What the parts of the node share. Nothing outside this folder includes it. */
#pragma once

#include "base/http/http_client.h"
#include "base/system/random.h"
#include "base/system/soon.h"
#include "base/table.h"
#include "log/store.h"
#include "node/copy/cache.h"
#include "node/node.h"
#include "redis/feed.h"

struct node {
    uv_loop_t *loop;
    struct node_settings settings;
    struct store *store;
    struct feed *feed;
    struct upgrade *upgrade;
    struct sweep *sweep;     /* NULL until some of the store is converted */
    struct changes *changes; /* NULL while no one reads a subtree */
    struct probe *probe;
    struct http_client *http;
    struct archive *archive; /* NULL if there is none */
    struct tool *signal_sender;
    struct tool *sidebar_remover;
    struct cache *cache;
    struct archiver *archiver;
    struct delete_hooks *delete_hooks; /* NULL while `sweep` is, like the next */
    struct eraser *eraser;
    size_t archiving_count;  /* of the claims and holders that are for that */
    bool has_archive_failed; /* since the archiver last looked */

    /* For a stream that may have processors. They append to threads, whose holders call this. */
    void (*stream_grew)(struct node *node, const char *path);

    char node_id[RANDOM_TOKEN_BYTES];
    struct list wakes; /* struct feed_subscription: one, or in a cluster one for each partition */
    bool announced;
    struct table holders;            /* by thread id */
    struct soon *stirred;            /* the holders that have something to do */
    struct table dispatches;         /* by stream id */
    struct table processor_requests; /* int64_t, by slug */
    struct table mirrors;            /* by thread id: the first of its mirrors */
    struct usage_ledger *ledger;
    struct activity *activity;
    int64_t model_call_count;
    struct table tenant_call_counts; /* int64_t */
    struct list starved;             /* struct driver: those whose model call waits for a place */
    size_t claim_count;
    int64_t quiet_until_ms; /* about threads of a later release */
    bool draining;
    bool abandoning; /* the grace is over */
    uv_timer_t drain_timer;
    int64_t grace_until_ms;
    void (*drained)(void *context);
    void *drained_context;
};

/* Those that are connected and converted, and whose wakes this node would hear. */
unsigned node_count_ready_partitions(const struct node *node);
