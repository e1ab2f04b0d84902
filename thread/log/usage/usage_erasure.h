/* Takes a user's id out of all usage, or a tenant's with those of its users. The sums stay, in the
 * rows that lack those ids. */
#pragma once

#include "core/state/scope.h"
#include "log/store.h"

struct usage_erasure;

/* Copies the scope, and calls back once, later. Returns NULL instead while Redis is away. It works
 * on a full Redis, and must be repeated unless it `is_complete`. */
struct usage_erasure *usage_erasure_start(struct store *store, const struct scope *scope,
                                          void (*ended)(void *context, bool is_complete),
                                          void *context);

/* Cancels the callback. Takes NULL. */
void usage_erasure_forget(struct usage_erasure *erasure);
