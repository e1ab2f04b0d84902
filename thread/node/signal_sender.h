/* The tool that takes a signal to another thread. Its request has the signal as `arguments`, and
 * that thread as `thread_id`. An attempt succeeds once the thread has journaled the signal, now or
 * earlier. */
#pragma once

#include "effect/tool/tool.h"
#include "node/node.h"

struct tool *signal_sender_create(struct node *node);
