/* Turns the body of a 2xx response into model output. The body is an event stream, or one JSON
 * document from a server that does not stream. It does no I/O. */
#pragma once

#include "base/list.h"
#include "core/report.h"

enum {
    /* Of a whole stream, which spends some 300 bytes on each token. A document is one event. */
    MODEL_STREAM_BYTES_MAX = 256 * 1024 * 1024,
    MODEL_CALLS_MAX = 256, /* in one answer */
};

struct model_decoder;
struct model_dialect;
struct model_refusal;

/* Must not free whatever calls it. */
typedef void model_decoder_output(void *context, const struct model_output *output);

/* Borrows `secrets`, the strings that no error may quote. No text that `output` gets is empty. */
struct model_decoder *model_decoder_create(const struct model_dialect *dialect,
                                           const struct list *secrets, model_decoder_output *output,
                                           void *context);
void model_decoder_free(struct model_decoder *decoder);

/* Returns false once it wants no more bytes, because the answer has ended or failed. */
bool model_decoder_feed(struct model_decoder *decoder, const char *bytes, size_t length);

/* The error that the provider reported, or a zeroed one. The decoder owns it. */
const struct model_refusal *model_decoder_refusal(const struct model_decoder *decoder);

/* Call once, last; it may still give output. `broken` says why the body was cut short, or is NULL.
 * The result is a success only if the provider said that the answer was over. */
struct model_result model_decoder_finish(struct model_decoder *decoder, const char *broken);
