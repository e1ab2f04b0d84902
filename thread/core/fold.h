/* What the files that build a state share. Nothing else includes it. */
#pragma once

#include "core/state.h"

/* state.c */
void state_note_delivery(struct state *state, const char *run_id, const struct message *message);
void state_note_answer(struct state *state, const char *run_id, const char *interrupt_id);
void state_free_arrival(struct arrival *arrival);
void state_clear_calls(struct turn *turn);
void state_clear_turn(struct turn *turn);
void state_clear_questions(struct state *state);

/* fold.c. Parses a stored message, or returns NULL, and remembers its ids for the thread's life. */
struct message *fold_take_message(struct state *state, const cJSON *json);

/* These put one message, which is taken over, or the payload's `messages` into the transcript. */
void fold_put_message(struct state *state, struct message *message);
bool fold_messages(struct state *state, const cJSON *payload);

/* fold_attempts.c. Each folds its record's payload, and returns false if that is malformed. */
bool fold_model_started(struct state *state, const cJSON *payload);
bool fold_model_failed(struct state *state, const cJSON *payload);
bool fold_model_finished(struct state *state, const cJSON *payload);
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
