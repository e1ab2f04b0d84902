/* What the parts of the core share. Nothing outside this folder includes it. Each file calls only
 * those above it here, and core.c calls them all. */
#pragma once

#include "core/agent/model/toolbox.h"
#include "core/core.h"
#include "core/signal/judge.h"
#include "core/state/wait.h"
#include "core/trace/tracer.h"

/* What a running attempt of a model has that no event shows. */
struct model_attempt {
    size_t bytes;
    cJSON *provider_data;
    bool has_reasoned;
    bool withholds; /* its text for a guard, and drops its reasoning */
    struct buffer withheld_text;
};

/* The same for an upstream agent. */
struct upstream_attempt {
    size_t request_bytes;
    size_t bytes;
    bool was_trimmed; /* and clients have been told */
    bool has_changed; /* by more than deltas, since its last cursor */
    cJSON *ending;    /* its last RUN_FINISHED or RUN_ERROR */
    cJSON *usage;
    cJSON *metadata;          /* of its last run's envelope */
    cJSON *base_state;        /* the shared state before someone else changed it, or NULL */
    cJSON *own_state;         /* and what the agent has made of that since */
    cJSON *pause_events;      /* held until its ending shows whether they are a pause; or NULL */
    struct list cut_call_ids; /* calls that the core had to end for it */
};

/* The call of the webhook that is on its way. */
struct announcement {
    int64_t effect_id; /* negative, since no record starts it; or 0 */
    int64_t interrupt_offset;
    char *interrupt_id;
    char *body;
    char *idempotency_key;
    bool is_sent;
};

struct core {
    struct state *state;
    const char *thread_id;
    const char *token;
    const struct list *agents; /* these two stay for as long as the turn */
    const struct tool *webhook;
    const struct list *latest_agents; /* for signals, and with the next for the next turn */
    const struct tool *latest_webhook;
    const struct agent *agent; /* the turn's, which may be the next; NULL if it is not configured */
    struct agent overridden;
    struct tracer *tracer;
    int64_t id_count;
    int64_t signal_depth; /* the causation depth of the latest signal */
    int64_t turn_depth;   /* and of the latest that was more than a note */
    bool paused;
    bool reminds_parent; /* of an approval's deadline */

    /* Of the effects that are not over. */
    struct list running_offsets; /* int64_t */
    struct model_attempt model;
    struct upstream_attempt upstream;
    struct buffer summary_text;
    struct announcement announcement;

    /* Of this step. */
    const struct input *input;
    int64_t now_ms;
    struct core_output *output;
    struct list kept_json, kept_texts;
    const cJSON *task_usage; /* of the task that is finishing */
};

/* A model, an upstream agent or a composite: what gives a turn its answer. */
struct agent_kind {
    void (*ask)(struct core *core);

    /* These are for a running attempt. Cutting ends it: its text stays, marked with `cut`, and its
     * unfinished calls go. A composite has members instead, and leaves them NULL. */
    void (*make_request)(struct core *core, struct effect_request *request);
    void (*take)(struct core *core, const struct input *input);
    void (*recover)(struct core *core);
    void (*cut)(struct core *core, const cJSON *cut);

    /* These may be NULL. The first goes on from what was asked, in place of asking again. The
     * others follow the stop of a turn, and the record that opens it again. */
    void (*advance)(struct core *core);
    void (*stopped)(struct core *core, const char *reason);
    void (*resumed)(struct core *core, enum turn_status former, bool regenerates);
};

/* How an attempt of a task is made: with a tool, with a model, or as a signal to another thread. */
struct task_call {
    const struct retry_policy *retry;
    const struct tool *tool;
    const char *resource_id; /* may be NULL */
    const struct agent_model *model;
    const char *recipient_id;
    bool is_optional; /* the turn can go on without its result */
};

/* `prepare` returns false if the configuration no longer says how. `finish` gets the result, or
 * else NULL and what went wrong. `describe` adds to the JSON that is sent, and may be NULL. */
struct task_type {
    enum task_kind kind;
    bool (*prepare)(const struct core *core, const struct task *task, struct task_call *call);
    void (*describe)(const struct core *core, const struct task *task, cJSON *body);
    void (*finish)(struct core *core, const struct task *task, const char *result,
                   const char *problem);
};

/* writer.c. What is kept, and an id, are freed at the end of the step. Both keep NULL too. */
cJSON *core_keep(struct core *core, cJSON *json);
const char *core_keep_text(struct core *core, char *text);
const char *core_make_id(struct core *core,
                         const char *prefix); /* that no thread has or will use */
