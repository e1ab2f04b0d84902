#include "model/content.h"

#include <string.h>

#include "base/text.h"

static cJSON *take_string(struct buffer *text)
{
    cJSON *string = cJSON_CreateString(buffer_string(text));
    buffer_free(text);
    return string;
}

/* Skips padding, line breaks and whatever else is not a digit. */
static void append_base64_as_text(struct buffer *text, const char *base64)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    struct buffer bytes = {0};
    unsigned bits = 0;
    unsigned bit_count = 0;
    for (; *base64; base64++) {
        const char *digit = strchr(digits, *base64);
        if (!digit)
            continue;
        bits = (bits << 6 | (unsigned)(digit - digits)) & 0xFFFF;
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            buffer_append_byte(&bytes, (char)(bits >> bit_count & 0xFF));
        }
    }
    text_from_bytes(text, buffer_string(&bytes), bytes.length);
    buffer_free(&bytes);
}

static cJSON *build_text(const char *text, content_builder *build)
{
    return text && text[0] ? build(&(struct content_part){CONTENT_TEXT, text, NULL}) : NULL;
}

static cJSON *build_document(const struct content_part *part, const char *mime_type,
                             content_builder *build)
{
    if (!mime_type || text_equal(mime_type, "application/pdf"))
        return build(part);
    bool is_text = strncmp(mime_type, "text/", 5) == 0 || text_equal(mime_type, "application/json");
    if (!is_text || !part->mime_type)
        return NULL;
    struct buffer text = {0};
    append_base64_as_text(&text, part->value);
    cJSON *built = build_text(text.data, build);
    buffer_free(&text);
    return built;
}

/* A source of the type `file` is left out: it would let a client read any file of the account. */
static cJSON *build_part(const cJSON *given, content_builder *build)
{
    const char *type = json_get_string(given, "type");
    if (text_equal(type, "text"))
        return build_text(json_get_string(given, "text"), build);

    const cJSON *source = json_get(given, "source");
    const char *source_type = json_get_string(source, "type");
    const char *mime_type = json_get_string(source, "mimeType");
    struct content_part part = {CONTENT_PDF, json_get_string(source, "value"),
                                text_equal(source_type, "data") ? mime_type : NULL};
    if (!part.value || !part.value[0] || (!part.mime_type && !text_equal(source_type, "url")))
        return NULL;
    if (text_equal(type, "document"))
        return build_document(&part, mime_type, build);
    part.kind = text_equal(type, "image") ? CONTENT_IMAGE : CONTENT_AUDIO;
    return part.kind == CONTENT_IMAGE || text_equal(type, "audio") ? build(&part) : NULL;
}

cJSON *content_parts(const struct message *message, content_builder *build)
{
    cJSON *parts = cJSON_CreateArray();
    cJSON *part = build_text(message->text.data, build);
    if (part)
        json_append(parts, part);
    JSON_EACH (given, message->parts) {
        part = build_part(given, build);
        if (part)
            json_append(parts, part);
    }
    return parts;
}

cJSON *content_or_string(const struct message *message, content_builder *build)
{
    if (!message->parts)
        return cJSON_CreateString(buffer_string(&message->text));
    cJSON *parts = content_parts(message, build);
    JSON_EACH (part, parts)
        if (!json_member(part, "text"))
            return parts;
    struct buffer text = {0};
    JSON_EACH (part, parts)
        buffer_format(&text, "%s%s", text.length ? "\n" : "", json_get_string(part, "text"));
    json_free(parts);
    return take_string(&text);
}

cJSON *content_url(const struct content_part *part)
{
    struct buffer url = {0};
    if (part->mime_type)
        buffer_format(&url, "data:%s;base64,", part->mime_type);
    buffer_append_string(&url, part->value);
    return take_string(&url);
}

/* A client's tool may report its failure in `error` and leave the content empty. */
cJSON *content_of_result(const struct message *message)
{
    struct buffer text = {0};
    message_append_text(message, &text);
    const char *failure = json_get_string(message->extra, "error");
    if (failure && !text.length)
        buffer_format(&text, "Error: %s", failure);
    return take_string(&text);
}
