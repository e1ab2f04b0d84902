/* JSON Patch (RFC 6902). */
#pragma once

#include "base/json.h"

/* Returns the patched copy of `document`, for the caller to free. A patch applies whole or not at
 * all: otherwise this returns NULL with the code `invalid_patch`. So does a result that is deeper
 * than JSON_DEPTH_MAX, or that copying has made unreasonably large. */
cJSON *json_patch_apply(const cJSON *document, const cJSON *patch, struct error *error);

/* Whether `name` is one of the six operations. */
bool json_patch_is_operation(const char *name);

/* Checks the form of one operation, whatever it will be applied to. Members that the operation does
 * not define pass. Fails as fields_check() does. */
bool json_patch_check_operation(const cJSON *operation, struct error *error);
