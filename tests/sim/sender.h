/* What can befall the signals that node/signal_sender.c carries between threads, beyond the faults
 * of nodes: a verdict is lost, or a signal arrives again much later. */
#pragma once

#include "effect/tool/tool.h"

/* Notes a signal that is about to be sent, and returns the context for sender_finished(). */
void *sender_start(const struct tool_request *request, tool_finished *finished, void *context);
tool_finished sender_finished;

bool sender_repeat(void); /* returns false if nothing has been sent */
void sender_end(void);
