/* Gives a view the log of one of its members. While that cannot be read the view goes on without
 * it, and it is tried again. */
#pragma once

#include "core/view.h"
#include "runner/runner.h"

struct lookout;

/* Borrows `view`, which is not called inside either function. */
struct lookout *lookout_start(struct runner *runner, const char *thread_id, struct view *view);
void lookout_leave(struct lookout *lookout);
