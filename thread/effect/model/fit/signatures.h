/* Decides which provider data goes back: sealed reasoning (effect/model/layout.h), and the
 * signatures on Gemini's calls. Such data names its `source`, the model that made it, and goes to
 * no other. */
#pragma once

#include "base/json/json.h"
#include "base/list.h"

/* Returns a copy of `data` that names its source. */
cJSON *signatures_mark(const cJSON *data, const char *source);

/* Leaves the messages with the data that `source` is to get under these workarounds. */
void signatures_fit(const struct list *messages, const char *source, unsigned workarounds);
