/* The checks of a thread that has no children. */
#pragma once

#include "check.h"

#define CHECK_GUARD "nothing runs or is shown before its guard allows it"
#define CHECK_INTENT "intent before effect"
#define CHECK_RESULT_ONCE "a journaled result is never computed again"
#define CHECK_TRUE_RESULT "a result says what happened"
#define CHECK_KEYS "a call has one idempotency key, which is its own"
#define CHECK_BOUNDS "attempts and steps stay within their bounds"
#define CHECK_PROMPT "an agent gets a history that it accepts"

extern const struct check check_signals, check_messages, check_answers, check_calls, check_attempts,
    check_tasks;

/* check_tasks.c. Takes NULL. */
void check_resource_is_open(const char *name);

/* check_answers.c. The answer that won the interrupt as its sender wrote it, or NULL. */
const cJSON *check_winning_answer(const char *interrupt_id);

/* check_calls.c */
bool check_is_model_call(const char *call_id);
