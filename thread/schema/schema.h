/* JSON Schema (2020-12), as far as tool arguments need it. References stay within the document: a
 * JSON pointer or an anchor, alone or after the document's own `$id`.
 *
 * Also understood are draft-07's `definitions`, `dependencies`, `additionalItems` and `items` as an
 * array, and OpenAPI's `nullable`. `format` and unknown keywords assert nothing, as the standard
 * says. Not implemented are `unevaluatedProperties`, `unevaluatedItems`, dynamic references, and
 * references in a document that embeds another `$id`. */
#pragma once

#include "base/json/json.h"

struct schema;

/* Copies `document`. Returns NULL with the code `invalid_schema` if a keyword is malformed, or if
 * it asserts something that is not implemented: a check is never skipped silently. */
struct schema *schema_compile(const cJSON *document, struct error *error);

/* Takes NULL. */
void schema_free(struct schema *schema);

/* Returns false with the code `schema_mismatch` and a message that names the first place in `value`
 * that does not fit, and why: `$.items[2].count: must be at least 1`. Depth and total work are
 * bounded, and a value that cannot be checked within the bounds fails too. */
bool schema_check(const struct schema *schema, const cJSON *value, struct error *error);

/* Returns the part of any `document` that a reference such as `#/a/b` means. Returns NULL with the
 * code `invalid_schema` if it leads nowhere or to another document. */
const cJSON *schema_follow(const cJSON *document, const char *reference, struct error *error);
