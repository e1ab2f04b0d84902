/* The tools that one request offers. */
#pragma once

#include "core/prompt.h"
#include "model/fit/concessions.h"

/* Returns the prompt's tools as an array of `{name, description, parameters, forced?}`. */
cJSON *offer_copy_tools(const struct prompt *prompt);

/* Gives `prompt`, which has no tools yet, those of that array that the concessions allow. It may
 * add to the system prompt, and leave a tool without parameters. Returns what the prompt now
 * borrows from, for the caller to free. */
cJSON *offer_fit(struct prompt *prompt, const cJSON *tools, const struct concessions *concessions);

/* Appends the names of the tools that there is no room for. They are borrowed from `tools`. */
void offer_list_left_out(struct list *names, const cJSON *tools,
                         const struct concessions *concessions);
