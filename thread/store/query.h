/* Counts a user's turns across all nodes, for `limits.turnsPerMinute`. */
#pragma once

#include "base/json.h"
#include "store/shards.h"

struct query;

/* `result` is for the callee to free, and NULL if Redis was lost or refused. */
typedef void query_answered(void *context, cJSON *result);

/* Counts one more turn in the user's present minute, and calls back once, later, with
 * {count, remainingMs}. Returns NULL instead while there is no connection. */
struct query *query_count_turn(struct shards *shards, const char *user, query_answered *answered,
                               void *context);

/* Cancels the callback. Takes NULL. */
void query_forget(struct query *query);
