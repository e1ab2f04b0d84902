/* One part of a message that is not text, and the form in which a model can be given it. */
#pragma once

#include "effect/model/content.h"

enum {
    ATTACHMENT_BYTES_MAX = 20 * 1024 * 1024
};

/* It owns all that it points to. */
struct attachment {
    char *message_id;
    char *label; /* what people and the model know it by */
    enum content_kind kind;
    struct buffer value; /* as in struct content_part */
    char *mime_type;     /* likewise */
    char *fault;         /* why it cannot be sent at all, or NULL */
    char *refusal;       /* what the provider said of a request with it, while it is withheld */
};

/* `build` is the API's, and says which kinds it takes. */
struct attachment *attachment_create(const char *message_id, const cJSON *part,
                                     content_builder *build);
void attachment_free(struct attachment *attachment);

/* Returns the part that goes in its place: itself, its text, or a line that stands in for it. */
cJSON *attachment_to_part(const struct attachment *attachment);

/* Returns what the client is to be told, for the caller to free, or NULL if it is sent. */
char *attachment_notice(const struct attachment *attachment);
