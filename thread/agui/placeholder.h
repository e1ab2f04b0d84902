/* The text part that clients are shown in place of a large part of a message, and that they post
 * back. It is known by its text, since a client may drop its metadata or join it to other text. */
#pragma once

#include "agui/message.h"

/* The member of its `metadata` that describes the part: {type, bytes}. */
#define PLACEHOLDER_KEY "agui-gateway.leftOut"

enum {
    PLACEHOLDER_PART_BYTES_MIN = 16 * 1024 /* from which a part is large */
};

/* For part number `index` of a message, from 0. Returns NULL if the part is not large. */
cJSON *placeholder_make(const cJSON *part, size_t index);

bool placeholder_is_in(const struct message *message);

/* Returns a copy of `posted` with the parts of `known` in place of their placeholders. If some
 * placeholder stands for none of them, it returns a copy of `known`, so that no part is lost. */
struct message *placeholder_restore(const struct message *posted, const struct message *known);
