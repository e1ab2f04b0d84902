/* Collects `reasoning_details`, in which OpenRouter relays the signed or encrypted reasoning of the
 * model behind it. A zeroed struct is empty. */
#pragma once

#include "base/json/json.h"

struct openai_chat_details {
    cJSON *blocks;      /* as in effect/model/layout.h; NULL until a detail has come */
    cJSON *open;        /* the last detail, if more of its text may follow */
    struct buffer text; /* of that one */
    size_t count;
    bool is_sealed;
};

/* Reads the member's value from a delta. Returns false if there are now too many details. */
bool openai_chat_details_read(struct openai_chat_details *details, const cJSON *fragments);

/* Returns the answer's provider data for the caller to free, or NULL if nothing is sealed. */
cJSON *openai_chat_details_finish(struct openai_chat_details *details, const char *api);

void openai_chat_details_free(struct openai_chat_details *details);
