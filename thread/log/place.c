#include "log/place.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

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

uint64_t thread_place_digest(uint64_t digest, const char *lines, size_t length)
{
    return hash_bytes(digest, lines, length);
}

bool thread_place_equal(const struct thread_place *left, const struct thread_place *right)
{
    return strcmp(left->epoch, right->epoch) == 0 &&
           position_compare(left->position, right->position) == 0 && left->digest == right->digest;
}
