/* The state machine of one thread, for as long as one lease on it lasts.
 *
 *     step(state, input) -> (records and events, effects)
 *
 * A step moves the state as far as it can go. Its caller stores the entries, and then performs the
 * effects, whose results are later inputs. The core makes no system call and reads no clock, and
 * its ids grow from the lease's token, so the same inputs always give the same log. */
#pragma once

#include "core/agent/agent.h"
#include "core/agent/model/prompt.h"
#include "core/record/splice.h"
#include "core/report.h"
#include "core/signal/signal.h"
#include "core/state/state.h"
#include "core/trace/trace_context.h"

enum {
    CORE_ANSWER_BYTES_MAX = 8 * 1024 * 1024,
    CORE_NO_DEADLINE = -1,
};

/* The name of the CUSTOM event that says that a step will be tried again. */
#define CORE_RETRY_EVENT_NAME "agui-gateway.retry"

enum input_kind {
    INPUT_TAKEOVER, /* comes first: the attempts that the last holder left running have failed,
                     * but for an upstream agent's that can be resumed */
    INPUT_TIME,     /* a deadline has passed, or history has been loaded */
    INPUT_SILENCE,  /* every signal stored by `heard_ms` has been judged, so approvals may expire */
    INPUT_SIGNAL,
    INPUT_HISTORY_LOST, /* a signal or its history, or without a `ticket` the turn's, is unreadable
                         */
    INPUT_LEAVING,      /* keep no more deadlines, and start nothing but signals to other threads */

    /* These are about the effect `effect_id`. */
    INPUT_MODEL_OUTPUT,
    INPUT_MODEL_RESULT,
    INPUT_UPSTREAM_EVENT,
    INPUT_UPSTREAM_DELTA, /* an event that is a bare delta may come so */
    INPUT_UPSTREAM_CURSOR,
    INPUT_UPSTREAM_RESULT,
    INPUT_TOOL_RESULT,
    INPUT_UNSENT,      /* one that `asks_agent` never began, and the holder is leaving */
    INPUT_OVER_BUDGET, /* one that `spends` has yet to begin, and may if this does not end it */
};

/* Borrowed for the step. */
struct input {
    enum input_kind kind;
    int64_t now_ms;
    int64_t effect_id;
    const char *ticket; /* of a signal, to which its verdict is addressed */
    union {
        int64_t heard_ms;
        const struct signal *signal;
        const struct error *error;
        const struct model_output *model_output;
        const struct model_result *model_result;
        const cJSON *upstream_event;
        const struct event *upstream_delta;
        const struct upstream_cursor *upstream_cursor;
        const struct upstream_result *upstream_result;
        const struct tool_result *tool_result;
    };
};

struct effect {
    int64_t id;
    bool is_over;          /* it has had its result or is no longer wanted; otherwise it is new */
    int64_t intent_offset; /* of the record that must be stored before it starts */
    bool may_act;          /* on the world, so replicas must have that record too */
    bool asks_agent;       /* a model or an upstream agent, for the turn's next answer */
    bool spends;           /* it asks for new work that a budget bounds */
};

/* Steps add to both. A zeroed struct is empty, but the batch needs the position of the log's end.
 */
struct core_output {
    struct batch batch;
    struct spliced_input {
        enum input_kind kind;
        enum model_output_kind output_kind; /* these two are of a model's output */
        size_t call;
        int64_t effect_id;
        cJSON *cursor;    /* the state's, to write new ids into; NULL if a cursor needs a step */
    } spliced;            /* what the splice is open for */
    struct splice splice; /* each step closes it, and may open it again */
    struct list effects;  /* struct effect, for the caller to free */
};

struct core_settings {
    const char *thread_id;
    const char *token;
    const struct list *agents;
    const struct tool *webhook;         /* told of each new approval; may be NULL */
    const struct trace_policy *tracing; /* or NULL. Spans go into the outlines of the batch */
};

struct core;

/* Borrows `state`, which it changes, and what the settings point to. */
struct core *core_create(struct state *state, struct core_settings settings);
void core_free(struct core *core);

/* Later steps judge signals by these, and the next turn runs on them. Until then the core only
 * looks at them in a step, and goes on borrowing the settings that core_agents() comes from. */
void core_reconfigure(struct core *core, const struct list *agents, const struct tool *webhook);
const struct list *core_agents(const struct core *core);

void core_step(struct core *core, const struct input *input, struct core_output *output);

/* Has the effect of a step, if the input is a token like that of the last one, or the cursor that
 * follows such a token. Otherwise it returns false, and changes nothing. It does not look at the
 * time. */
bool core_splice(const struct input *input, struct core_output *output);

/* When INPUT_TIME or INPUT_SILENCE will next have something to do, and when the latter alone will.
 * Either may be CORE_NO_DEADLINE. */
int64_t core_deadline_ms(const struct core *core);
int64_t core_expiry_ms(const struct core *core);

/* Whether the turn waits for earlier history; see core/need.h. */
bool core_needs_history(const struct core *core);

/* Whether it has the history that its turn would need, if that were woken. */
bool core_can_act(const struct core *core);

/* The configured names of the turn's agent and of the model that it asks. Either may be NULL. */
const char *core_agent_name(const struct core *core);
const char *core_model_name(const struct core *core);

/* What an effect is to send. It borrows from the state and the configuration. */
struct effect_request {
    const struct model *model; /* with `prompt`; or one of the next two, with `body`; or none of */
    const struct upstream *upstream; /* them, and then `body` is a signal for `thread_id` */
    const struct tool *tool;
    struct prompt prompt;
    struct list pieces; /* shared buffers, that go before an upstream agent's `body` */
    struct buffer body;
    struct buffer label; /* for the log, if a failure belongs there */
    const char *refusal; /* if set, nothing is sent, and the effect fails as a tool that said so */

    /* These may be NULL. */
    const char *thread_id;
    const char *owner, *tenant;
    const cJSON *credentials; /* as core/state/forwarded.h has them */
    const char *traceparent;
    const char *model_name;
    const char *idempotency_key;
    const char *remote_name; /* of the tool at its server */
    const char *resource_id;
    const char *run_id, *upstream_thread_id; /* as an upstream agent's `body` has them */
    struct upstream_cursor cursor;           /* from which that is resumed */
};

/* Puts it together for an effect that is about to start, since a prompt is too large to wait. It is
 * valid until the next step, and the caller frees it. */
void core_make_request(struct core *core, int64_t effect_id, struct effect_request *request);
void effect_request_free(struct effect_request *request);
