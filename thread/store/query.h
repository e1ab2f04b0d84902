/* What the store does without a script or a lease. */
#pragma once

#include "base/json.h"
#include "store/shards.h"

struct query;

/* `result` is for the callee to free, and NULL if Redis was lost or refused. */
typedef void query_answered(void *context, cJSON *result);

/* It calls back once, later, or returns NULL instead while there is no connection. */

/* Counts one more turn in the user's present minute. The result is {count, remainingMs}. */
struct query *query_count_turn(struct shards *shards, const char *user, query_answered *answered,
                               void *context);

/* Cancels the callback. Takes NULL. */
void query_forget(struct query *query);
