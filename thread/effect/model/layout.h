/* An answer's provider data. Sealed reasoning, which is signed or encrypted, must go back unchanged
 * and in its place, but a message holds only one text and a list of calls. So the data lists the
 * blocks that the answer came in:
 *
 *     {"api": NAME, "blocks": [{"sealed": BLOCK}, {"textBytes": 5, "phase": ...}, {"call": true}]}
 *
 * It is stored in journals, so its shape must stay readable. */
#pragma once

#include "core/agent/model/prompt.h"

/* Each returns a block in the API's shape, or NULL to leave it out. */
struct layout_builder {
    const char *api;
    cJSON *(*text)(const char *text, const char *phase); /* `phase` may be NULL */
    cJSON *(*call)(const struct tool_call *call);
};

/* Appends the blocks of an assistant's message to the array `blocks`. Without data of that API,
 * they are its text and then its calls. */
void layout_append(cJSON *blocks, const struct message *message,
                   const struct layout_builder *builder);

/* Returns an array of the message's sealed blocks of that API, or NULL if it has none. */
cJSON *layout_copy_sealed(const struct message *message, const char *api);
