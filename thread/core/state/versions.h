/* The recent versions of a thread's shared state. A client posts the whole state as it holds it,
 * and these tell its own change from what it has merely missed. A zeroed struct has none. */
#pragma once

#include "agui/transcript.h"

struct versions {
    struct list all;   /* oldest first; only the newest still have their content */
    size_t first_kept; /* of those */
    size_t kept_bytes;
    struct table by_message; /* the version that whoever holds each message has surely seen */
    struct version *posted;  /* by the run that is being folded, or NULL */
    struct version *posted_without_history; /* last, or NULL */
};

void versions_add(struct versions *versions, const cJSON *value);

/* For the run that is being folded. `posted` is what its client holds if that is not the thread's
 * state, or else NULL. Its messages are noted with that until versions_end_run(). */
void versions_add_posted(struct versions *versions, const cJSON *posted, bool has_history);
void versions_end_run(struct versions *versions);

void versions_note_message(struct versions *versions, const char *message_id);
void versions_free(struct versions *versions);

struct state;

/* Whether a request with these messages holds any of the thread's. */
bool versions_has_history(const struct state *state, const struct list *held);

/* What the thread's state becomes when a client that holds those messages posts this one. The
 * caller frees it. Returns NULL if the client is too far behind to tell what it has changed. */
cJSON *versions_merge(const struct state *state, const struct list *held, const cJSON *posted);
