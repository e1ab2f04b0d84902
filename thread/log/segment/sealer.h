/* Moves the records of a thread's tail into segments, for its lease holder. It works in rounds of a
 * few megabytes. Each stores its objects first and cuts the tail last, so it may stop anywhere. */
#pragma once

#include "log/segment/packer.h"
#include "log/segment/source.h"

struct sealer;

/* Runs once, later, and then the sealer is gone. `head` is the thread's new one, or NULL after an
 * error, when some rounds may have been done. */
typedef void sealer_finished(void *context, const struct log_head *head, const struct error *error);

/* Seals through the source's last record, which must be in the tail. Takes over `checkpoints`
 * (struct checkpoint), whose offsets must be there too, and leaves that list empty. Returns NULL
 * instead while Redis is away. */
struct sealer *sealer_start(const struct source *source, const char *token,
                            struct list *checkpoints, sealer_finished *finished, void *context);

/* Cancels the callback and the steps that have not begun. Takes NULL. */
void sealer_forget(struct sealer *sealer);
