/* Looks over the shoulder of each real holder, by intercepting a few calls of node/holder/. Its
 * state is compared with the ledger's at every commit. */
#pragma once

#include "ledger.h"
#include "world/loop.h"

/* Lasts until the seed ends. */
struct holding {
    struct process *process;
    struct ledger *ledger;
    size_t claim_number;       /* among the ledger's */
    const struct state *state; /* NULL until it is loaded */
    struct position position;  /* these two are where its last commit ends */
    uint64_t digest;
    size_t call_count; /* that attempt.c is making up for it */
};

/* The one that is taking a step, as any is that starts a call. */
struct holding *holding_current(void);

/* Of those that last. Each may be given as a struct holding. */
const struct list *holding_list(void);

/* Folds the whole log as far as the holder's state. Returns false if that is not all stored. */
bool holding_fold_whole(const struct holding *holding, struct state *whole);
