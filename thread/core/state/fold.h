/* What the files that build a state share. Nothing else includes it. */
#pragma once

#include "core/state/state.h"

/* state.c */
void state_note_delivery(struct state *state, const char *run_id, const struct message *message);
void state_note_answer(struct state *state, const char *run_id, const char *interrupt_id);

/* state_free.c */
void state_free_arrival(struct arrival *arrival);
void state_clear_calls(struct turn *turn);
void state_clear_turn(struct turn *turn);
void state_clear_questions(struct state *state);

/* fold.c. Parses a stored message, or returns NULL, and remembers its ids for the thread's life. */
struct message *fold_take_message(struct state *state, const cJSON *json);

/* These put one message, which is taken over, or the payload's `messages` into the transcript. */
void fold_put_message(struct state *state, struct message *message);
bool fold_messages(struct state *state, const cJSON *payload);

/* Takes in the payload's `state` or `statePatch`, if it has one. Fails if that does not apply. */
bool fold_shared_state(struct state *state, const cJSON *payload);

/* fold_turns.c */
void fold_join_turn(struct state *state, const char *run_id,
                    const char *parent_run_id); /* or NULL */
bool fold_turn_started(struct state *state, const cJSON *payload);
bool fold_turn_steered(struct state *state, const cJSON *payload);
bool fold_turn_resumed(struct state *state, const cJSON *payload);
bool fold_turn_closing(struct state *state, const cJSON *payload);
bool fold_turn_ended(struct state *state, const cJSON *payload);

/* fold_attempts.c and fold_calls.c. Each folds its record's payload, and returns false if that is
 * malformed. */
bool fold_answer_accepted(struct state *state, const cJSON *payload);
bool fold_answer_rejected(struct state *state, const cJSON *payload);
bool fold_model_started(struct state *state, const cJSON *payload);
bool fold_model_failed(struct state *state, const cJSON *payload);
bool fold_model_finished(struct state *state, const cJSON *payload);
bool fold_omitted(struct state *state, const cJSON *payload);
bool fold_interrupt_answered(struct state *state, const cJSON *payload);
bool fold_answers_delivered(struct state *state, const cJSON *payload);
bool fold_announced(struct state *state, const cJSON *payload);
bool fold_announcement_failed(struct state *state, const cJSON *payload);
bool fold_call_planned(struct state *state, const cJSON *payload);
bool fold_call_answered(struct state *state, const cJSON *payload);
bool fold_call_started(struct state *state, const cJSON *payload);
bool fold_call_failed(struct state *state, const cJSON *payload);
bool fold_call_finished(struct state *state, const cJSON *payload);

/* For a turn that ends. */
void fold_abandon_questions(struct state *state);

/* What those share with the folds of calls and tasks. */
void fold_start_attempt(struct attempts *attempts, const struct state *state, const cJSON *payload);
void fold_fail_attempt(struct attempts *attempts, const cJSON *payload);
void fold_usage(struct state *state, const cJSON *payload);
void fold_note_interrupt(struct state *state, const cJSON *interrupt);
void fold_remember_answer(struct state *state, const cJSON *interrupt, const cJSON *answer);
bool fold_interrupt(struct state *state, struct call *call, const cJSON *payload);
void fold_forget_rejections(struct turn *turn);

/* fold_events.c */
void fold_event(struct state *state, const cJSON *record);
void fold_drop_used_contexts(struct state *state);
void fold_free_events(struct state *state);

/* fold_tasks.c */
bool fold_task_started(struct state *state, const cJSON *payload);
bool fold_task_failed(struct state *state, const cJSON *payload);
bool fold_task_finished(struct state *state, const cJSON *payload);
void fold_drop_task(struct state *state, struct task *task); /* takes NULL */
void fold_drop_turn_tasks(struct state *state);
void fold_free_tasks(struct state *state);

/* fold_family.c */
void fold_parent(struct state *state, const cJSON *json);
void fold_family_at_start(struct state *state); /* these two are of a turn */
void fold_family_at_resumption(struct state *state);
bool fold_plan_started(struct state *state, const cJSON *payload);
bool fold_plan_finished(struct state *state, const cJSON *payload);
bool fold_child_started(struct state *state, const cJSON *payload);
bool fold_child_ordered(struct state *state, const cJSON *payload);
bool fold_child_reported(struct state *state, const cJSON *payload);
bool fold_reported(struct state *state, const cJSON *payload);
bool fold_signal_sent(struct state *state, const struct task *task, const cJSON *payload);
void fold_free_family(struct state *state);
