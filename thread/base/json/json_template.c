#include "base/json/json_template.h"

#include <stdlib.h>
#include <string.h>

#include "base/json/json.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    PIECES_MAX = 8,
    LOOSE_STRING_BYTES = 256,
};

enum gap {
    GAP_TEXT,
    GAP_STRING,
    GAP_COUNT,
    GAP_END, /* the closing brace, which Anthropic pads with any number of spaces */
};

/* Each piece is some fixed bytes and the gap after them. */
struct json_template {
    struct piece {
        uint16_t length;
        uint16_t gap;
    } pieces[PIECES_MAX];
    char fixed[];
};

static const char *skip_string(const char *cursor)
{
    for (cursor++; *cursor != '"'; cursor++)
        cursor += *cursor == '\\';
    return cursor + 1;
}

struct builder {
    struct json_template *template;
    size_t piece_count, fixed_bytes;
    const char *taken; /* what is before this is in a piece */
    const char *end;
    const char *text_key;
    const char *const *loose_keys;
    unsigned seen_loose_keys; /* a bit for each */
    bool has_text;
};

static bool add_piece(struct builder *builder, enum gap gap, const char *start, const char *stop)
{
    if (builder->piece_count == PIECES_MAX)
        return false;
    size_t length = (size_t)(start - builder->taken);
    builder->template->pieces[builder->piece_count++] = (struct piece){(uint16_t)length, gap};
    memcpy(builder->template->fixed + builder->fixed_bytes, builder->taken, length);
    builder->fixed_bytes += length;
    builder->taken = stop;
    return true;
}

static bool is_key(const char *key, size_t length, const char *name)
{
    return strncmp(key, name, length) == 0 && !name[length];
}

/* A key that comes twice, perhaps in another spelling, leaves it open which value was read. */
static bool add_member(struct builder *builder, const char *key, size_t length, const char *value,
                       bool is_outermost)
{
    if (memchr(key, '\\', length))
        return false;
    if (*value == '"' && is_key(key, length, builder->text_key)) {
        bool is_first = !builder->has_text;
        builder->has_text = true;
        return is_first && add_piece(builder, GAP_TEXT, value, skip_string(value));
    }
    for (unsigned index = 0; is_outermost && builder->loose_keys[index]; index++) {
        if (!is_key(key, length, builder->loose_keys[index]))
            continue;
        if (builder->seen_loose_keys & 1u << index)
            return false;
        builder->seen_loose_keys |= 1u << index;
        int64_t count;
        const char *stop =
            *value == '"' ? skip_string(value) : json_read_count(value, builder->end, &count);
        return !stop || add_piece(builder, *value == '"' ? GAP_STRING : GAP_COUNT, value, stop);
    }
    return true;
}

static bool add_members(struct builder *builder, const char *cursor, const char *end)
{
    int depth = 0;
    for (const char *token; (token = text_skip_space(cursor, end)) < end;) {
        if (depth == 1 && *token == '}')
            return builder->has_text && add_piece(builder, GAP_END, cursor, end);
        if (*token != '"') {
            depth += (*token == '{' || *token == '[') - (*token == '}' || *token == ']');
            cursor = token + 1;
            continue;
        }
        cursor = skip_string(token);
        const char *colon = text_skip_space(cursor, end);
        if (colon < end && *colon == ':' &&
            !add_member(builder, token + 1, (size_t)(cursor - token - 2),
                        text_skip_space(colon + 1, end), depth == 1))
            return false;
    }
    return false;
}

struct json_template *json_template_create(const char *bytes, size_t length, const char *text_key,
                                           const char *const *loose_keys)
{
    if (length > JSON_TEMPLATE_BYTES_MAX)
        return NULL;
    struct builder builder = {memory_allocate(sizeof *builder.template + length), .taken = bytes,
                              .end = bytes + length, .text_key = text_key,
                              .loose_keys = loose_keys};
    if (add_members(&builder, bytes, bytes + length))
        return builder.template;
    free(builder.template);
    return NULL;
}

static bool is_closing_brace(const char *cursor, const char *end)
{
    cursor = text_skip_space(cursor, end);
    return cursor < end && *cursor == '}' && text_skip_space(cursor + 1, end) == end;
}

bool json_template_match(const struct json_template *template, const char *bytes, size_t length,
                         struct json_match *match)
{
    if (!template)
        return false;
    const char *fixed = template->fixed, *end = bytes + length;
    char ignored[LOOSE_STRING_BYTES];
    match->number = -1;
    for (const struct piece *piece = template->pieces; bytes; fixed += piece++->length) {
        if (end - bytes < piece->length || memcmp(bytes, fixed, piece->length) != 0)
            return false;
        bytes += piece->length;
        if (piece->gap == GAP_END)
            return is_closing_brace(bytes, end) && match->text[0];
        if (piece->gap == GAP_TEXT)
            bytes = json_read_string(bytes, end, match->text, sizeof match->text);
        else if (piece->gap == GAP_STRING)
            bytes = json_read_string(bytes, end, ignored, sizeof ignored);
        else
            bytes = json_read_count(bytes, end, &match->number);
    }
    return false;
}
