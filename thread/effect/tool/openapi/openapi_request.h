/* Makes an HTTP request of an operation and the model's input. */
#pragma once

#include "effect/tool/openapi/openapi_operation.h"

struct openapi_request {
    struct buffer url;
    cJSON *headers;
    struct buffer body;
    bool has_body;
};

/* Fills the zeroed `request`, which the caller releases either way. `paths` is the document's, and
 * `input` and `resource_id` may be NULL. Fails with a message for the model. */
bool openapi_request_write(struct openapi_request *request,
                           const struct openapi_operation *operation, const cJSON *paths,
                           const cJSON *input, const char *resource_id, struct error *error);

void openapi_request_release(struct openapi_request *request);
