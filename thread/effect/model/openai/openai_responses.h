/* OpenAI's Responses API, used without state on the provider's side. */
#pragma once

#include "effect/model/api.h"

#define OPENAI_RESPONSES_NAME "openai-responses"

extern const struct model_api openai_responses_api;
extern const struct model_dialect openai_responses_dialect;
