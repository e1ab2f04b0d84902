/* Reads the content of a message for a request builder. The caller frees what is returned. */
#pragma once

#include "agui/message.h"

/* Said in place of nothing, which providers refuse. */
#define CONTENT_STAND_IN "(no content)"

enum content_kind {
    CONTENT_TEXT, /* never blank; also an inline document that is text */
    CONTENT_IMAGE,
    CONTENT_AUDIO,
    CONTENT_PDF,
};

struct content_part {
    enum content_kind kind;
    const char *value;     /* the text, a URL, or bytes in base64 */
    const char *mime_type; /* NULL unless it is the last of those */
};

/* Returns a part in the API's shape, where only text has a member `text`; or NULL if the API cannot
 * take it. */
typedef cJSON *content_builder(const struct content_part *part);

/* The functions that read a message need its parts in the form that these give. */
cJSON *content_to_json(const struct content_part *part);
cJSON *content_text_to_json(const char *text);

/* True if it has only white space. */
bool content_is_blank(const char *text);

/* An array of the parts in the API's shape, which may be empty. */
cJSON *content_parts(const struct message *message, content_builder *build);

/* The same, but text alone goes as a string, which servers without vision accept too. */
cJSON *content_or_string(const struct message *message, content_builder *build);

/* A string with the part's URL, or with its bytes as a data URL. */
cJSON *content_url(const struct content_part *part);

/* A string with the text of a tool's result, which is never blank. */
cJSON *content_of_result(const struct message *message);
