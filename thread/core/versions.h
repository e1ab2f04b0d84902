/* The recent versions of a thread's shared state. A client posts the whole state as it holds it,
 * and these tell its own change from what it has merely missed. A zeroed struct has none. */
#pragma once

#include "agui/transcript.h"

struct versions {
    struct list all;   /* oldest first; only the newest still have their content */
    size_t first_kept; /* of those */
    size_t kept_bytes;
    size_t last_posted;      /* the version that a client wrote last */
    struct table by_message; /* the version that was current when each was journaled */
};

void versions_add(struct versions *versions, const cJSON *value, bool is_posted);
void versions_note_message(struct versions *versions, const char *message_id);
void versions_free(struct versions *versions);

struct state;

/* What the thread's state becomes when a client that holds the messages `held` posts this one. The
 * caller frees it. Returns NULL if the client is too far behind to tell what it has changed. */
cJSON *versions_merge(const struct state *state, const struct list *held, const cJSON *posted);
