/* A call to the outside, made up one step at a time. A performer stands in for one kind of callee.
 */
#pragma once

#include "core/core.h"

/* Lasts until the seed ends, but is not stepped once its holder has dropped it. */
struct attempt {
    const struct performer *performer;
    struct core *core;
    const struct state *state;
    int64_t now_ms;      /* by its node's clock, at each step */
    int64_t offset;      /* of its intent, or 0 for an announcement */
    const char *call_id; /* of a tool's */
    struct buffer *text; /* from check_attempt_start() */
    void *own;           /* the performer's */
};

struct performer {
    const char *name;
    void (*start)(struct attempt *attempt); /* optional */

    /* Reports one thing to the core. Returns false if that was the last. */
    bool (*step)(struct attempt *attempt);

    void (*end)(struct attempt *attempt); /* optional */
};

extern const struct performer fake_model, fake_upstream, fake_tool, fake_task, fake_webhook;

/* The task whose running attempt this is, or NULL. */
const struct task *fake_task_of(const struct attempt *attempt);