void core_choose_agent(struct core *core);

/* A record must not borrow JSON that applying it frees. */
void core_record(struct core *core, const struct record *record);
void core_record_event(struct core *core, const cJSON *event); /* from outside */
void core_event(struct core *core, const struct event *event);

/* For the bare delta that ends a step. More like it may bring that many bytes without a step. */
void core_open_splice(struct core *core, const struct event *delta, size_t room_bytes);

void core_notice(struct core *core, const char *code, const char *message);
void core_show_text(struct core *core, const struct message *answer);            /* all at once */
void core_mark_cut(struct core *core, const char *message_id, const cJSON *cut); /* takes NULL */
void core_add_effect(struct core *core, struct effect effect);

/* For an effect whose id is the offset of a running attempt. Ending one that is over does nothing.
 */
void core_start_effect(struct core *core, struct effect effect);
void core_end_effect(struct core *core, int64_t id);

/* Records an intent, and asks for the effect whose id is that record's offset. */
void core_start_attempt(struct core *core, const struct record *record);

/* When the next attempt is due, or RETRY_NONE. */
int64_t core_retry_ms(const struct core *core, const struct retry_policy *policy,
                      const struct attempts *attempts, int64_t retry_after_ms);

/* Wakes a thread at rest for a signal of this type that brings nothing else. */
void core_wake(struct core *core, const char *type);

/* A kept array for a record's `usage`, or NULL if no count is known. */
const cJSON *core_usage_entries(struct core *core, const struct usage *usage,
                                const struct agent_model *model);

/* progress.c. A step shows clients what the turn is doing. `subject` may be NULL. Finishing one
 * that is not open does nothing. */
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

/* turn/turn_end.c. The last two are for a turn with no work running. Concluding is for an answer
 * without calls that has been accepted, and ends the turn unless that is steered. */
size_t turn_count_ready(const struct state *state); /* of the queue, for the next turn */
bool turn_is_steered(const struct state *state);
void turn_end(struct core *core, enum turn_status status, const char *code, const char *message,
              bool holds_queue);
void turn_complete(struct core *core);
void turn_conclude(struct core *core);
void turn_fail(struct core *core, const struct error *error);

/* turn/fork.c. The first takes what core/tree/origin.h describes. The others do nothing unless the
 * origin's messages are loaded and not yet copied; the last, unless that id is among them. */
void fork_begin(struct core *core, const cJSON *fork);
void fork_copy_origin(struct core *core);
void fork_copy_origin_for(struct core *core, const char *message_id);

/* turn/approval.c. `policy` and `call_id` are NULL for an answer. The interrupt is kept. */
const cJSON *approval_make(struct core *core, const struct agent_tool *policy, const char *call_id,
                           const char *message, bool needs_operator, int64_t *deadline_ms);

/* The `reason` that came with the answer to the call's interrupt, or NULL. */
const cJSON *approval_reason(const struct state *state, const struct call *call);

/* turn/announce.c. Advancing takes back one that is unsent and no longer wanted, and starts one
 * that is due. */
void announce_advance(struct core *core);
void announce_make_request(struct core *core, struct effect_request *request);
void announce_take_result(struct core *core, const struct tool_result *result);
int64_t announce_deadline_ms(const struct core *core);
void announce_forget(struct core *core);

/* turn/shared_state.c. None of these lets a writer that is behind undo newer work. If the
 * run has moved the head, `left` is the state of the branch that it left, and otherwise NULL. */
void shared_state_from_run(struct core *core, const struct signal *signal, const cJSON *left,
                           struct verdict *verdict);
void shared_state_from_parent(struct core *core, const cJSON *value);
void shared_state_from_member(struct core *core, const cJSON *given, const cJSON *value);

void shared_state_restore(struct core *core, const cJSON *restored);
void shared_state_restore_member(struct core *core, const cJSON *parents, const cJSON *restored);

/* Once someone else has written during an upstream agent's run, the first keeps that agent's events
 * of the state aside and returns true for them. The second merges them when the run ends. */
bool shared_state_hold_event(struct core *core, const struct event *event);
void shared_state_from_upstream(struct core *core);

/* These put the state into a record: one that is to become the settled one, and a child's own. */
void shared_state_describe(struct core *core, const cJSON *value, const cJSON **whole,
                           const cJSON **patch);
void shared_state_add_to_report(const struct state *state, struct record *report);

/* agent/model/program.c. A program waits until all of its calls have their results. If it does not
 * end well, the model is told what it has done: the report is for the caller to free, and NULL for
 * any call that has made none. Recording returns the kept calls, now with their ids. */
