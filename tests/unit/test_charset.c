#include <string.h>

#include "base/charset.h"
#include "base/memory.h"
#include "support/test.h"

#define BYTES(literal) literal, sizeof(literal) - 1

struct sample {
    const char *media_type;
    const char *bytes;
    size_t length;
    const char *expected;
};

TEST(bytes_are_read_in_their_declared_charset)
{
    static const struct sample samples[] = {
        {NULL, BYTES("Zürich"), "Zürich"},
        {"text/plain", BYTES("a\0b"),
         "a\xC0\x80"
         "b"},
        {"text/plain; charset=", BYTES(""), ""},
        {"text/plain;charset=ISO-8859-1", BYTES("Z\xFCrich"), "Zürich"},
        {"text/csv; Charset=\"windows-1252\"; header=present", BYTES("\x80 5"), "€ 5"},
        {"text/html; charset=Shift_JIS", BYTES("\x93\x8C\x8B\x9E"), "東京"},
        {"application/json; charset=utf-16", BYTES("\xFF\xFE{\0}\0"), "{}"},
        {"application/json; charset=utf8", BYTES("é"), "é"},
    };
    for (size_t index = 0; index < COUNT_OF(samples); index++) {
        const struct sample *sample = &samples[index];
        struct buffer text = {0};
        struct error error;
        assert_true(
            charset_decode(&text, sample->media_type, sample->bytes, sample->length, &error));
        assert_string_equal(buffer_string(&text), sample->expected);
        buffer_free(&text);
    }
}

TEST(a_long_text_loses_no_character)
{
    struct buffer bytes = {0}, expected = {0}, text = {0};
    for (int count = 0; count < 5000; count++) {
        buffer_append_byte(&bytes, '\x80');
        buffer_append_string(&expected, "€");
    }
    struct error error;
    assert_true(charset_decode(&text, "a/b; charset=cp1252", bytes.data, bytes.length, &error));
    assert_string_equal(text.data, expected.data);
    buffer_free(&bytes);
    buffer_free(&expected);
    buffer_free(&text);
}

TEST(bytes_that_do_not_fit_add_nothing_and_are_named)
{
    static const struct sample samples[] = {
        {NULL, BYTES("Z\xFCrich \xFF"), "is not valid UTF-8 at byte 1"},
        {NULL, BYTES("cut \xE2\x82"), "is not valid UTF-8 at byte 4"},
        {"a/b; charset=utf-8//IGNORE", BYTES("\xFF"), "is not valid utf-8 at byte 0"},
        {"a/b; charset=us-ascii", BYTES("é"), "is not valid us-ascii at byte 0"},
        {"a/b; charset=runes", BYTES("a"), "is in the charset runes, which is not known"},
    };
    for (size_t index = 0; index < COUNT_OF(samples); index++) {
        const struct sample *sample = &samples[index];
        struct buffer text = {0};
        struct error error;
        buffer_append_string(&text, "before");
        assert_false(
            charset_decode(&text, sample->media_type, sample->bytes, sample->length, &error));
        assert_string_equal(error.message, sample->expected);
        assert_string_equal(text.data, "before");
        buffer_free(&text);
    }
}

TEST(a_quote_keeps_what_fits)
{
    struct buffer text = {0};
    charset_quote(&text, "text/plain; charset=latin1", BYTES("Z\xFCrich, "));
    charset_quote(&text, NULL, BYTES("Z\xFCrich"));
    assert_string_equal(text.data, "Zürich, Z\uFFFDrich [the body is not valid UTF-8 at byte 1]");
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_read_in_their_declared_charset),
        cmocka_unit_test(a_long_text_loses_no_character),
        cmocka_unit_test(bytes_that_do_not_fit_add_nothing_and_are_named),
        cmocka_unit_test(a_quote_keeps_what_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
