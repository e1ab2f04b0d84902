#include "log/place.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/hash.h"

enum {
    DIGESTED_END_BYTES = 4096 /* at each end of a line */
};

const char *thread_place_parse(struct thread_place *place, const char *text)
{
    *place = (struct thread_place){0};
    const char *end = strchr(text, '-');
    if (!end || end - text != sizeof place->epoch - 1)
        return NULL;
    memcpy(place->epoch, text, sizeof place->epoch - 1);
    end = position_parse(&place->position, end + 1);
    if (!end || *end != '-')
        return NULL;
    char *rest;
    place->digest = strtoull(end + 1, &rest, 16);
    return rest;
}

void thread_place_write(struct buffer *text, const struct thread_place *place)
{
    buffer_append_string(text, place->epoch[0] ? place->epoch : "0");
    buffer_append_byte(text, '-');
    position_write(text, place->position);
    buffer_append_byte(text, '-');
    buffer_append_hexadecimal(text, place->digest);
}

/* Hashing a photo would hold up the loop, and tell nothing more: a line starts with its position,
 * and a record ends with its time. */
uint64_t thread_place_digest(uint64_t digest, const char *lines, size_t length)
{
    while (length) {
        const char *end = memchr(lines, '\n', length);
        size_t line_length = end ? (size_t)(end + 1 - lines) : length;
        size_t start_length = MIN(line_length, DIGESTED_END_BYTES);
        size_t end_length = MIN(line_length - start_length, DIGESTED_END_BYTES);
        digest = hash_bytes(digest, lines, start_length);
        digest = hash_bytes(digest, lines + line_length - end_length, end_length);
        lines += line_length;
        length -= line_length;
    }
    return digest;
}

bool thread_place_equal(const struct thread_place *left, const struct thread_place *right)
{
    return strcmp(left->epoch, right->epoch) == 0 &&
           position_compare(left->position, right->position) == 0 && left->digest == right->digest;
}
