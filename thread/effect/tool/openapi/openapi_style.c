#include "effect/tool/openapi/openapi_style.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "effect/tool/openapi/openapi_value.h"

struct openapi_style {
    const char *place;
    const char *name;
    const char *prefix;
    const char *joint;          /* between the parts of one value */
    const char *exploded_joint; /* between parts that stand by themselves */
    bool shows_name;
    bool is_deep;
};

/* The first of each place is its default. */
static const struct openapi_style styles[] = {
    {"path", "simple", "", ",", ",", false, false},
    {"path", "label", ".", ",", ".", false, false},
    {"path", "matrix", ";", ",", ";", true, false},
    {"query", "form", "", ",", "&", true, false},
    {"query", "spaceDelimited", "", "%20", "&", true, false},
    {"query", "pipeDelimited", "", "%7C", "&", true, false},
    {"query", "deepObject", "", ",", "&", true, true},
    {"header", "simple", "", ",", ",", false, false},
};

bool openapi_style_read(struct openapi_format *format, const char *place, const cJSON *rules)
{
    const char *name = json_get_string(rules, "style");
    const cJSON *content = json_first(json_get(rules, "content"));
    for (const struct openapi_style *style = styles; style < styles + COUNT_OF(styles); style++) {
        if (!text_equal(style->place, place) || (name && !text_equal(style->name, name)))
            continue;
        *format = (struct openapi_format){
            .style = style,
            .explodes = openapi_value_flag(rules, "explode", text_equal(style->name, "form")),
            .is_encoded = !text_equal(place, "header"),
            .is_json = content && content->string && strstr(content->string, "json"),
        };
        return true;
    }
    return false;
}

static void write_text(struct buffer *output, const struct openapi_format *format, const char *text)
{
    if (format->is_encoded)
        text_percent_encode(output, text, "-._~");
    else
        buffer_append_string(output, text);
}

static void write_name(struct buffer *output, const struct openapi_format *format, const char *name)
{
    write_text(output, format, name);
    buffer_append_byte(output, '=');
}

/* What is nested deeper than a style can express goes as JSON. */
static void write_value(struct buffer *output, const struct openapi_format *format,
                        const cJSON *value)
{
    char *printed = cJSON_IsString(value) && !format->is_json ? NULL : json_print(value);
    write_text(output, format, printed ? printed : value->valuestring);
    free(printed);
}

static bool has_parts(const cJSON *value)
{
    return cJSON_IsArray(value) || cJSON_IsObject(value);
}

static void write_deep(struct buffer *output, size_t start, const struct openapi_format *format,
                       const char *name, const cJSON *value)
{
    if (!has_parts(value)) {
        buffer_append_string(output, output->length > start ? "&" : "");
        write_name(output, format, name);
        write_value(output, format, value);
        return;
    }
    size_t index = 0;
    JSON_EACH (part, value) {
        char *inner = cJSON_IsObject(value) ? memory_format("%s[%s]", name, part->string)
                                            : memory_format("%s[%zu]", name, index++);
        if (!cJSON_IsNull(part) && output->length <= OPENAPI_STYLE_BYTES_MAX)
            write_deep(output, start, format, inner, part);
        free(inner);
    }
}

static void write_parts(struct buffer *output, const struct openapi_format *format,
                        const char *name, const cJSON *value)
{
    const struct openapi_style *style = format->style;
    const char *joint = format->explodes ? style->exploded_joint : style->joint;
    JSON_EACH (part, value) {
        if (output->length > OPENAPI_STYLE_BYTES_MAX)
            return;
        bool is_first = part == value->child;
        buffer_append_string(output, is_first ? style->prefix : joint);
        if (style->shows_name && (format->explodes ? cJSON_IsArray(value) : is_first))
            write_name(output, format, name);
        if (cJSON_IsObject(value)) {
            write_text(output, format, part->string);
            buffer_append_string(output, format->explodes ? "=" : joint);
        }
        write_value(output, format, part);
    }
}

void openapi_style_write(struct buffer *output, const struct openapi_format *format,
                         const char *name, const cJSON *value)
{
    if (format->is_json || !has_parts(value)) {
        buffer_append_string(output, format->style->prefix);
        if (format->style->shows_name)
            write_name(output, format, name);
        write_value(output, format, value);
    } else if (format->style->is_deep) {
        write_deep(output, output->length, format, name, value);
    } else {
        write_parts(output, format, name, value);
    }
}
