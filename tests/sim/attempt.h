/* A call to the outside, made up one step at a time. A performer stands in for one kind of callee.
 */
#pragma once

#include "core/core.h"
#include "store.h"

/* Lasts until the seed ends, but is not stepped once its holder has dropped it. */
struct attempt {
    const struct performer *performer;
    const struct store *store;
    struct core *core;
    const struct state *state;
    int64_t now_ms;      /* by its node's clock, at each step */
    int64_t offset;      /* of its intent, or 0 for an announcement */
    const char *call_id; /* of a tool's */
    const char *text;    /* that a model has sent */
    const cJSON *body;   /* these two are an announcement's */
    const char *key;
    void *own; /* the performer's */
};

struct performer {
    const char *name;
    void (*start)(struct attempt *attempt); /* optional */

    /* Reports one thing to the core. Returns false if that was the last. */
    bool (*step)(struct attempt *attempt);

    void (*end)(struct attempt *attempt);            /* optional */
    bool (*is_ready)(const struct attempt *attempt); /* for a step; optional */
};

extern const struct performer fake_model, fake_upstream, fake_tool, fake_task, fake_webhook;

/* The task whose running attempt this is, or NULL. */
const struct task *fake_task_of(const struct attempt *attempt);
