/* What the model is told about a service, and the schema that its calls must fit. */
#pragma once

#include "effect/tool/openapi/openapi_operation.h"

/* Sets the `parameters` and `schema` of `target` for one or more struct openapi_operation that have
 * been read, and adds to its `description`. Fails for a reference or a schema that is unusable. */
bool openapi_offer(struct agent_tool *target, const struct list *operations,
                   struct openapi_schemas *schemas, struct error *error);
