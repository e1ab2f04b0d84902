/* Reads the start of a journal with a plain command, which is several times cheaper than a script.
 * Records never change, so they fit what a script has read earlier if the thread is the same. */
#pragma once

#include "redis/shards.h"

/* The callee may append to `lines`. They are NULL if Redis was lost, or the records are gone. */
typedef void history_answered(void *context, struct buffer *lines);

/* Copies its arguments and calls back once, at once if the server is away. */
void history_read(struct shards *shards, const char *thread_id, const char *epoch, int64_t count,
                  history_answered *answered, void *context);
