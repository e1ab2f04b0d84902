/* What is asked of the log once, and needs no lease. Each operation copies its arguments and calls
 * back once, later. It returns NULL instead while Redis is away. */
#pragma once

#include "core/state/sender.h"
#include "log/search/catalog.h"
#include "node/node.h"

struct operation;

/* `result` is for the callee to free. It is NULL if there is an `error`, which has a code for
 * clients. */
typedef void operation_answered(void *context, cJSON *result, const struct error *error);

struct operation_listener {
    operation_answered *answered;
    void *context;
};

/* Gives {status} if a run could be stored, and otherwise fails with the cause. */
struct operation *operation_check_readiness(struct node *node, struct operation_listener listener);

/* Gives {threads, nextCursor}. */
struct operation *operation_list_threads(struct node *node, const struct catalog_query *query,
                                         struct operation_listener listener);

/* Gives how the thread stands. It leaves out earlier history, the shared state and all events, so
 * it costs the same for any thread. Borrows `sender`, to whom the thread must be open. */
struct operation *operation_read_status(struct node *node, const char *thread_id,
                                        const struct sender *sender,
                                        struct operation_listener listener);

/* Gives {records}. One that cannot be read is a null, so that a damaged journal can still be
 * inspected. */
struct operation *operation_read_journal(struct node *node, const char *thread_id,
                                         int64_t after_offset, struct operation_listener listener);

/* Gives {paths, nextCursor}: what is right below `ancestor`. `cursor` may be NULL. */
struct operation *operation_list_paths(struct node *node, const char *ancestor, const char *cursor,
                                       size_t limit, struct operation_listener listener);

/* Gives the report of log/usage/activity.h. */
struct operation *operation_read_activity(struct node *node, int64_t hour_count,
                                          struct operation_listener listener);

/* Gives {}. It is not for a journal. */
struct operation *operation_delete_stream(struct node *node, const char *path,
                                          struct operation_listener listener);

/* Cancels the callback, but not a deletion that has been sent. */
void operation_forget(struct operation *operation);
