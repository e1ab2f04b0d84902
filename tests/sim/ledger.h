/* The simulation's own account of a thread: every signal and entry that Redis was ever given, taken
 * the moment that it is, and never sealed or forgotten. It passes all that on to the checks. */
#pragma once

#include "core/signal/verdict.h"
#include "core/state/state.h"
#include "log/place.h"
#include "portrait.h"
#include "requests.h"

/* An entry of the log. Lasts until the seed ends. */
struct stored {
    struct entry entry;
    uint64_t digest;           /* of the log up to here */
    struct delivery *delivery; /* that a verdict is for */
};

struct ledger {
    const char *id;
    struct list log;     /* struct stored */
    struct state state;  /* the fold of all that */
    struct list signals; /* struct delivery */
    size_t verdict_count;
    struct table portraits; /* see ledger_expect() */
    size_t claim_count;
    bool has_lost_events;
    bool is_archived; /* in part, at least */
};

/* A ledger is empty when it is first opened. The root is that of the clients' thread. */
struct ledger *ledger_open(const char *thread_id);
struct ledger *ledger_root(void);
const struct state *ledger_state(void); /* of the root */
const struct list *ledger_list(void);
void ledger_end(void);

/* For world/redis_server.h. */
void ledger_take_addition(const char *key, const char *id, const char *field,
                          const char *const values[2]);
void ledger_take_removal(const char *key);

/* The number of entries up to that place, or SIZE_MAX if the log has never been there. */
size_t ledger_count_through(const struct ledger *ledger, struct position position, uint64_t digest);

/* Applies the entries from `first` up to `end`. */
void ledger_fold(const struct ledger *ledger, struct state *state, size_t first, size_t end);

/* If the log ever comes to that place, its fold must then agree with what `state` is now. */
void ledger_expect(struct ledger *ledger, struct position position, uint64_t digest,
                   const struct state *state);

/* For a verdict that a node gave by itself on the thread as it stands. */
void ledger_take_verdict(struct request *request, const struct verdict *verdict);

/* For when nothing is left to happen. */
void ledger_check_rest(void);
