/* A run that is streamed and never stored. It has the core to itself, in memory, and its agent
 * answers once, with none of the gateway's tools. It lasts only as long as its request. */
#pragma once

#include "core/agent/agent.h"
#include "node/thread_request.h"

struct suggestion;

/* Takes `signal`, a run, over. The listener is called as a thread request's is. */
struct suggestion *suggestion_start(struct node *node, const struct agent *agent,
                                    struct signal *signal, struct thread_request_listener listener);

/* Cancels the model's or the upstream agent's call. */
void suggestion_leave(struct suggestion *suggestion);
