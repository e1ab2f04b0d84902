/* An agent as configured. The configuration owns all of it, and outlives every thread. */
#pragma once

#include "base/list.h"
#include "base/schema.h"
#include "core/retry.h"

enum {
    AGENT_STEPS_MAX_DEFAULT = 25
};

struct agent_tool {
    char *name;
    char *description;     /* never NULL */
    cJSON *parameters;     /* never NULL */
    struct schema *schema; /* `parameters`, compiled */
    bool needs_approval;
    bool needs_operator;         /* to give it */
    int64_t approval_timeout_ms; /* 0 waits for ever */
    struct retry_policy retry;
    struct tool *tool; /* how to call it; the core does not look inside */
};

struct agent {
    char *name;
    char *description;  /* may be NULL */
    char *instructions; /* may be NULL */
    int steps_max;      /* model answers in one turn */
    char *model_api;
    char *model_name; /* may be NULL */
    struct retry_policy model_retry;
    struct model *model;     /* how to call it; the core does not look inside */
    struct list tools;       /* struct agent_tool */
    const char *forced_tool; /* that the model must call, or NULL */

    /* In place of a model and tools. `model_retry` is then its policy for a request that did not
     * reach it, and with `upstream_repeats` also for one that may have. */
    struct upstream *upstream;
    bool upstream_repeats;
};

/* Both return NULL for an unknown name. Without a name, agent_find() gives the agent called
 * `default`, or the only one. Without an agent, there are no tools. */
const struct agent *agent_find(const struct list *agents, const char *name);
const struct agent_tool *agent_find_tool(const struct agent *agent, const char *name);
