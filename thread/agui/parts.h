/* Content that is an array of parts. Clients refuse a null in a part and strip what they do not
 * know, so parts are kept only in the form that a client would send back. */
#pragma once

#include "agui/fields.h"

/* The members of every part, those of this one's type, and those of its `source`, or NULL if its
 * type has none. Of an unknown type of part or source, only `type` is asked. */
extern const struct field parts_shared_fields[];
const struct field *parts_own_fields(const cJSON *part);
const struct field *parts_source_fields(const cJSON *part);

/* Copies checked parts without nulls, unknown members or unknown types. The retired `binary` part
 * becomes the media part of its MIME type. */
cJSON *parts_clean(const cJSON *parts);
