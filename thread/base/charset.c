#include "base/charset.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
    CHARSET_NAME_BYTES = 41, /* the registry's longest, and a NUL */
    CHARSET_CHUNK_BYTES = 4096,
};

/* Only the characters of registered names are taken, since iconv reads options from others. */
static void read_name(char name[CHARSET_NAME_BYTES], const char *media_type)
{
    const char *parameter = media_type ? strcasestr(media_type, "charset=") : NULL;
    const char *value = parameter ? parameter + strlen("charset=") : "";
    if (sscanf(value + (*value == '"'), "%40[-A-Za-z0-9_.:]", name) != 1)
        snprintf(name, CHARSET_NAME_BYTES, "UTF-8");
}

/* Returns how many bytes at the end it could not convert. */
static size_t convert(iconv_t converter, struct buffer *converted, const char *bytes, size_t length)
{
    char *next = (char *)bytes;
    for (bool has_more = length > 0; has_more;) {
        char chunk[CHARSET_CHUNK_BYTES];
        char *end = chunk;
        size_t room = sizeof chunk;
        has_more = iconv(converter, &next, &length, &end, &room) == (size_t)-1 && errno == E2BIG;
        buffer_append(converted, chunk, sizeof chunk - room);
    }
    return length;
}

bool charset_decode(struct buffer *text, const char *media_type, const char *bytes, size_t length,
                    struct error *error)
{
    char name[CHARSET_NAME_BYTES];
    read_name(name, media_type);
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        return error_set(error, "invalid_text", "is in the charset %s, which is not known", name);

    struct buffer converted = {0};
    size_t left = convert(converter, &converted, bytes, length);
    iconv_close(converter);
    if (left)
        error_set(error, "invalid_text", "is not valid %s at byte %zu", name, length - left);
    else
        text_from_bytes(text, buffer_string(&converted), converted.length);
    buffer_free(&converted);
    return left == 0;
}
