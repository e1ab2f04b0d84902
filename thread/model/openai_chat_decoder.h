/* Turns the body of a 2xx Chat Completions response into model output. The body is an event stream,
 * or one JSON document from a server that does not stream. It does no I/O. */
#pragma once

#include "base/list.h"
#include "model/openai_chat_calls.h"

enum {
    /* Of a whole stream, which spends some 300 bytes on each token. A document is one event. */
    OPENAI_CHAT_STREAM_BYTES_MAX = 256 * 1024 * 1024,
};

struct openai_chat_decoder;

/* Borrows `secrets`, the strings that no error may quote. No text that `output` gets is empty. */
struct openai_chat_decoder *openai_chat_decoder_create(const struct list *secrets,
                                                       openai_chat_output *output, void *context);
void openai_chat_decoder_free(struct openai_chat_decoder *decoder);

/* Returns false once it wants no more bytes, because the answer has ended or failed. */
bool openai_chat_decoder_feed(struct openai_chat_decoder *decoder, const char *bytes,
                              size_t length);

/* Call once, last; it may still give output. `broken` says why the body was cut short, or is NULL.
 * The result is a success only if the provider said that the answer was over. */
struct model_result openai_chat_decoder_finish(struct openai_chat_decoder *decoder,
                                               const char *broken);
