/* Finds the processors of a stream: those that the configuration declares, then those deployed on
 * the stream and on each stream above it. Of two with one slug, the first counts. */
#pragma once

#include "node/node.h"

struct processor_lookup;

/* `definitions` is an object by slug, for the callee to free, or NULL if Redis was lost. */
typedef void processor_lookup_found(void *context, cJSON *definitions);

/* Calls back once, later. Returns NULL instead while Redis is away. */
struct processor_lookup *processor_lookup_read(struct node *node, const char *path,
                                               processor_lookup_found *found, void *context);

/* Cancels the callback. Takes NULL. */
void processor_lookup_forget(struct processor_lookup *lookup);
