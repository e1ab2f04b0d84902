/* What an upstream agent is asked. */
#pragma once

#include "core/state/state.h"

/* Appends the RunAgentInput of the attempt that is running, as json_write_pieces() does. */
void upstream_input_write(struct list *pieces, struct buffer *output, const struct state *state,
                          const char *thread_id);

/* Its `context`, for the caller to free. */
cJSON *upstream_input_context(const struct state *state);
