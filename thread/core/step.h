/* What the parts of the core share. Nothing outside this folder includes it. */
#pragma once

#include "core/agent/agent.h"
#include "core/agent/model/toolbox.h"
#include "core/core.h"
#include "core/signal/judge.h"
#include "core/state/record.h"

struct core {
    struct state *state;
    const struct list *agents;
    struct batch batch;
    char *token;
    int64_t id_count;
    int64_t now_ms;
    size_t answer_bytes; /* of the running attempt */
    cJSON *answer_data;
    bool withholds; /* its text for a guard, and drops its reasoning */
    struct buffer withheld_text;
    cJSON *task_usage; /* of the task that is finishing */

    int64_t signal_depth;      /* the causation depth of the latest signal */
    int64_t turn_depth;        /* and of the latest that was more than a note */
    const struct agent *agent; /* the turn's, which may be the next */
    struct agent overridden;

    bool paused;
    bool reminds_parent; /* of an approval's deadline */

    bool announces;
    char *announced_id; /* of the interrupt whose announcement is on its way, or NULL */
    int64_t announced_offset;

    /* Of the running attempt of an upstream agent. */
    size_t upstream_request_bytes;
    bool upstream_was_trimmed; /* and clients have been told */
    cJSON *upstream_ending;    /* its last RUN_FINISHED or RUN_ERROR */
    cJSON *upstream_usage;
    cJSON *upstream_base;     /* the state before someone else changed it, or NULL */
    cJSON *upstream_state;    /* and what the agent has made of that since */
    cJSON *pause_events;      /* held until its ending shows whether they are a pause; or NULL */
    cJSON *upstream_metadata; /* of its last run's envelope */
    struct list cut_call_ids; /* calls that the core had to end for it */
};

/* core.c. These add to the batch and apply what they add. core_record() takes `payload` over. */
void core_record(struct core *core, const char *type, cJSON *payload);
void core_record_event(struct core *core, const cJSON *event); /* from outside */
void core_event(struct core *core, const struct event *event);
void core_notice(struct core *core, const char *code, const char *message);
void core_show_text(struct core *core, const struct message *answer);            /* all at once */
void core_mark_cut(struct core *core, const char *message_id, const cJSON *cut); /* takes NULL */

/* Lowers `*deadline_ms`, which may be CORE_NO_DEADLINE, to `time_ms` if that applies. */
void core_consider_deadline(int64_t *deadline_ms, bool applies, int64_t time_ms);

/* Wakes a thread at rest for a signal of this type that brings nothing else. */
void core_wake(struct core *core, const char *type);

/* A step shows clients what the turn is doing. `subject` may be NULL. Finishing one that is not
 * open does nothing. */
void core_start_step(struct core *core, const char *kind, const char *subject);
void core_finish_step(struct core *core, const char *kind, const char *subject);
void core_close_items(struct core *core);

/* Tells clients of something that the model was not given: once for a message, or else once in a
 * turn. `message_id` may be NULL. */
void core_report_omission(struct core *core, const char *code, const char *message,
                          const char *message_id);

/* Tells clients that the step's latest attempt has failed, and when the next is due. */
void core_report_retry(struct core *core, const char *kind, const char *subject, int attempt_count,
                       const char *message, int64_t retry_ms);

/* An array for a record's `usage`, or NULL if no count is known. */
cJSON *core_usage_entries(const struct usage *usage, const struct agent_model *model);

/* An id that no thread has used or will use, for the caller to free. */
char *core_make_id(struct core *core, const char *prefix);

/* turn.c */
void turn_advance(struct core *core);
void turn_complete(struct core *core);
int64_t turn_deadline_ms(const struct core *core);

/* For an answer without calls that has been accepted. It ends the turn, unless that is steered. */
void turn_conclude(struct core *core);

/* A turn that is to give a summary ends only after that. Stopping one that has ended only reminds
 * its children. */
void turn_stop(struct core *core, bool wants_summary);
void turn_fail(struct core *core, const struct error *error);
void turn_cancel(struct core *core, const char *code, const char *message, bool holds_queue);

/* answer.c and upstream_run.c. Recovering fails the attempt that the last holder left running.
 * Cutting ends the running attempt: its text stays, marked with `cut`, and its unfinished calls go.
 */
void answer_start(struct core *core);
void answer_recover(struct core *core);
void answer_cut(struct core *core, const cJSON *cut);
void upstream_begin(struct core *core);
void upstream_recover(struct core *core);
void upstream_cut(struct core *core, const cJSON *cut);

void upstream_close_items(struct core *core);
void upstream_forget(struct core *core);

