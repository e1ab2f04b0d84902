/* Turns what went wrong with a call of any API into a failed result. The message reaches
 * clients and providers quote keys, so each string in `secrets` is taken out of it. */
#pragma once

#include "base/http_client.h"
#include "base/list.h"
#include "core/report.h"

enum model_failure {
    MODEL_UNAVAILABLE,  /* `model_unavailable`, retryable */
    MODEL_RATE_LIMITED, /* `model_rate_limited`, retryable */
    MODEL_ERROR,        /* `model_error` */
    MODEL_OVERFLOWED,   /* `context_overflow` */
};

/* For a message of our own, which holds no secret. */
void model_failure_set(struct model_result *result, enum model_failure failure,
                       const char *message);

/* For one that quotes the provider. */
void model_failure_set_quoting(struct model_result *result, enum model_failure failure,
                               const char *message, const struct list *secrets);

/* For a response whose status is not 2xx. Its body may be anything, and may ask for a wait. */
void model_failure_from_response(struct model_result *result, const struct http_result *response,
                                 const struct buffer *body, const struct list *secrets);

/* Appends what such a body says is wrong, with its codes. It may hold secrets. */
void model_failure_describe(struct buffer *cause, const struct buffer *body);

/* True if `chunk`, a part of a 2xx response, reports an error. */
bool model_failure_is_in_chunk(const cJSON *chunk);
void model_failure_from_chunk(struct model_result *result, const cJSON *chunk,
                              const struct list *secrets);
