/* Finds a request for one prompt that the provider accepts. The first has the shape that nearly all
 * take. After a refusal, the next gives up what the provider seems to mind, since whatever is in a
 * thread's past would otherwise be refused in every later turn. It does no I/O. */
#pragma once

#include "effect/model/api.h"
#include "effect/model/failure.h"
#include "effect/model/fit/refusal_cache.h"

enum {
    NEGOTIATION_REQUESTS_MAX = 24
};

struct negotiation;

/* Copies the prompt and what it needs of the settings, and borrows the rest. */
struct negotiation *negotiation_create(const struct model_api *api,
                                       const struct http_model_settings *settings,
                                       struct refusal_cache *cache, const struct prompt *prompt);
void negotiation_free(struct negotiation *negotiation);

/* Appends the body to send now. It does not use the cache, so it may run on another thread. */
void negotiation_write_request(const struct negotiation *negotiation, struct buffer *request);

/* About how much work that is, as bytes of plain text. */
size_t negotiation_request_cost_bytes(const struct negotiation *negotiation);

/* Returns true if there is another request to try. `message` is what clients may be told of the
 * refusal. */
bool negotiation_revise(struct negotiation *negotiation, const struct model_refusal *refusal,
                        const char *message);

/* The provider has accepted the request. Adds to the cache, and reports a MODEL_NOTICE for each
 * thing that was left out. From here on only negotiation_relay() may be called. */
void negotiation_conclude(struct negotiation *negotiation, model_decoder_output *output,
                          void *context);

/* Passes on what the model gave, in the terms of the prompt: a tool has its own name again. */
void negotiation_relay(const struct negotiation *negotiation, const struct model_output *given,
                       model_decoder_output *output, void *context);
