/* A request's dealings with a thread: it may bring a signal, and then it watches. A signal that
 * would change nothing is judged here and never stored. */
#pragma once

#include "core/signal/signal.h"
#include "core/signal/verdict.h"
#include "node/node.h"
#include "node/reading.h"

enum {
    /* Long enough for a dead holder's lease to run out and be taken over. */
    THREAD_REQUEST_ARRIVAL_LEASES = 5
};

struct thread_request;

/* No callback runs inside a function of this module or after thread_request_leave(), which each may
 * call. */
struct thread_request_listener {
    /* Runs first, with the thread just as the signal left it. No signal means no verdict. */
    void (*arrived)(void *context, const struct thread_reading *reading,
                    const struct signal *signal, const struct verdict *verdict);

    /* Then runs for each entry that is stored, once the state has taken it in. NULL for a
     * request that is left when it has arrived. */
    void (*entry)(void *context, const struct thread_reading *reading, const struct entry *entry);

    /* Nothing more will come, and the request must be left. The signal may have been stored. */
    void (*failed)(void *context, const struct error *error);

    void *context;

    /* Whether a state that lacks earlier history has enough of it. May be NULL, for any will do. */
    bool (*has_enough)(void *context, const struct state *state, struct view_cache *cache);

    /* As a mirror's listener has it, once it has arrived. May be NULL. */
    bool (*find_sink)(void *context, const struct event *like, struct delta_sink *sink);
};

/* Takes `signal` over. A request may have a signal or a place to `resume` from, or neither.
 * `sender` is borrowed, and may be NULL. The request fails as soon as the thread is closed to it,
 * and if the head shows that, before anything is loaded. */
struct thread_request *thread_request_start(struct node *node, const char *thread_id,
                                            struct signal *signal,
                                            const struct thread_place *resume,
                                            const struct sender *sender,
                                            struct thread_request_listener listener);

/* A signal that has not been stored yet still will be. */
void thread_request_leave(struct thread_request *request);

/* Takes over a signal whose verdict no one waits for, and stores it if Redis can be reached. */
void thread_request_post(struct node *node, const char *thread_id, struct signal *signal);
