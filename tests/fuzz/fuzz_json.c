/* Any bytes. What parses is printed as UTF-8 that parses to the same value, every way of parsing
 * agrees, and text survives its conversions. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "support/fuzz.h"

static void check_printing(const cJSON *value)
{
    struct error error;
    char *printed = json_print(value);
    REQUIRE(fuzz_is_utf8(printed, strlen(printed)));
    REQUIRE(!strpbrk(printed, "\r\n")); /* it must fit on one line of an event stream */
    cJSON *again = json_parse(printed, strlen(printed), &error);
    REQUIRE(json_equal(value, again) && json_equal(again, value));
    REQUIRE(fuzz_same_json(value, again));
    json_free(again);
    free(printed);
}

/* Takes `other` over. */
static void check_agrees(const cJSON *value, cJSON *other)
{
    REQUIRE(json_equal(value, other) && fuzz_same_json(value, other));
    json_free(other);
}

static void check_text(const char *text, const char *bytes, size_t length)
{
    struct buffer back = {0}, encoded = {0}, decoded = {0};
    REQUIRE(fuzz_is_text(text));
    text_to_bytes(&back, text);
    REQUIRE(fuzz_is_utf8(back.data, back.length));
    if (fuzz_is_utf8(bytes, length))
        REQUIRE(back.length == length && memcmp(buffer_string(&back), bytes, length) == 0);

    text_percent_encode(&encoded, text, "-._");
    REQUIRE(text_percent_decode(&decoded, encoded.data, encoded.length));
    REQUIRE(text_equal(buffer_string(&decoded), text));

    buffer_truncate(&decoded, 0);
    if (text_percent_decode(&decoded, bytes, length))
        REQUIRE(fuzz_is_text(buffer_string(&decoded)));
    buffer_free(&back);
    buffer_free(&encoded);
    buffer_free(&decoded);
}

/* A model's deltas can part the halves of a surrogate pair, which then meet again in its text. */
static cJSON *parse_with_pairs_split(const char *text)
{
    struct buffer halves = {0};
    while (*text) {
        uint32_t character = text_next(&text);
        if (character >= 0x10000) {
            text_append_character(&halves, 0xD800 + ((character - 0x10000) >> 10));
            character = 0xDC00 + (character & 0x3FF);
        }
        text_append_character(&halves, character);
    }
    struct error error;
    cJSON *value = json_parse_text(buffer_string(&halves), &error);
    buffer_free(&halves);
    return value;
}

void fuzz_one(const char *bytes, size_t length)
{
    struct buffer text = {0};
    text_from_bytes(&text, bytes, length);
    check_text(buffer_string(&text), bytes, length);

    struct error error;
    cJSON *value = json_parse(bytes, length, &error);
    if (value) {
        check_printing(value);
        check_agrees(value, json_copy(value));
        check_agrees(value, json_parse_stored(bytes, length, &error));
    } else {
        /* Only our own scanner gives a place, so cJSON never refuses what that has passed. */
        REQUIRE(fuzz_is_error(&error, "invalid_json") && strstr(error.message, "(line "));
    }
    check_agrees(value, json_parse_request(bytes, length, &error));
    if (fuzz_is_utf8(bytes, length)) {
        check_agrees(value, json_parse_text(buffer_string(&text), &error));
        check_agrees(value, parse_with_pairs_split(buffer_string(&text)));
    }
    json_free(value);
    buffer_free(&text);
}
