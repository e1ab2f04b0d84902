/* The events that start and end a run. */
#pragma once

#include "agui/items.h"
#include "core/state/state.h"

/* Which run it is, and where its events go. Whoever fills it in owns the ids. */
struct run_envelope {
    char *thread_id;
    char *run_id;        /* the request's, or NULL for a watch */
    bool carried_resume; /* the request answered interrupts */
    items_visitor *send;
    void *context;
};

/* `parent_run_id` may be NULL. */
void run_envelope_start(const struct run_envelope *run, const struct state *state,
                        const char *parent_run_id);

/* `followed` says that the run saw the thread at work. `reports` says that the latest turn is this
 * run's, so that it is told of a stop or a failure. */
void run_envelope_end(const struct run_envelope *run, const struct state *state, bool followed,
                      bool reports);
