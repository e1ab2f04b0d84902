/* Moves a thread's objects to the archive, for its lease holder. Each is written, read back and
 * compared, and only then are all cut from Redis in one step, so it may stop anywhere. */
#pragma once

#include "log/segment/source.h"

struct mover;

/* Runs once, later, and then the mover is gone. `head` is the thread's new one, or NULL after an
 * error, when nothing has been cut. */
typedef void mover_finished(void *context, const struct log_head *head, const struct error *error);

/* The store must have an archive, and the thread some segments; nothing may be sealed meanwhile.
 * Copies its arguments. Returns NULL instead while Redis is away. */
struct mover *mover_start(const struct source *source, const char *token, mover_finished *finished,
                          void *context);

/* Cancels the callback and the steps that have not begun. Takes NULL. */
void mover_forget(struct mover *mover);
