/* Turns a prompt into the body of a Chat Completions request. It does no I/O. */
#pragma once

#include "core/prompt.h"
#include "model/openai_chat.h"

/* Reads the settings' name, options and send_reasoning. The caller frees the body. */
cJSON *openai_chat_request_build(const struct openai_chat_settings *settings,
                                 const struct prompt *prompt);
