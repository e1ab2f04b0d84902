#include "runner/sight.h"

#include <string.h>

const char *thread_place_parse(struct thread_place *place, const char *text, char separator)
{
    *place = (struct thread_place){0};
    const char *end = strchr(text, separator);
    if (!end || end - text != sizeof place->epoch - 1)
        return NULL;
    memcpy(place->epoch, text, sizeof place->epoch - 1);
    return position_parse(&place->position, end + 1);
}