bool program_waits(const struct state *state, const struct call *program);
void program_make_request(const struct core *core, const struct call *program,
                          struct effect_request *request);
cJSON *program_report_calls(const struct state *state, const struct call *program);
struct program_answer {
    char *fault;        /* for the caller to free; NULL unless the program has failed */
    const cJSON *calls; /* that it makes next, kept by the core; NULL if it has its result */
};
struct program_answer program_read_answer(struct core *core, const struct call *program,
                                          const char *text);
const cJSON *program_record_calls(struct core *core, const struct call *program,
                                  const cJSON *calls);

/* turn/call_result.c. Every call gets exactly one result. */
const char *calls_step_subject(struct core *core, const struct call *call);
void calls_finish(struct core *core, const struct call *call, const struct message *result);
void calls_finish_with_text(struct core *core, const struct call *call, const char *text);
void calls_finish_with_status(struct core *core, const struct call *call, const char *status,
                              const char *code, const char *message);
void calls_finish_as_denied(struct core *core, const struct call *call);
void calls_finish_as_unknown(struct core *core, const struct call *call, const char *cause);

/* Gives each call that has no result one that says why. */
void calls_cancel(struct core *core, const char *reason);

/* For the calls of an upstream agent. */
void calls_await_client(struct core *core, const char *call_id);
void calls_close_foreign(struct core *core, const char *call_id, bool maybe_ran,
                         const char *reason);

/* turn/tasks.c. Running starts the task's next attempt if that is due. Finishing completes a record
 * that has the result, and frees the task. */
void tasks_run(struct core *core, const struct task_type *type, const char *subject);
void tasks_finish(struct core *core, const struct task *task, struct record *result);
bool tasks_is_step(enum task_kind kind);

/* agent/plan/children.c: the parent's side. `place` has the call, or the stage and the slot. */
void children_start(struct core *core, const char *agent, struct record *place);
void children_order(struct core *core, const struct child *child, const char *order);
void children_stop(struct core *core); /* all that have not ended */

/* Repeats the stop for those that have had one and not ended, in case Redis has lost their end. */
void children_stop_again(struct core *core);
void children_answer(struct core *core, const struct signal *signal, const struct answer *answer,
                     const struct wait *wait);
void children_expire(struct core *core, const struct wait *wait);
void children_hear(struct core *core, const struct signal *signal);
void children_lose(struct core *core, const char *child_id, const char *reason);

/* For a call to an agent. Settling gives the call its result, once its child has ended. */
void children_start_for_call(struct core *core, const struct call *call, const char *agent);
void children_settle_call(struct core *core, const struct call *call, const struct child *child);

/* Whether the thread has to stay awake for those of its open turn, or for those that it stopped. */
bool children_can_move(const struct state *state);
bool children_are_stopping(const struct state *state);

/* agent/plan/parent.c: the child's side. Reports how the thread stands, unless the parent knows. */
void parent_report(struct core *core);

/* agent/plan/stages.c */
extern const struct agent_kind plan_agent;

/* The outputs that a child of the plan sees, each {agent, text, output?} or {item}, for the caller
 * to free. */
cJSON *stages_list_earlier(const struct state *state, const struct child *child);

/* Appends a paragraph that has the text under a label. */
void stages_add_section(struct buffer *text, const char *label, const char *name, const char *body);

/* agent/plan/briefing.c. These add to a signal what a child starts with, and the client's context,
 * state and `forwardedProps` as they are now. */
void briefing_write(const struct core *core, const struct child *child, cJSON *signal);
void briefing_add_client(const struct state *state, cJSON *signal);

/* agent/plan/outbox.c */
extern const struct task_type sending_task;
void outbox_send(struct core *core);

/* agent/model/review.c. Checking returns why an answer does not fit the agent's `output`, or else
 * NULL and perhaps its value. Both are kept. */
const char *review_check_output(struct core *core, const char *text, const cJSON **value);
void review_reject(struct core *core, const char *code, const char *reason);
void review_accept(struct core *core);

/* agent/model/guard.c. The last sees to a withheld answer. */
extern const struct task_type guard_task, review_task;
bool guard_prepare(struct core *core, const struct call *call);
bool guard_waits_for_person(const struct core *core, const struct call *call);
void guard_advance_review(struct core *core);

/* agent/model/catalogs.c, compaction.c and resources.c. Preparing returns true once the turn has
 * what it needs, and otherwise sees to it. */
