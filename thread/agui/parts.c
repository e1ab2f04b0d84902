#include "agui/parts.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static const char *const media_types[] = {"image", "audio", "video", "document"};

static const struct field type_fields[] = {{"type", FIELD_STRING, true}, {0}};
const struct field parts_shared_fields[] = {
    {"type", FIELD_STRING, true}, {"id", FIELD_STRING, false}, {"metadata", FIELD_ANY, false}, {0}};
static const struct field text_fields[] = {{"text", FIELD_STRING, true}, {0}};
static const struct field media_fields[] = {{"source", FIELD_OBJECT, true}, {0}};
static const struct field binary_fields[] = {{"mimeType", FIELD_STRING, true},
                                             {"data", FIELD_STRING, false},
                                             {"url", FIELD_STRING, false},
                                             {"filename", FIELD_STRING, false},
                                             {0}};

static const struct source {
    const char *type;
    struct field fields[4];
} sources[] = {
    {"data", {{"value", FIELD_STRING, true}, {"mimeType", FIELD_STRING, true}}},
    {"url", {{"value", FIELD_STRING, true}, {"mimeType", FIELD_STRING, false}}},
    {"file",
     {{"value", FIELD_STRING, true},
      {"provider", FIELD_STRING, false},
      {"mimeType", FIELD_STRING, false}}},
};

static bool has_type(const cJSON *object, const char *type)
{
    return text_equal(json_get_string(object, "type"), type);
}

static bool is_media(const cJSON *part)
{
    for (size_t index = 0; index < COUNT_OF(media_types); index++) {
        if (has_type(part, media_types[index]))
            return true;
    }
    return false;
}

static const struct field *fields_of_source(const cJSON *source)
{
    for (size_t index = 0; index < COUNT_OF(sources); index++) {
        if (has_type(source, sources[index].type))
            return sources[index].fields;
    }
    return NULL;
}

const struct field *parts_own_fields(const cJSON *part)
{
    if (has_type(part, "text"))
        return text_fields;
    if (has_type(part, "binary"))
        return binary_fields;
    return is_media(part) ? media_fields : type_fields;
}

const struct field *parts_source_fields(const cJSON *part)
{
    if (!is_media(part))
        return NULL;
    const struct field *fields = fields_of_source(json_get(part, "source"));
    return fields ? fields : type_fields;
}

static cJSON *convert_binary(const cJSON *part)
{
    const char *mime_type = json_get_string(part, "mimeType");
    const char *data = json_get_string(part, "data");
    const char *url = json_get_string(part, "url");
    if (!data && !url)
        return NULL;
    size_t kind = 0;
    while (kind + 1 < COUNT_OF(media_types) &&
           strncmp(mime_type, media_types[kind], strlen(media_types[kind])) != 0)
        kind++;

    cJSON *source = cJSON_CreateObject();
    json_set_string(source, "type", data ? "data" : "url");
    json_set_string(source, "value", data ? data : url);
    json_set_string(source, "mimeType", mime_type);
    cJSON *media = cJSON_CreateObject();
    json_set_string(media, "type", media_types[kind]);
    json_set(media, "source", source);
    if (json_get(part, "filename")) {
        cJSON *metadata = cJSON_CreateObject();
        json_set_copy(metadata, "filename", json_get(part, "filename"));
        json_set(media, "metadata", metadata);
    }
    return media;
}

static cJSON *copy_typed(const cJSON *object, const struct field *fields)
{
    cJSON *copy = NULL;
    fields_copy(&copy, object, type_fields);
    fields_copy(&copy, object, fields);
    return copy;
}

static cJSON *clean_part(const cJSON *part)
{
    if (has_type(part, "binary"))
        return convert_binary(part);
    const cJSON *source = json_get(part, "source");
    bool is_text = has_type(part, "text");
    if (!is_text && (!is_media(part) || !fields_of_source(source)))
        return NULL;
    cJSON *copy = NULL;
    fields_copy(&copy, part, parts_shared_fields);
    if (is_text)
        fields_copy(&copy, part, text_fields);
    else
        json_set(copy, "source", copy_typed(source, fields_of_source(source)));
    return copy;
}

cJSON *parts_clean(const cJSON *parts)
{
    cJSON *clean = cJSON_CreateArray();
    JSON_EACH (part, parts) {
        cJSON *copy = clean_part(part);
        if (copy)
            json_append(clean, copy);
    }
    return clean;
}
