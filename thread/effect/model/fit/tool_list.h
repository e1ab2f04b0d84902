/* The tools that one request offers. */
#pragma once

#include "core/agent/model/prompt.h"
#include "effect/model/fit/workarounds.h"

/* Returns the prompt's tools as an array of `{name, description, parameters, forced?}`. */
cJSON *tool_list_copy(const struct prompt *prompt);

/* Gives `prompt`, which has no tools yet, those of that array that the workarounds allow. It may
 * add to the system prompt, and leave a tool without parameters. Returns what the prompt now
 * borrows from, for the caller to free. */
cJSON *tool_list_fit(struct prompt *prompt, const cJSON *tools,
                     const struct workarounds *workarounds);

/* Appends the names of the tools that there is no room for. They are borrowed from `tools`. */
void tool_list_left_out(struct list *names, const cJSON *tools,
                        const struct workarounds *workarounds);
