#include "agui/parts.h"

#include <string.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"

static const char *const media_types[] = {"image", "audio", "video", "document"};

static const struct field type_fields[] = {{"type", FIELD_STRING, true}, {0}};
static const struct field shared_fields[] = {
    {"id", FIELD_STRING, false}, {"metadata", FIELD_ANY, false}, {0}};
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

static bool check_part(const cJSON *part, struct error *error)
{
    if (!fields_check(part, type_fields, error) || !fields_check(part, shared_fields, error))
        return false;
    if (has_type(part, "text"))
        return fields_check(part, text_fields, error);
    if (has_type(part, "binary"))
        return fields_check(part, binary_fields, error);
    if (!is_media(part))
        return true;
    if (!fields_check(part, media_fields, error))
        return false;
    const cJSON *source = json_get(part, "source");
    const struct field *fields = fields_of_source(source);
    return fields_check(source, fields ? fields : type_fields, error) ||
           error_prefix(error, ".source");
}

bool parts_check(const cJSON *parts, struct error *error)
{
    size_t index = 0;
    JSON_EACH (part, parts) {
        if (!check_part(part, error))
            return error_prefix(error, "[%zu]", index);
        index++;
    }
    return true;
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
    cJSON *copy = copy_typed(part, shared_fields);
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
