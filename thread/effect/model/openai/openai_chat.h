/* OpenAI's Chat Completions API, and the many servers that imitate it. */
#pragma once

#include "effect/model/api.h"

#define OPENAI_CHAT_NAME "openai-chat"

extern const struct model_api openai_chat_api;
extern const struct model_dialect openai_chat_dialect;
