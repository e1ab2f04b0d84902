#include "node/reading.h"

#include <stdlib.h>
#include <string.h>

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

/* FNV-1a, without its starting value. */
uint64_t thread_place_digest(uint64_t digest, const char *lines, size_t length)
{
    for (size_t index = 0; index < length; index++)
        digest = (digest ^ (unsigned char)lines[index]) * 0x100000001b3;
    return digest;
}

bool thread_place_leads_to(const struct thread_place *place, const char *lines, uint64_t digest)
{
    struct position position;
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        if (end - lines < 2 || !position_parse(&position, lines + 2) ||
            position_compare(position, place->position) > 0)
            break;
    }
    return thread_place_digest(place->digest, lines, strlen(lines)) == digest;
}
