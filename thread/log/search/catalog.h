/* Pages of the list of threads, most recently active first.
 *
 * The rows and their order are in indexes that are written with the journals, so the list is never
 * out of step. In a cluster a page is a merge of the first rows of each part. A filter is served
 * from the shortest index that must have all of its threads. */
#pragma once

#include "log/search/filter.h"
#include "log/store.h"

struct catalog_query {
    struct filter filter;
    const char *cursor; /* or a timestamp, to start before that; or NULL for the start */
    size_t limit;
    bool shows_epochs; /* as `epoch` in each row */
};

struct catalog_request;

/* `page` is {threads, nextCursor}, for the callee to free, or NULL if Redis was lost. A page may be
 * short, or empty, and still have a cursor. */
typedef void catalog_answered(void *context, cJSON *page);

bool catalog_cursor_is_valid(const char *cursor);

/* Copies the query, and calls back once, later. Returns NULL instead while Redis is away. */
struct catalog_request *catalog_read(struct store *store, const struct catalog_query *query,
                                     catalog_answered *answered, void *context);

/* Cancels the callback. Takes NULL. */
void catalog_forget(struct catalog_request *request);
