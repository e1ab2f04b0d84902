/* What Redis keeps of a thread, under the rules of the scripts in thread/store/scripts. */
#pragma once

#include "core/state/state.h"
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

/* An entry of the log. Lasts until the seed ends. */
struct stored {
    struct entry entry;
    struct delivery *delivery; /* that a verdict is for */
};

struct store {
    const char *id;
    struct list log;     /* struct stored */
    struct list signals; /* struct delivery, of the thread's whole life */
    size_t deleted_count;
    size_t verdict_count;
    struct position position;
    int64_t settled_offset;
    const char *lease;
    int64_t due_ms; /* the end of the lease while there is one; 0 is never */
    const char *batch_token;
    int64_t batch_number;

    struct state state;     /* reader.c's fold of the whole log */
    struct buffer portrait; /* of that; empty while it is out of date */
    size_t checked_count;   /* of the log's entries at the last rest */
};

/* A store is empty when it is first opened. The root is the clients' thread. */
struct store *store_open(const char *thread_id);
struct store *store_root(void);
const struct list *store_list(void);
void store_end(void);

/* Where these two keep a lease, they append the waiting signals (struct delivery) to `signals`.
 * A claim fails while another's lease lasts. It folds only what the real store would send. */
bool store_claim(struct store *store, const char *token, struct state *state,
                 struct position *position, struct list *signals);
enum store_status store_commit(struct store *store, const struct store_commit *commit,
                               struct list *signals);

bool store_is_held_by(const struct store *store, const char *token);
struct store *store_pick_due(void); /* NULL if none is */
bool store_any_is_due_ever(void);

/* The signal that the next verdict must be for, or NULL. */
struct delivery *store_next_signal(const struct store *store);

/* Folds the journal, and the events that are not yet settled, into an empty state. */
void store_load(const struct store *store, struct state *state);
