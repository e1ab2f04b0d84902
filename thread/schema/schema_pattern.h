/* JSON Schema's regular expressions, matched by PCRE2. They are ECMAScript's, except that a word
 * may be in any script. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct schema_pattern;

enum schema_match {
    SCHEMA_MATCH_NO,
    SCHEMA_MATCH_YES,
    SCHEMA_MATCH_TOO_COSTLY,
};

/* `source` is text (base/text.h). Returns NULL with the code `invalid_schema` and PCRE2's reason.
 * The caller frees the pattern. */
struct schema_pattern *schema_pattern_compile(const char *source, struct error *error);
void schema_pattern_free(struct schema_pattern *pattern);

/* Searches all of `text`. Adds its work to `*steps`, and gives up when that passes `steps_max`. */
enum schema_match schema_pattern_match(const struct schema_pattern *pattern, const char *text,
                                       size_t *steps, size_t steps_max);
