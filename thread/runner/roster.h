/* Finds the processors of a stream: those that the configuration declares, then those deployed on
 * the stream and on each stream above it. Of two with one slug, the first counts. */
#pragma once

#include "runner/runner.h"

struct roster;

/* `definitions` is an object by slug, for the callee to free, or NULL if Redis was lost. */
typedef void roster_found(void *context, cJSON *definitions);

/* Calls back once, later. Returns NULL instead while Redis is away. */
struct roster *roster_read(struct runner *runner, const char *path, roster_found *found,
                           void *context);

/* Cancels the callback. Takes NULL. */
void roster_forget(struct roster *roster);
