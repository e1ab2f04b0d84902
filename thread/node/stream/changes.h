/* Tells the readers of subtrees which streams have grown. Those of one node share a subscription,
 * and a poll that finds what it has lost. Both last only as long as there is a reader. */
#pragma once

#include "log/search/paths.h"
#include "node/node.h"

struct changes_watch;

/* `path` is borrowed. It may be that of any stream, and may come twice for one change. The callee
 * may neither start nor leave a watch. */
typedef void changes_noticed(void *context, const char *path);

/* Calls back, later, for every stream that has grown since `cursor`, which it does not keep. */
struct changes_watch *changes_watch(struct node *node, const struct paths_cursor *cursor,
                                    changes_noticed *noticed, void *context);

/* Takes NULL. */
void changes_leave(struct changes_watch *watch);
