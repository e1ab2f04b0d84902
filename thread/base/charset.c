#include "base/charset.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
    CHARSET_NAME_BYTES = 41, /* the registry's longest, and a NUL */
    CHARSET_CHUNK_BYTES = 4096,
    GROWTH_MAX = 3, /* but for TSCII, where a byte can become twelve */
    REPLACEMENT_CHARACTER = 0xFFFD,
};

/* Only the characters of registered names are taken, since iconv reads options from others. */
static void read_name(char name[CHARSET_NAME_BYTES], const char *media_type)
{
    const char *parameter = media_type ? strcasestr(media_type, "charset=") : NULL;
    const char *value = parameter ? parameter + strlen("charset=") : "";
    if (sscanf(value + (*value == '"'), "%40[-A-Za-z0-9_.:]", name) != 1)
        snprintf(name, CHARSET_NAME_BYTES, "UTF-8");
}

/* Fails if a byte does not fit. With `goes_on`, it writes U+FFFD for each and reads the rest. */
static bool convert(struct buffer *text, const char *media_type, const char *bytes, size_t length,
                    bool goes_on, struct error *error)
{
    char name[CHARSET_NAME_BYTES];
    read_name(name, media_type);
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        return error_set(error, "invalid_text", "is in the charset %s, which is not known", name);

    bool fits = true;
    size_t length_max = text->length + length * GROWTH_MAX + CHARSET_CHUNK_BYTES;
    for (char *next = (char *)bytes; length > 0 && (fits || goes_on);) {
        char chunk[CHARSET_CHUNK_BYTES];
        char *end = chunk;
        size_t room = sizeof chunk;
        bool stuck = iconv(converter, &next, &length, &end, &room) == (size_t)-1 && errno != E2BIG;
        text_from_bytes(text, chunk, sizeof chunk - room);
        if (text->length > length_max) {
            fits = error_set(error, "invalid_text", "grows too much when it is read as %s", name);
            break;
        }
        if (!stuck)
            continue;
        if (fits)
            fits =
                error_set(error, "invalid_text", "is not valid %s at byte %td", name, next - bytes);
        text_append_character(text, REPLACEMENT_CHARACTER);
        next++;
        length--;
    }
    iconv_close(converter);
    return fits;
}

bool charset_decode(struct buffer *text, const char *media_type, const char *bytes, size_t length,
                    struct error *error)
{
    size_t old_length = text->length;
    bool fits = convert(text, media_type, bytes, length, false, error);
    if (!fits)
        buffer_truncate(text, old_length);
    return fits;
}

void charset_quote(struct buffer *text, const char *media_type, const char *bytes, size_t length)
{
    struct error error;
    if (length && !convert(text, media_type, bytes, length, true, &error))
        buffer_format(text, " [the body %s]", error.message);
}
