/* JSON Patch (RFC 6902). */
#pragma once

#include "base/json.h"

/* Returns the patched copy of `document`, for the caller to free. A patch applies whole or not at
 * all: otherwise this returns NULL with the code `invalid_patch`. So does a result that is deeper
 * than JSON_DEPTH_MAX, or that copying has made unreasonably large. */
cJSON *json_patch_apply(const cJSON *document, const cJSON *patch, struct error *error);
