/* How a value lies in memory, for the other files of this folder. */
#pragma once

#include "base/json/json.h"
#include "base/json/json_slab.h"
#include "base/shared_buffer.h"

/* Bytes that need not end in a NUL. `start` is NULL for none. */
struct json_span {
    const char *start;
    size_t length;
    bool is_plain; /* all of it is known to pass text_skip_plain() */
};

/* Copies both spans. `text` is a string's own, or the digits of a number. */
cJSON *json_node_create(struct json_slabs *slabs, int type, struct json_span key,
                        struct json_span text);

/* The text of a long string that needs no escapes, if it is shared; or NULL. */
struct shared_buffer *json_node_shared_text(const cJSON *value);