/* Gives a result to each call that the agent left without one, or with only a stand-in. */
void upstream_close_calls(struct core *core, const char *reason);

/* review.c. Checking returns why an answer does not fit the agent's `output`, for the caller to
 * free, or else sets the payload's `result`. */
char *review_check_output(const struct core *core, const char *text, cJSON *payload);
void review_reject(struct core *core, const char *code, const char *reason);
void review_accept(struct core *core);
void review_advance(struct core *core);

/* tasks.c. Running starts the task's next attempt if that is due. Finishing takes `payload` over,
 * and frees the task. */
void tasks_run(struct core *core, enum task_kind kind, const char *subject);
void tasks_finish(struct core *core, const struct task *task, cJSON *payload);
void tasks_recover(struct core *core);

/* What a kind of task does. `prepare` fills in how to make an attempt, and returns false if the
 * configuration no longer says. `finish` gets the result, or else NULL and what went wrong. */
struct task_type {
    bool (*prepare)(const struct core *core, const struct task *task, struct task_call *call);
    void (*describe)(const struct core *core, const struct task *task, cJSON *body); /* optional */
    void (*finish)(struct core *core, const struct task *task, const char *result,
                   const char *problem);
};

extern const struct task_type catalog_task, compaction_task, guard_task, review_task, opening_task,
    closing_task;

/* catalogs.c, compaction.c and resources.c. Each returns true once the turn has what it needs, and
 * otherwise sees to it. */
bool catalogs_prepare(struct core *core);
bool compaction_prepare(struct core *core);
bool resources_prepare(struct core *core, const char *name);
void resources_tidy(struct core *core);

/* Whether the turn may still have a summary made, and that would take much off such a prompt. */
bool compaction_could_help(const struct core *core, size_t prompt_bytes);

/* overflow.c. The first two return how the next attempt asks for less, for the caller to free; or
 * NULL if that is no help, or not yet. The third tells clients of what the first returned. */
cJSON *overflow_of_answer(const struct core *core, bool overflowed, bool has_fallback);
cJSON *overflow_of_summary(const struct core *core, const struct task *task);
void overflow_report(struct core *core, const cJSON *shortening);

/* guard.c */
bool guard_prepare(struct core *core, const struct call *call);
bool guard_waits_for_person(const struct core *core, const struct call *call);

/* approval.c. Adds an `interrupt` to a record's payload. `policy` and `call_id` are NULL for an
 * answer. */
void approval_require(struct core *core, cJSON *payload, const struct agent_tool *policy,
                      const char *call_id, const char *message, bool needs_operator);

/* The `reason` that came with the answer to the call's interrupt, or NULL. */
const cJSON *approval_reason(const struct state *state, const struct call *call);

/* shared_state.c. None of these lets a writer that is behind undo newer work. */
void shared_state_from_run(struct core *core, const struct signal *signal,
                           struct judgement *judgement);
void shared_state_from_parent(struct core *core, const cJSON *value);
void shared_state_from_member(struct core *core, const cJSON *given, const cJSON *value);

/* These put the state into a record: one that is to become the settled one, and a child's own. */
void shared_state_add_change(cJSON *payload, const struct state *state, const cJSON *value);
void shared_state_add_to_report(cJSON *report, const struct state *state);

/* Once someone else has written during an upstream agent's run, the first keeps that agent's events
 * of the state aside and returns true for them. The second merges them when the run ends. */
bool shared_state_hold_event(struct core *core, const struct event *event);
void shared_state_from_upstream(struct core *core);

/* state_tool.c */
void state_tool_run(struct core *core, const struct call *call);

/* expiry.c. The first gives the next deadline of the thread's or a member's, or CORE_NO_DEADLINE.
 */
int64_t expiry_earliest_ms(const struct state *state);
void expiry_before_signal(struct core *core, const struct signal *signal);

/* announce.c */
int64_t announce_deadline_ms(const struct core *core);

/* calls.c */
void calls_plan(struct core *core, const struct message *answer);
void calls_advance(struct core *core);
bool calls_can_move(const struct core *core); /* without an answer from outside */
void calls_recover(struct core *core);
void calls_finish(struct core *core, const struct call *call, const struct message *result);
void calls_finish_with_text(struct core *core, const struct call *call, const char *text);
void calls_finish_with_status(struct core *core, const struct call *call, const char *status,
                              const char *code, const char *message);

/* Gives each call that has no result one that says why. */
void calls_cancel(struct core *core, const char *reason);

/* For the calls of an upstream agent. */
void calls_await_client(struct core *core, const char *call_id);
void calls_close_foreign(struct core *core, const char *call_id, bool maybe_ran,
                         const char *reason);
