/* A run that is streamed and never stored. It has the core to itself, in memory, and its agent
 * answers once, with none of the gateway's tools. It lasts only as long as its request. */
#pragma once

#include "core/agent.h"
#include "runner/visit.h"

struct suggestion;

/* Takes `signal`, a run, over. The listener is called as a visit's is. */
struct suggestion *suggestion_start(struct runner *runner, const struct agent *agent,
                                    struct signal *signal, struct visit_listener listener);

/* Cancels the model's or the upstream agent's call. */
void suggestion_leave(struct suggestion *suggestion);
