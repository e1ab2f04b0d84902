/* Runs response bodies through the decoder of an API. Bodies and summaries have ' for ". */
#pragma once

#include "effect/model/api.h"

#define EVENT(json) "data: " json "\n\n"

/* However the body is split, it gives `(reasoning) text name#id arguments data !code`, with
 * `~code` for an answer that is incomplete. */
void decoding_expect(const struct model_api *api, const char *quoted_body,
                     const char *quoted_summary);

/* The secret is "sk-secret". */
struct model_result decoding_result(const struct model_api *api, const char *quoted_body);

/* Checks the API's streams in the outside test data, and returns how many there are. */
size_t decoding_expect_corpus(const struct model_api *api);
