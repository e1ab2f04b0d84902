/* A request's dealings with a thread: it may bring a signal, and then it watches. A signal that
 * would change nothing is judged here and never stored. */
#pragma once

#include "core/signal.h"
#include "core/verdict.h"
#include "runner/runner.h"
#include "runner/sight.h"

enum {
    /* Long enough for a dead holder's lease to run out and be taken over. */
    VISIT_ARRIVAL_TIMEOUT_MS = 15000
};

struct visit;

/* No callback runs inside a function of this module or after visit_leave(), which each may call. */
struct visit_listener {
    /* Runs first, with the thread just as the signal left it. No signal means no verdict. */
    void (*arrived)(void *context, const struct thread_sight *sight, const struct signal *signal,
                    const struct verdict *verdict);

    /* Then runs for each entry that is stored, once the state has taken it in. */
    void (*entry)(void *context, const struct thread_sight *sight, const struct entry *entry);

    /* Nothing more will come, and the visit must be left. The signal may have been stored. */
    void (*failed)(void *context, const struct error *error);

    void *context;
};

/* Takes `signal` over. A visit may have a signal or a place to `resume` from, or neither. */
struct visit *visit_start(struct runner *runner, const char *thread_id, struct signal *signal,
                          const struct thread_place *resume, struct visit_listener listener);

/* A signal that has not been stored yet still will be. */
void visit_leave(struct visit *visit);
