/* What Redis keeps of the thread, under the rules of the scripts in thread/store/scripts. */
#pragma once

#include "core/state.h"
#include "requests.h"

enum {
    STORE_LEASE_MS = 3000
};

enum store_action {
    STORE_APPEND,
    STORE_RENEW,
    STORE_RELEASE,
};

enum store_status {
    STORE_KEPT,
    STORE_RELEASED,
    STORE_FENCED,
};

struct store_commit {
    const char *token;
    int64_t number;
    struct position from;
    struct position to;
    int64_t settled_offset;
    struct buffer lines;
    size_t judged_count; /* of the waiting signals, from the first */
    enum store_action action;
    int64_t wait_ms;        /* after a release, or negative for ever */
    struct buffer portrait; /* of the holder's state at `to`, if there are lines */
};

void store_end(void);
void store_add_signal(struct delivery *delivery);

/* Where these two keep a lease, they append the waiting signals (struct delivery) to `signals`.
 * A claim fails while another's lease lasts. It folds only what the real store would send. */
bool store_claim(const char *token, struct state *state, struct position *position,
                 struct list *signals);
enum store_status store_commit(const struct store_commit *commit, struct list *signals);

bool store_is_held_by(const char *token);
bool store_is_due(void);
bool store_is_due_ever(void);

/* The signal that the next verdict must be for, or NULL. */
struct delivery *store_next_signal(void);

/* Folds the journal, and the events that are not yet settled, into an empty state. */
void store_load(struct state *state);
