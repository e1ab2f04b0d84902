/* What a holder does for a thread's storage before it lets go: it seals a tail that has grown, and
 * moves a thread that has rested for long to the archive. Turns go on meanwhile. What fails is left
 * to the next holder. */
#pragma once

#include "log/segment/source.h"
#include "node/copy/copy.h"
#include "node/internal.h"

struct upkeep;

/* Borrows `source`, whose head it keeps up to date, and `token`. `changed` runs when a job ends. */
struct upkeep *upkeep_create(struct node *node, struct source *source, const char *token,
                             bool archives, void (*changed)(void *context), void *context);
void upkeep_free(struct upkeep *upkeep);

/* Takes over those of node/copy/folding.h, and leaves the list empty. */
void upkeep_take_checkpoints(struct upkeep *upkeep, struct list *checkpoints);

/* For every commit that is made. Returns the size of its records. */
size_t upkeep_count(struct upkeep *upkeep, const struct buffer *lines);

bool upkeep_is_busy(const struct upkeep *upkeep);

/* For a thread with no attempt running, whose last lines may not have been counted yet. */
bool upkeep_is_due(const struct upkeep *upkeep, const struct state *state,
                   const struct buffer *uncounted_lines);

/* Starts what is due, once all of the state has been stored. */
void upkeep_start(struct upkeep *upkeep, const struct state *state);
