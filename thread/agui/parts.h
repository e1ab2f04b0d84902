/* Content that is an array of parts. Clients refuse a null in a part and strip what they do not
 * know, so parts are kept only in the form that a client would send back. */
#pragma once

#include "base/json.h"

/* Fails as fields_check() does. Parts of unknown types pass. */
bool parts_check(const cJSON *parts, struct error *error);

/* Copies checked parts without nulls, unknown members or unknown types. The retired `binary` part
 * becomes the media part of its MIME type. */
cJSON *parts_clean(const cJSON *parts);
