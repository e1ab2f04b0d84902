/* Pages of the list of threads, most recently active first.
 *
 * Each partition keeps the rows of its threads in a sorted set, written with their journals, so the
 * list is never out of step. A page is a merge of the partitions' first rows. */
#pragma once

#include "base/json.h"
#include "redis/shards.h"

struct catalog_query {
    const char *agent;  /* or NULL for all */
    const char *cursor; /* or NULL for the start */
    const char *owner;  /* or NULL for all */
    bool includes_archived;
    bool only_waiting; /* for an answer to an interrupt */
    size_t limit;
};

struct catalog_request;

/* `page` is {threads, nextCursor}, for the callee to free, or NULL if Redis was lost. A page may be
 * short, or empty, and still have a cursor. */
typedef void catalog_answered(void *context, cJSON *page);

bool catalog_cursor_is_valid(const char *cursor);

/* Copies the query, and calls back once, later. Returns NULL instead while Redis is away. */
struct catalog_request *catalog_read(struct shards *shards, const struct catalog_query *query,
                                     catalog_answered *answered, void *context);

/* Cancels the callback. */
void catalog_forget(struct catalog_request *request);
