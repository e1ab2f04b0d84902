/* Rewrites the JSON Schema of a tool's parameters for providers, which each take only a part of the
 * language. What a rewritten schema no longer says is put in a description, for the model to read;
 * arguments are still checked against the original. The caller frees what is returned. */
#pragma once

#include "base/json/json.h"

/* Changes only what the large providers are known to refuse. Both add to the tool's `description`.
 */
cJSON *parameters_adapt(const cJSON *schema, struct buffer *description);

/* Leaves only `type`, `description`, `properties`, `required`, `items`, `anyOf` and enums of
 * strings, with references written out. */
cJSON *parameters_simplify(const cJSON *schema, struct buffer *description);

/* What those two share. */

/* What the `$ref` of `schema` points to in `document`, or NULL. */
const cJSON *parameters_follow(const cJSON *document, const cJSON *schema);

/* Adds a paragraph to the description of `schema`: `words`, and then `value` as JSON. */
void parameters_describe(cJSON *schema, const char *words, const cJSON *value);
