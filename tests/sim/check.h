/* The invariants. Each check keeps its own account, from what clients sent, what attempts did and
 * what was stored, and does not ask the core what should have happened. */
#pragma once

#include "attempt.h"
#include "core/record/record.h"
#include "core/signal/verdict.h"
#include "requests.h"
#include "sim.h"

#define CHECK_SIGNALS "a signal is never lost or applied twice"
#define CHECK_FIRST_ANSWER "the first answer wins"
#define CHECK_APPROVAL "no tool starts without its approval"
#define CHECK_RESOURCES "a resource is open for its tools, and closed after its turn"
#define CHECK_FOLD "state is a fold of the log"
#define CHECK_VALID_RUN "each response is a valid run"
#define CHECK_CONVERGENCE "every client converges"
#define CHECK_REST "every thread comes to rest"

#define CHECK_TELL_ALL(hook, ...)                                                                  \
    for (const struct check *const *check = sim.scenario->checks; *check; check++)                 \
    (*check)->hook ? (*check)->hook(__VA_ARGS__) : (void)0

struct journaled {
    const struct ledger *ledger;
    const char *type;
    const cJSON *payload;
    int64_t offset;
    const char *created_at;
    const struct request *request; /* the next to get its verdict, or NULL */
};

/* All but the first are optional. */
struct check {
    void (*record)(const struct journaled *record); /* before it is folded */
    void (*verdict)(const struct request *request, const struct verdict *verdict); /* a client's */
    void (*rest)(void); /* nothing is left to happen */
    void (*end)(void);
    void (*attempt)(const struct fake_attempt *attempt); /* as it starts */

    /* With its result, or NULL if it certainly did nothing. */
    void (*tool_end)(const struct fake_attempt *attempt, const char *result);
};
