/* JSON Schema (2020-12), as far as tool arguments need it. References stay within the document. */
#pragma once

#include "base/json.h"

struct schema;

/* Copies `document`. Returns NULL with the code `invalid_schema` if a keyword is malformed, or if
 * it asserts something that is not implemented: a check is never skipped silently. */
struct schema *schema_compile(const cJSON *document, struct error *error);
void schema_free(struct schema *schema);

/* Returns false with the code `schema_mismatch` and a message that names the first place in `value`
 * that does not fit, and why. */
bool schema_check(const struct schema *schema, const cJSON *value, struct error *error);
