/* The keywords that judge a value without applying another schema to it. In each function `rules`
 * is a schema object, the value is the one at `place`, and a failure is reported to the walk. */
#pragma once

#include "schema/schema_walk.h"

/* True for a name that `type` accepts. Takes NULL. */
bool schema_value_is_type_name(const char *name);

/* `type` and `nullable`. */
bool schema_value_check_type(struct schema_walk *walk, const cJSON *rules,
                             const struct schema_place *place);

/* `const` and `enum`. */
bool schema_value_check_choice(struct schema_walk *walk, const cJSON *rules,
                               const struct schema_place *place);

/* Ranges, sizes, `multipleOf`, `pattern` and `uniqueItems`. */
bool schema_value_check_limits(struct schema_walk *walk, const cJSON *rules,
                               const struct schema_place *place);

/* Whether the compiled pattern `source` is found in `text`. It fails only by stopping the walk. */
bool schema_value_matches(struct schema_walk *walk, const char *source, const char *text,
                          const struct schema_place *place);
