/* How much of a model's context messages take, and how to make them take less. Sizes are bytes of
 * text, which is the one measure that needs no provider's tokenizer. */
#pragma once

#include "core/agent/model/prompt.h"

size_t prompt_size_of_message(const struct message *message);

/* Of all that can be cut: the messages, and what the client adds to the system prompt. */
size_t prompt_size(const struct prompt *prompt);

/* Brings that within `limit_bytes` if it can. The largest texts lose their middles first. Only when
 * all are short do the oldest messages go, but never a summary or the last question. */
void prompt_size_limit(struct prompt *prompt, size_t limit_bytes);

/* Appends a text part or a text file, cut to that size, or else a line that stands in for it. */
void prompt_size_write_part(struct buffer *text, const cJSON *part, size_t limit_bytes);

/* Appends the text, without its middle if it is longer than that. */
void prompt_size_write_text(struct buffer *text, const char *whole, size_t limit_bytes);
