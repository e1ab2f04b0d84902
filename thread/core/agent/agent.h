/* An agent as configured. The configuration owns all of it, and outlives its turns. The core
 * does not look inside a struct model, tool or upstream, which say how to make a call. */
#pragma once

#include "base/list.h"
#include "core/retry.h"
#include "core/state/plan.h"
#include "core/state/sender.h"
#include "core/stream/processor.h"
#include "schema/schema.h"

enum {
    AGENT_STEPS_MAX_DEFAULT = 25,
    AGENT_KEPT_TURNS_DEFAULT = 2,
};

#define AGENT_STATE_TOOL_NAME "update_state"
#define AGENT_PROGRAM_TOOL_NAME "run_code"

struct agent_model {
    char *api;
    char *name; /* may be NULL */
    struct retry_policy retry;
    struct model *client;
    struct agent_model *fallback; /* may be NULL */
};

/* A URL that the gateway calls for its own ends. Without a `tool` there is none. */
struct agent_hook {
    struct tool *tool;
    struct retry_policy retry;
};

/* Whether a call that may have acted is made again. */
enum agent_repeat {
    REPEAT_ALWAYS,
    REPEAT_IF_MARKED,  /* as `repeatable` in its server's catalogue */
    REPEAT_IF_READING, /* the argument `operation` is among `reading_operations` */
    REPEAT_NEVER,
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
    enum agent_repeat repeat;
    bool only_reads;           /* or changes nothing but its own thread */
    cJSON *reading_operations; /* a service's that use GET, as keys; may be NULL */
    struct agent_hook guard;   /* in place of the agent's */
    char *resource;            /* the name of one that it needs, or NULL */
    struct tool *tool;         /* NULL for the one that edits the state, and for an agent */
    char *agent;               /* that answers its calls, or NULL */
};

/* A server that says at the start of each turn which tools it has. */
struct agent_server {
    /* The server's name, the policy of its tools, and the tool that calls any of them. */
    struct agent_tool defaults;

    /* struct agent_tool: whole policies for single tools, by the names that the server uses. */
    struct list overrides;

    /* Takes no arguments, and gives [{name, remoteName, description, parameters, repeatable,
     * readOnly?}]. */
    struct tool *lister;
};

/* Something that is opened at its first use in a turn, and closed after that turn. */
struct agent_resource {
    char *name;
    struct agent_hook open;
    struct agent_hook close;
};

struct agent_compaction {
    int64_t after_bytes;      /* 0 waits for an overflow */
    int kept_turns;           /* 0 for the default */
    char *instructions;       /* may be NULL */
    struct agent_model model; /* without a client, the agent's own */
};

enum agent_busy {
    BUSY_QUEUE,
    BUSY_REJECT,
    BUSY_INTERRUPT,
    BUSY_STEER,
};

enum agent_access {
    AGENT_ACCESS_UNSTATED,
    AGENT_ACCESS_USERS,
    AGENT_ACCESS_OPERATORS,
};

/* When an upstream agent is given a new `threadId`. */
enum renewal {
    RENEWAL_AUTO,   /* when the thread might not go on without */
    RENEWAL_ALWAYS, /* after any run that is cut off, and any edit */
    RENEWAL_NEVER,
};

struct agent {
    char *name;
    char *description;  /* may be NULL */
    char *instructions; /* may be NULL */
    int steps_max;      /* model answers in one turn */
    enum agent_busy when_busy;
    int64_t debounce_ms;
    struct agent_model model;
    struct agent_compaction compaction;

    struct list tools;       /* struct agent_tool */
    struct list servers;     /* struct agent_server */
    struct list resources;   /* struct agent_resource */
    const char *forced_tool; /* that the model must call, or NULL */

    struct agent_tool *program_tool;   /* runs a program; NULL outside code mode */
    struct processor_settings runners; /* of those and of added tools; a copy that borrows */

    struct agent_hook guard;
    bool guards_tools;
    bool guards_answer;
    bool is_fleeting; /* nothing is stored, so nothing can wait for a person */

    cJSON *output; /* the answer's schema, or NULL */
    struct schema *output_schema;
    int64_t repairs_max;         /* of an answer that does not fit it, or that a guard denies */
    struct schema *state_schema; /* may be NULL */

    /* In place of a model and tools. `model.retry` is then its policy for a request that did not
     * reach it, and with `upstream_repeats` also for one that may have. */
    struct upstream *upstream;
    struct agent_hook delete_hook; /* tells it of a thread that is gone */
    bool upstream_repeats;
    bool upstream_resumes;
    enum renewal upstream_renewal;
    struct agent_hook upstream_stop; /* the configured hook, or the agent's own route */
    struct agent_hook relay_stop;

    struct plan *plan; /* in place of either, for a composite */
    bool has_handoff;  /* in its plan or in a member's, so it needs the conversation */

    cJSON *allow; /* a rule of core/state/claims.h, or NULL */
    enum agent_access access;
    bool is_closed; /* to users, by `access` or since asking it would skip an approval or a guard */
};

/* These return NULL for an unknown name, or without an agent. Without a name, agent_find() gives
 * the agent called `default`, or the only one. */
const struct agent *agent_find(const struct list *agents, const char *name);
const struct agent_tool *agent_find_tool(const struct agent *agent, const char *name);
const struct agent_server *agent_find_server(const struct agent *agent, const char *name);
const struct agent_resource *agent_find_resource(const struct agent *agent, const char *name);

/* The names of those that have a `delete_hook`, between spaces, for the caller to free; or NULL. */
char *agent_list_delete_hooks(const struct list *agents);

/* Whether the sender may see it and ask it directly. */
bool agent_is_open_to(const struct agent *agent, const struct sender *sender);

/* The model after that many fallbacks, or the last that there is. */
const struct agent_model *agent_model_at(const struct agent *agent, int64_t depth);

/* The one that writes its summaries then. */
const struct agent_model *agent_summary_model(const struct agent *agent, int64_t depth);

/* Whether any of its calls or answers goes to a guard. */
bool agent_has_guard(const struct agent *agent);

/* Whether it, a guard or a member of it is sent the client's `forwardedProps`. */
bool agent_forwards(const struct agent *agent);
