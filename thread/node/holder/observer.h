/* Turns what has been journaled into metrics and log lines. */
#pragma once

#include "base/buffer.h"

/* `lines` is a batch that this node has just stored. */
void observer_read(const char *thread_id, const struct buffer *lines);
