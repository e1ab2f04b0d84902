/* What the decoders share whose API streams an answer as numbered blocks. Each function that takes
 * a decoder needs one that was made as a struct blocks_decoder. */
#pragma once

#include "effect/model/dialect.h"

enum {
    BLOCKS_MAX = 1024
};

enum block_kind {
    BLOCK_TEXT,
    BLOCK_REASONING,
    BLOCK_CALL,
};

/* Its decoder owns it, and all that it points to. */
struct block {
    enum block_kind kind;
    int64_t index;      /* the provider's */
    size_t call;        /* as reported */
    size_t bytes;       /* of what was reported */
    struct buffer text; /* that was reported, unless the kind is BLOCK_TEXT */
    char *phase;        /* of text; may be NULL */
    cJSON *sealed;      /* reasoning as the provider wants it back; may be NULL */
};

struct blocks_decoder {
    struct model_decoder base;
    struct list blocks;
    size_t call_count;
    bool has_reasoning;
};

/* These start a block. They fail the result and return NULL if there are too many, or if a call has
 * no name. `id` may be NULL. */
struct block *blocks_add(struct model_decoder *decoder, enum block_kind kind, int64_t index);
struct block *blocks_add_call(struct model_decoder *decoder, int64_t index, const char *id,
                              const char *name);

/* The latest block of that kind and index, or NULL. */
struct block *blocks_find(const struct model_decoder *decoder, enum block_kind kind, int64_t index);

/* Reports more of a block. Does nothing if `block` or `text` is NULL. */
void blocks_append(struct model_decoder *decoder, struct block *block, const char *text);

/* Reports the data of effect/model/layout.h, if the message alone would lose something. */
void blocks_report_layout(struct model_decoder *decoder, const char *api);

/* For a struct model_dialect. */
bool blocks_calls_are_whole(const struct model_decoder *decoder);
bool blocks_close_calls(struct model_decoder *decoder);
void blocks_free(struct model_decoder *decoder);
