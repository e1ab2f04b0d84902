#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    UNEVEN_PIECE_BYTES_MAX = 61
};

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose the name
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((const char *)data, size);
    return 0;
}
// NOLINTEND(readability-identifier-naming)

void fuzz_fail(const char *property, const char *file, int line)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, property);
    abort();
}

cJSON *fuzz_parse_lines(const char *bytes, size_t length)
{
    cJSON *lines = cJSON_CreateArray();
    for (size_t start = 0, end; start < length; start = end + 1) {
        const char *line_feed = memchr(bytes + start, '\n', length - start);
        end = line_feed ? (size_t)(line_feed - bytes) : length;
        struct error error;
        cJSON *line = json_parse_request(bytes + start, end - start, &error);
        if (line)
            json_append(lines, line);
    }
    return lines;
}

void fuzz_feed(const char *bytes, size_t length, enum fuzz_split split,
               bool (*take)(void *context, const char *piece, size_t length), void *context)
{
    for (bool wanted = true; wanted && length;) {
        size_t size = split == FUZZ_WHOLE ? length : 1;
        if (split == FUZZ_UNEVEN)
            size += ((unsigned char)*bytes + length) % UNEVEN_PIECE_BYTES_MAX % length;
        char *piece = memcpy(memory_allocate(size), bytes, size);
        wanted = take(context, piece, size);
        free(piece);
        bytes += size;
        length -= size;
    }
}

bool fuzz_is_utf8(const char *bytes, size_t length)
{
    for (size_t index = 0, step; index < length; index += step) {
        if (!(step = text_utf8_length(bytes + index, length - index)))
            return false;
    }
    return true;
}

bool fuzz_is_text(const char *string)
{
    while (*string) {
        const char *start = string;
        if (text_next(&string) >= 0x80 && string == start + 1)
            return false;
    }
    return true;
}

bool fuzz_is_error(const struct error *error, const char *code)
{
    return text_equal(error->code, code) && error->message[0] && fuzz_is_text(error->message);
}

bool fuzz_same_bytes(const struct buffer *left, const struct buffer *right)
{
    return left->length == right->length &&
           memcmp(buffer_string(left), buffer_string(right), left->length) == 0;
}

bool fuzz_same_json(const cJSON *left, const cJSON *right)
{
    char *left_text = json_print(left), *right_text = json_print(right);
    bool same = text_equal(left_text, right_text);
    free(left_text);
    free(right_text);
    return same;
}
