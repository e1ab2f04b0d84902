/* Assembles tool calls from the fragments in a Chat Completions answer. Neither `id` nor `index`
 * identifies a call on every server: each may be absent, constant or different in each fragment. */
#pragma once

#include "effect/model/decoder.h"

struct openai_chat_calls;

struct openai_chat_calls *openai_chat_calls_create(model_decoder_output *output, void *context);
void openai_chat_calls_free(struct openai_chat_calls *calls);

/* Reads `tool_calls` and `extra_content` from a delta, or from a `whole` message, where each entry
 * is a call of its own. Returns false if there are now too many calls. */
bool openai_chat_calls_read(struct openai_chat_calls *calls, const cJSON *delta, bool whole);

size_t openai_chat_calls_count(const struct openai_chat_calls *calls);

/* True if no call stops short: each has a name, and arguments that are JSON. */
bool openai_chat_calls_are_whole(const struct openai_chat_calls *calls);

/* For an answer that ended of its own accord: gives `{}` to each call that has no arguments.
 * Returns false if a call never got a name. */
bool openai_chat_calls_close(struct openai_chat_calls *calls);