extern const struct task_type catalog_task, compaction_task, opening_task, closing_task;
bool catalogs_prepare(struct core *core);
bool compaction_prepare(struct core *core);
bool resources_prepare(struct core *core, const char *name);
void resources_tidy(struct core *core);

/* Whether the turn may still have a summary made, and that would take much off such a prompt. */
bool compaction_could_help(const struct core *core, size_t prompt_bytes);

/* agent/model/overflow.c. The first two return how the next attempt asks for less, for the caller
 * to free; or NULL if that is no help, or not yet. The third tells clients of what the first
 * returned. */
cJSON *overflow_of_answer(const struct core *core, bool overflowed, bool has_fallback);
cJSON *overflow_of_summary(const struct core *core, const struct task *task);
void overflow_report(struct core *core, const cJSON *shortening);

/* agent/model/state_tool.c */
void state_tool_run(struct core *core, const struct call *call);

/* turn/calls.c */
void calls_plan(struct core *core, const struct message *answer);
void calls_advance(struct core *core);
bool calls_can_move(const struct core *core); /* without an answer from outside */
void calls_make_request(const struct core *core, const struct call *call,
                        struct effect_request *request);
void calls_take_result(struct core *core, const struct call *call,
                       const struct tool_result *result);
void calls_recover(struct core *core, const struct call *call);

/* turn/task_attempt.c */
void tasks_make_request(struct core *core, const struct task *task, struct effect_request *request);
void tasks_take(struct core *core, const struct task *task, const struct input *input);
void tasks_recover(struct core *core, const struct task *task);

/* agent/model/answer.c */
extern const struct agent_kind model_agent;
void answer_forget(struct core *core);

/* agent/upstream/upstream_cursor.c. Noting is for a change that no cursor of the agent's follows.
 * Resuming returns false if the running attempt cannot be. One that can is handed over by ending
 * its effect, and nothing else. Its splices are as any other, and take cursors too. */
void upstream_take_cursor(struct core *core, const struct upstream_cursor *cursor);
void upstream_open_splice(struct core *core, const struct event *delta, size_t room_bytes);
bool upstream_splice_cursor(struct core_output *output, const struct upstream_cursor *cursor);
void upstream_note_change(struct core *core);
bool upstream_resume(struct core *core);
void upstream_hand_over(struct core *core);
void upstream_make_resumption(const struct core *core, struct effect_request *request);

/* agent/upstream/upstream_stop.c. Planning returns the kept `stops` of the running attempt's
 * `model_failed`, or NULL. */
extern const struct task_type stopping_task;
const cJSON *upstream_plan_stops(struct core *core);
void upstream_send_stops(struct core *core);

/* agent/upstream/upstream_memory.c. Each returns the kept id by which the agent is to know the
 * thread from then on, or NULL for no change. The first is for a running attempt that is cut off,
 * and the second for one that is about to start. */
const char *upstream_renew_after_attempt(struct core *core, bool repeats);
const char *upstream_renew_for_branch(struct core *core);

/* agent/upstream/upstream_run.c */
void upstream_ask(struct core *core);
void upstream_finish(struct core *core, const struct upstream_result *result);
void upstream_recover(struct core *core);
void upstream_cut(struct core *core, const cJSON *cut);
void upstream_close_items(struct core *core);
void upstream_forget(struct core *core);

/* Gives a result to each call that the agent left without one, or with only a stand-in. */
void upstream_close_calls(struct core *core, const char *reason);

/* agent/upstream/upstream_events.c */
extern const struct agent_kind upstream_agent;

/* turn/turn.c. The kind is that of what the turn last asked. */
const struct agent_kind *turn_agent_kind(const struct state *state);
void turn_advance(struct core *core);
bool turn_needs_history(const struct core *core);
int64_t turn_deadline_ms(const struct core *core);

/* These three stop its work first. A turn that is to give a summary ends only after that, and
 * stopping one that has ended only reminds its children. */
void turn_cancel(struct core *core, const char *code, const char *message, bool holds_queue);
void turn_abandon(struct core *core, const struct error *error);
void turn_stop(struct core *core, bool wants_summary);

/* turn/expiry.c */
void expiry_after_silence(struct core *core, int64_t heard_ms);
void expiry_before_signal(struct core *core, const struct signal *signal);

/* signal/branch_switch.c. Returns the kept shared state of the branch that was left, or NULL if
 * that is still the thread's. */
const cJSON *branch_switch(struct core *core, const struct signal *signal,
                           const struct judgement *judgement);

/* signal/admit.c */
void admit_signal(struct core *core, const char *ticket, const struct signal *signal);
void admit_refusal(struct core *core, const char *ticket, const struct error *error);
