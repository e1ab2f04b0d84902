/* The invariants. Each check keeps its own account of the thread, from what clients sent, what
 * attempts did and what was stored, and does not ask the core what should have happened. */
#pragma once

#include "core/prompt.h"
#include "core/record.h"
#include "core/verdict.h"
#include "requests.h"
#include "sim.h"

#define CHECK_SIGNALS "a signal is never lost or applied twice"
#define CHECK_FIRST_ANSWER "the first answer wins"
#define CHECK_APPROVAL "no tool starts without its approval"
#define CHECK_GUARD "nothing runs or is shown before its guard allows it"
#define CHECK_RESOURCES "a resource is open for its tools, and closed after its turn"
#define CHECK_INTENT "intent before effect"
#define CHECK_RESULT_ONCE "a journaled result is never computed again"
#define CHECK_TRUE_RESULT "a result says what happened"
#define CHECK_KEYS "a call has one idempotency key, which is its own"
#define CHECK_BOUNDS "attempts and steps stay within their bounds"
#define CHECK_FOLD "state is a fold of the log"
#define CHECK_PROMPT "an agent gets a history that it accepts"
#define CHECK_VALID_RUN "each response is a valid run"
#define CHECK_CONVERGENCE "every client converges"
#define CHECK_REST "the thread comes to rest"

struct record {
    const char *type;
    const cJSON *payload;
    int64_t offset;
    const char *created_at;
    const struct request *request; /* the next to get its verdict, or NULL */
};

/* Hears each record before it is folded, each verdict, and when nothing is left to happen. */
struct check {
    void (*record)(const struct record *record);
    void (*verdict)(const struct request *request, const struct verdict *verdict); /* optional */
    void (*rest)(void);                                                            /* optional */
    void (*end)(void);
};

extern const struct check check_signals, check_messages, check_answers, check_calls, check_attempts,
    check_tasks;

/* check_tasks.c. Takes NULL. */
void check_resource_is_open(const char *name);

/* check_answers.c. The answer that won the interrupt as its sender wrote it, or NULL. */
const cJSON *check_winning_answer(const char *interrupt_id);
bool check_approves(const cJSON *answer);
void check_announcement(const cJSON *body, const char *key);

/* check_attempts.c. An attempt starts, for the record at `offset`. Its agent notes here the text
 * that it has sent. */
struct buffer *check_attempt_start(int64_t offset, const char *call_id);
void check_prompt(const struct prompt *prompt);
void check_upstream_input(const cJSON *input);

/* check_calls.c. A tool ends with its result, or NULL if it certainly did nothing. */
void check_tool_start(const char *call_id, const char *key, const char *arguments);
void check_tool_end(const char *call_id, const char *result);
bool check_is_model_call(const char *call_id);
