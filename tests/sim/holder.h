/* One lease on a thread. It drives the real core as thread/node/holder.c and effects.c do, but
 * moves only when it is told to. Functions that return a bool say whether they did anything. */
#pragma once

#include "attempt.h"
#include "store.h"

enum wire {
    WIRE_IDLE,
    WIRE_COMMIT, /* is on its way to the store */
    WIRE_REPLY,  /* is on its way back */
};

struct holder {
    struct store *store;
    const char *token;
    int64_t skew_ms; /* of its node's wall clock */
    struct state state;
    struct core *core;
    struct list attempts; /* struct attempt */
    int64_t started_offset;
    size_t judged_count;
    bool woken;
    bool draining;
    bool abandoning;
    int64_t renewed_ms;

    struct store_commit commit;
    int64_t sent_ms;
    enum wire wire;
    enum store_status status; /* of the reply, with its signals */
    struct list signals;
};

/* Returns NULL if another has the lease. */
struct holder *holder_claim(struct store *store, int64_t skew_ms);
void holder_free(struct holder *holder);

/* One pass of its timer. */
bool holder_work(struct holder *holder);
bool holder_advance_attempt(struct holder *holder);

void holder_send_commit(struct holder *holder);
void holder_deliver_commit(struct holder *holder);

/* Returns false if the lease is over, and the holder can only be freed. */
bool holder_take_reply(struct holder *holder);

/* The first call lets running attempts finish, and the second abandons them. */
void holder_leave(struct holder *holder);
