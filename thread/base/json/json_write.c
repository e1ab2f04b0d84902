#include "base/json/json_node.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

/* C0 starts our NUL, and ED starts the surrogates along with some ordinary characters. */
static const char *skip_unescaped(const char *text, const char *end)
{
    for (;;) {
        const char *start = text = text_skip_plain(text, end);
        while ((signed char)*text < 0 && *text != '\xC0' && *text != '\xED')
            text++;
        if (text == start)
            return text;
    }
}

static void write_special(struct buffer *output, uint32_t character)
{
    static const char plain[] = "\"\\\n\r\t\b\f", escaped[] = "\"\\nrtbf";
    const char *known = character && character < 0x80 ? strchr(plain, (int)character) : NULL;
    if (known)
        buffer_append(output, (char[]){'\\', escaped[known - plain]}, 2);
    else if (character < ' ' || (character >= 0xD800 && character <= 0xDFFF))
        buffer_format(output, "\\u%04x", character);
    else
        text_append_character(output, character);
}

void json_write_string(struct buffer *output, const char *text)
{
    if (!text) {
        buffer_append_string(output, "null");
        return;
    }
    buffer_append_byte(output, '"');
    for (const char *end = text + strlen(text); text < end;) {
        const char *start = text;
        text = skip_unescaped(text, end);
        buffer_append(output, start, (size_t)(text - start));
        if (*text)
            write_special(output, text_next(&text));
    }
    buffer_append_byte(output, '"');
}

struct writer {
    struct list *pieces;
    const cJSON *unmeasured; /* the whole value, until there is room for it */
};

static void write_shared(struct writer *writer, struct buffer *output, struct shared_buffer *text)
{
    buffer_append_byte(output, '"');
    if (writer->pieces) {
        list_append(writer->pieces, shared_buffer_take(output));
        list_append(writer->pieces, shared_buffer_retain(text));
    } else {
        /* More photos may follow, and growing for each would copy those before it again. */
        buffer_reserve(output, json_estimate_bytes(writer->unmeasured));
        writer->unmeasured = NULL;
        buffer_append(output, shared_buffer_data(text), shared_buffer_length(text));
    }
    buffer_append_byte(output, '"');
}

static void write_number(struct buffer *output, const cJSON *number)
{
    double value = number->valuedouble;
    if (!number->valuestring && value != 0 && fabs(value) < 1e15 &&
        value == (double)(int64_t)value) {
        buffer_append_integer(output, (int64_t)value);
        return;
    }
    char digits[32] = "null";
    if (!number->valuestring && isfinite(value)) {
        snprintf(digits, sizeof digits, "%.15g", value);
        if (strtod(digits, NULL) != value)
            snprintf(digits, sizeof digits, "%.17g", value);
    }
    buffer_append_string(output, number->valuestring ? number->valuestring : digits);
}

static void write_value(struct writer *writer, struct buffer *output, const cJSON *value);

static void write_children(struct writer *writer, struct buffer *output, const cJSON *parent)
{
    bool object = cJSON_IsObject(parent);
    buffer_append_byte(output, object ? '{' : '[');
    JSON_EACH (child, parent) {
        if (child != parent->child)
            buffer_append_byte(output, ',');
        if (object) {
            json_write_string(output, child->string);
            buffer_append_byte(output, ':');
        }
        write_value(writer, output, child);
    }
    buffer_append_byte(output, object ? '}' : ']');
}

static void write_value(struct writer *writer, struct buffer *output, const cJSON *value)
{
    if (!value || cJSON_IsNull(value))
        buffer_append_string(output, "null");
    else if (json_node_shared_text(value))
        write_shared(writer, output, json_node_shared_text(value));
    else if (cJSON_IsString(value))
        json_write_string(output, value->valuestring);
    else if (cJSON_IsNumber(value))
        write_number(output, value);
    else if (cJSON_IsBool(value))
        buffer_append_string(output, cJSON_IsTrue(value) ? "true" : "false");
    else
        write_children(writer, output, value);
}

void json_write_pieces(struct list *pieces, struct buffer *output, const cJSON *value)
{
    write_value(&(struct writer){pieces, value}, output, value);
}

void json_write(struct buffer *output, const cJSON *value)
{
    json_write_pieces(NULL, output, value);
}

static void write_key(struct buffer *output, const char *key)
{
    buffer_append(output, ",\"", 2);
    buffer_append_string(output, key);
    buffer_append(output, "\":", 2);
}

void json_write_member(struct buffer *output, const char *key, const cJSON *value)
{
    if (!value)
        return;
    write_key(output, key);
    json_write(output, value);
}

void json_write_string_member(struct buffer *output, const char *key, const char *text)
{
    if (!text)
        return;
    write_key(output, key);
    json_write_string(output, text);
}

static size_t text_length(const cJSON *value)
{
    const struct shared_buffer *shared = json_node_shared_text(value);
    return shared               ? shared_buffer_length(shared)
           : value->valuestring ? strlen(value->valuestring)
                                : 0;
}

size_t json_estimate_bytes(const cJSON *value)
{
    if (!value)
        return 0;
    size_t bytes = 1 + text_length(value);
    JSON_EACH (child, value)
        bytes += 1 + json_estimate_bytes(child) +
                 (cJSON_IsObject(value) ? strlen(child->string) + 3 : 0);
    return bytes;
}

uint64_t json_hash(uint64_t hash, const cJSON *value)
{
    if (!value)
        return hash;
    hash += (uint8_t)value->type;
    if (cJSON_IsNumber(value))
        hash = hash_bytes(hash, (const char *)&value->valuedouble, sizeof value->valuedouble);
    struct shared_buffer *shared = json_node_shared_text(value);
    uint64_t text_hash = shared ? shared_buffer_hash(shared)
                                : hash_long_text(value->valuestring, text_length(value));
    hash = hash_bytes(hash, (const char *)&text_hash, sizeof text_hash);
    JSON_EACH (child, value) {
        const char *key = cJSON_IsObject(value) ? child->string : "";
        hash = json_hash(hash_bytes(hash, key, strlen(key) + 1), child);
    }
    return hash_bytes(hash, "]", 1);
}

char *json_print(const cJSON *value)
{
    struct buffer output = {0};
    json_write(&output, value);
    return buffer_take(&output);
}

char *json_print_bare(const cJSON *value)
{
    return cJSON_IsString(value) ? memory_copy_string(value->valuestring) : json_print(value);
}

static size_t measure_string(const char *text, struct buffer *scratch)
{
    size_t length = strlen(text);
    if (skip_unescaped(text, text + length) == text + length)
        return length + strlen("\"\"");
    buffer_truncate(scratch, 0);
    json_write_string(scratch, text);
    return scratch->length;
}

static size_t measure(const cJSON *value, struct buffer *scratch)
{
    if (value && json_node_shared_text(value))
        return text_length(value) + strlen("\"\"");
    if (value && value->valuestring && cJSON_IsString(value))
        return measure_string(value->valuestring, scratch);
    if (!json_first(value)) {
        buffer_truncate(scratch, 0);
        json_write(scratch, value);
        return scratch->length;
    }
    size_t bytes = 1;
    bool is_object = cJSON_IsObject(value);
    JSON_EACH (child, value) {
        bytes += measure(child, scratch) + 1;
        if (is_object)
            bytes += measure_string(child->string, scratch) + 1;
    }
    return bytes;
}

size_t json_size(const cJSON *value)
{
    struct buffer scratch = {0};
    size_t bytes = measure(value, &scratch);
    buffer_free(&scratch);
    return bytes;
}
