/* A node's engine. It takes signals, claims the threads that need work and runs their turns. */
#pragma once

#include <uv.h>

#include "base/list.h"
#include "core/processor.h"
#include "store/redis_address.h"

struct runner;

/* The pointers are borrowed until the runner stops. */
struct runner_settings {
    const struct redis_address *address;
    int64_t replica_count; /* see store_open() */
    const struct list *agents;
    int64_t events_retention_ms;
    int64_t threads_retention_ms; /* 0 keeps them */
    const struct tool *webhook;   /* told of each new approval; may be NULL */
    const struct processor_settings *processors;
    void (*ready)(void *context); /* runs once, when all of Redis can first be used */
    void *context;
};

struct runner *runner_start(uv_loop_t *loop, const struct runner_settings *settings);

/* Takes on no more work, and hands each thread over as soon as it has no call in flight. Calls that
 * outlast `grace_ms` are abandoned. `drained` runs once, later, when nothing is held. Calling it
 * again only shortens the grace. */
void runner_drain(struct runner *runner, int64_t grace_ms, void (*drained)(void *context),
                  void *context);

/* Drops the turns in progress, which other nodes or the next start continue. Every visit must have
 * been left. The last of the memory goes when the loop next runs. */
void runner_stop(struct runner *runner);

/* Whether the thread's Redis can be used; for NULL, whether that of some threads can. */
bool runner_is_ready(const struct runner *runner, const char *thread_id);

/* For store/probe.h, which says whether a run could be stored. */
struct probe *runner_probe(const struct runner *runner);

/* For what needs no lease: listing and deleting threads. */
struct store *runner_store(const struct runner *runner);
