/* Reads the index `failing`: the streams on which a processor's cursor has an error. */
#pragma once

#include "log/store.h"

struct failing_query;

/* `paths` is an array of strings, in order, for the callee to free, or NULL if Redis was lost. */
typedef void failing_answered(void *context, cJSON *paths);

/* Finds the first `limit` below `ancestor`, with one command for each part of the index. Calls back
 * once, later. Returns NULL instead while Redis is away. */
struct failing_query *failing_list(struct store *store, const char *slug, const char *ancestor,
                                   size_t limit, failing_answered *answered, void *context);

/* Cancels the callback. Takes NULL. */
void failing_forget(struct failing_query *query);
