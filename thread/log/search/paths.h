/* The paths of all streams, by name and by the time of their last event. Both indexes are written
 * together with the events. A question goes to each of their parts. */
#pragma once

#include "log/keys.h"
#include "log/store.h"

struct paths_query;

/* How far a follower has read each part of the changes. Zeroed, it is before all of them.
 * A thread that has moved to the archive is no longer among them. */
struct paths_cursor {
    int64_t scores[PARTITION_COUNT];
};

/* `paths` (char) is borrowed. Unless it `is_whole`, some part did not answer. */
typedef void paths_answered(void *context, const struct list *paths, bool has_more, bool is_whole);

/* These call back once, later. They return NULL instead while no part can be asked. */

/* Up to `limit` of the first paths below `ancestor` that sort after `after`, which may be NULL.
 * An `after` that ends in a slash stands for all that start with it. */
struct paths_query *paths_list(struct store *store, const char *ancestor, const char *after,
                               size_t limit, paths_answered *answered, void *context);

/* Streams that have grown since `cursor`, which it borrows and moves on. */
struct paths_query *paths_changed(struct store *store, struct paths_cursor *cursor,
                                  paths_answered *answered, void *context);

/* Moves `cursor` past all changes so far. Its paths mean nothing. */
struct paths_query *paths_skip_changes(struct store *store, struct paths_cursor *cursor,
                                       paths_answered *answered, void *context);

/* Cancels the callback, and lets go of the cursor. Takes NULL. */
void paths_forget(struct paths_query *query);
