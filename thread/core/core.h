/* The state machine of one thread, for as long as one lease on it lasts.
 *
 * Each input moves the state as far as it can go and leaves what happened in the batch, for the
 * caller to store. The core makes no system call and reads no clock, and its ids grow from the
 * lease's token, so the same inputs always give the same log. */
#pragma once

#include "core/agent/agent.h"
#include "core/report.h"
#include "core/state/state.h"

enum {
    CORE_ANSWER_BYTES_MAX = 8 * 1024 * 1024,
    CORE_ANSWER_CALLS_MAX = 256,
    /* Of the stored events of one attempt. Agents repeat their request, so that is allowed for. */
    CORE_UPSTREAM_BYTES_MAX = 64 * 1024 * 1024,
    CORE_UPSTREAM_REPEATS_MAX = 64,
    CORE_UPSTREAM_REPEATED_BYTES_MAX = 256 * 1024 * 1024,
    CORE_NO_DEADLINE = -1,
};

/* The name of the CUSTOM event that says that a step will be tried again. */
#define CORE_RETRY_EVENT_NAME "agui-gateway.retry"

struct core;

/* Continues a thread from `state`, whose log ends at `position`. Attempts that the last holder left
 * running count as failed. Borrows `state`, which it changes, and `agents`. */
struct core *core_create(struct state *state, struct position position, const struct list *agents,
                         const char *token, int64_t now_ms);
void core_free(struct core *core);

/* Judges a stored signal, and addresses the verdict to `ticket`. */
void core_signal(struct core *core, const char *ticket, const char *json, size_t length,
                 int64_t now_ms);

/* These report on an attempt that the state shows as running. After any input the caller cancels
 * the attempts that no longer are, and it starts a new one once that record has been stored. */
void core_model_output(struct core *core, const struct model_output *output, int64_t now_ms);
void core_model_finished(struct core *core, const struct model_result *result, int64_t now_ms);
void core_upstream_sent(struct core *core, size_t request_bytes);
void core_upstream_event(struct core *core, const cJSON *json, int64_t now_ms);
void core_upstream_finished(struct core *core, const struct upstream_result *result,
                            int64_t now_ms);
void core_tool_finished(struct core *core, const char *call_id, const struct tool_result *result,
                        int64_t now_ms);

void core_task_finished(struct core *core, const struct task *task,
                        const struct tool_result *result, const struct usage *usage,
                        int64_t now_ms);

/* How to make the running attempt of a task: with a tool, with a model, or by giving its JSON to
 * another thread as a signal. */
struct task_call {
    const struct retry_policy *retry;
    const struct tool *tool;
    const char *resource_id; /* may be NULL */
    const struct agent_model *model;
    const char *recipient_id;
    bool is_optional; /* the turn can go on without its result */
};

/* Returns the JSON that a tool is given, for the caller to free. The rest is borrowed. */
char *core_task_call(const struct core *core, const struct task *task, const char *thread_id,
                     struct task_call *call);

/* When core_tick() or core_expire() will next have something to do, or CORE_NO_DEADLINE. */
int64_t core_deadline_ms(const struct core *core);
void core_tick(struct core *core, int64_t now_ms);

/* The same for approvals alone. Expiring needs the caller's word that every signal that was stored
 * by `heard_ms` has been judged. */
int64_t core_expiry_ms(const struct core *core);
void core_expire(struct core *core, int64_t heard_ms, int64_t now_ms);

/* Whether the turn waits for earlier history; see core/need.h. It goes on at the first core_tick()
 * after that has been loaded. If it cannot be, the turn fails with this error, and so does a
 * signal. */
bool core_needs_history(const struct core *core);
void core_fail_turn(struct core *core, const struct error *error, int64_t now_ms);
void core_refuse_signal(struct core *core, const char *ticket, const struct error *error);

/* Keeps no more deadlines and starts nothing but its outbox, for a holder that is about to leave.
 */
void core_pause(struct core *core);

/* Takes back the running attempt of a model or an upstream agent, which was never sent. */
void core_withdraw(struct core *core);

/* core_announce() returns the body of an announcement that is due, and its idempotency key, both
 * for the caller to free; or NULL. The next is due only once this one has finished. */
void core_enable_announcements(struct core *core);
char *core_announce(struct core *core, const char *thread_id, int64_t now_ms, char **key);
void core_announce_finished(struct core *core, const struct tool_result *result, int64_t now_ms);

struct batch *core_batch(struct core *core);

/* The turn's agent, or NULL if the configuration no longer has it. */
const struct agent *core_agent(const struct core *core);

/* The JSON that a call's tool is given. Borrowed from the state. */
const char *core_call_arguments(const struct tool_call *call);
