/* Finds what a `$ref` means. */
#pragma once

#include "schema/schema_walk.h"

/* Returns a part of the walk's document, which need not be a schema. `anchors` maps names to parts.
 * Returns NULL, and reports to the walk, if the reference leads nowhere or to another document. */
const cJSON *schema_reference_find(struct schema_walk *walk, const struct table *anchors,
                                   const char *reference);
