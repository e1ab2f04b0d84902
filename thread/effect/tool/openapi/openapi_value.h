/* Values in an OpenAPI document whose type YAML left to chance, or whose author got it wrong. */
#pragma once

#include "base/json/json.h"

/* A member that is true or false, also as YAML 1.1 spells them (`yes`, `off`), in quotes, or as 1
 * or 0. Returns `fallback` for anything else. */
bool openapi_value_flag(const cJSON *part, const char *key, bool fallback);

/* A copy of `value` for the caller to free, made a "boolean" or a "string" if `type` says so and
 * the meaning is plain. `type` may be NULL. */
cJSON *openapi_value_as(const cJSON *value, const char *type);

/* Fails with the code `invalid_configuration` if `part`, which may be NULL, is not a mapping, or
 * has a member of a type that would make it count as absent. `name` is for the message. */
bool openapi_value_check(const cJSON *part, const char *name, struct error *error);

/* The same for the keywords that OpenAPI adds to a schema. */
bool openapi_value_check_schema(const cJSON *schema, struct error *error);
