#include "support/test.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define NUL "\xC0\x80"
#define HIGH "\xED\xA0\xBD"
#define LOW "\xED\xB8\x80"

static void expect_contents(struct buffer *buffer, const char *expected)
{
    assert_string_equal(buffer_string(buffer), expected);
    buffer_free(buffer);
}

TEST(null_equals_only_null)
{
    assert_true(text_equal(NULL, NULL));
    assert_true(text_equal("a", "a"));
    assert_false(text_equal("a", "A"));
    assert_false(text_equal(NULL, ""));
    assert_false(text_equal("", NULL));
}

TEST(every_character_comes_back)
{
    struct buffer text = {0};
    for (uint32_t character = 0; character <= 0x10FFFF; character++) {
        buffer_truncate(&text, 0);
        text_append_character(&text, character);
        const char *cursor = text.data;
        assert_int_equal(text_next(&cursor), character);
        assert_ptr_equal(cursor, text.data + text.length);
        bool is_addition = character == 0 || (character >= 0xD800 && character <= 0xDFFF);
        assert_int_equal(text_utf8_length(text.data, text.length), is_addition ? 0 : text.length);
    }
    buffer_free(&text);
}

TEST(malformed_utf8_has_no_length)
{
    static const char *const malformed[] = {
        "\x80", "\xC1\xBF", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80",
        "\xFF", "\xE2(x",   "\xF0\x9F\x98",
    };
    for (size_t index = 0; index < COUNT_OF(malformed); index++)
        assert_int_equal(text_utf8_length(malformed[index], strlen(malformed[index])), 0);
    assert_int_equal(text_utf8_length("😀", 3), 0);
}

TEST(halves_of_a_pair_join_only_in_order)
{
    const char *cursor = LOW HIGH HIGH LOW;
    assert_int_equal(text_next(&cursor), 0xDE00);
    assert_int_equal(text_next(&cursor), 0xD83D);
    assert_int_equal(text_next(&cursor), 0x1F600);
    assert_string_equal(cursor, "");
}

TEST(fitting_never_cuts_a_character)
{
    static const size_t lengths[] = {0, 1, 1, 3, 3, 3, 3, 7, 7, 9, 9};
    for (size_t limit = 0; limit < COUNT_OF(lengths); limit++)
        assert_int_equal(text_fit("aé😀" NUL, limit), lengths[limit]);
}

TEST(outside_bytes_become_text)
{
    struct buffer text = {0};
    const char bytes[] = "a\0é\xFF" NUL "😀\xE2\x82";
    text_from_bytes(&text, bytes, sizeof bytes - 1);
    expect_contents(&text, "a" NUL "é\uFFFD\uFFFD\uFFFD😀\uFFFD\uFFFD");
}

TEST(text_becomes_valid_utf8)
{
    struct buffer bytes = {0};
    const char expected[] = "a\0😀\uFFFD!";
    text_to_bytes(&bytes, "a" NUL HIGH LOW HIGH "!");
    assert_int_equal(bytes.length, sizeof expected - 1);
    assert_memory_equal(bytes.data, expected, sizeof expected);
    buffer_free(&bytes);
}

TEST(percent_encoding_round_trips)
{
    const char *original = "a-b/c %é" NUL HIGH "+";
    struct buffer encoded = {0}, decoded = {0};
    text_percent_encode(&encoded, original, "-");
    assert_true(text_percent_decode(&decoded, encoded.data, encoded.length));
    expect_contents(&encoded, "a-b%2Fc%20%25%C3%A9%00%ED%A0%BD%2B");
    expect_contents(&decoded, original);

    assert_true(text_percent_decode(&decoded, "%c3%a9+ignored", 7));
    expect_contents(&decoded, "é+");
}

TEST(malformed_percent_encoding_is_refused)
{
    static const char *const malformed[] = {"%", "a%4", "%4G", "%+1", "%FF", "%C3", "%C0%80"};
    for (size_t index = 0; index < COUNT_OF(malformed); index++) {
        struct buffer text = {0};
        assert_false(text_percent_decode(&text, malformed[index], strlen(malformed[index])));
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_equals_only_null),
        cmocka_unit_test(every_character_comes_back),
        cmocka_unit_test(malformed_utf8_has_no_length),
        cmocka_unit_test(halves_of_a_pair_join_only_in_order),
        cmocka_unit_test(fitting_never_cuts_a_character),
        cmocka_unit_test(outside_bytes_become_text),
        cmocka_unit_test(text_becomes_valid_utf8),
        cmocka_unit_test(percent_encoding_round_trips),
        cmocka_unit_test(malformed_percent_encoding_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
