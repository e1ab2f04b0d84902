/* Gives a view the log of one of its members. While that cannot be read the view goes on without
 * it, and it is tried again. */
#pragma once

#include "node/node.h"
#include "view/view.h"

struct member_watch;

/* Borrows `view`, which is not called inside either function. */
struct member_watch *member_watch_start(struct node *node, const char *thread_id,
                                        struct view *view);
void member_watch_leave(struct member_watch *member_watch);
