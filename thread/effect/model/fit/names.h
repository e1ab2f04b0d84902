/* Gives tools and calls the names and ids that providers take. */
#pragma once

#include "base/table.h"
#include "effect/model/api.h"

/* Renames tools, an array of `{name, ...}`, and the calls in `messages`. A name that all providers
 * take is kept, and no two become one. `originals` maps each new name to a copy of the old. */
void names_fit_tools(cJSON *tools, const struct list *messages, struct table *originals);

/* Makes each call's id unique and one that the API takes, in its result too. A short one has nine
 * letters and digits, as Mistral wants. */
void names_fit_call_ids(const struct list *messages, const struct model_api *api, bool is_short);
