#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

TEST(a_zeroed_buffer_is_usable)
{
    struct buffer buffer = {0};
    buffer_truncate(&buffer, 0);
    buffer_consume(&buffer, 0);
    assert_string_equal(buffer_string(&buffer), "");
    buffer_append(&buffer, NULL, 0);
    assert_string_equal(buffer_string(&buffer), "");
    buffer_free(&buffer);
    assert_null(buffer.data);
}

TEST(any_bytes_are_kept_and_terminated_while_it_grows)
{
    struct buffer buffer = {0};
    for (size_t index = 0; index < 5000; index++) {
        buffer_append_byte(&buffer, (char)index);
        assert_int_equal(buffer.length, index + 1);
        assert_int_equal(buffer.data[buffer.length], 0);
    }
    for (size_t index = 0; index < buffer.length; index++)
        assert_int_equal((unsigned char)buffer.data[index], index % 256);
    buffer_free(&buffer);
}

TEST(formatting_appends_at_every_length)
{
    for (int width = 1; width < 200; width++) {
        struct buffer buffer = {0};
        buffer_append_string(&buffer, ">");
        buffer_format(&buffer, "%*d", width, 7);
        assert_int_equal(buffer.length, 1 + width);
        assert_int_equal(buffer.data[0], '>');
        assert_string_equal(buffer.data + width, "7");
        buffer_free(&buffer);
    }
}

TEST(either_end_can_be_dropped)
{
    struct buffer buffer = {0};
    buffer_append_string(&buffer, "abcdef");
    buffer_consume(&buffer, 2);
    assert_string_equal(buffer.data, "cdef");
    buffer_truncate(&buffer, 3);
    assert_string_equal(buffer.data, "cde");
    buffer_consume(&buffer, 3);
    buffer_append_string(&buffer, "g");
    assert_string_equal(buffer.data, "g");
    buffer_free(&buffer);
}

TEST(taking_leaves_it_empty)
{
    struct buffer buffer = {0};
    buffer_append_string(&buffer, "abc");
    char *first = buffer_take(&buffer), *second = buffer_take(&buffer);
    assert_string_equal(first, "abc");
    assert_string_equal(second, "");
    assert_int_equal(buffer.length, 0);
    free(first);
    free(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zeroed_buffer_is_usable),
        cmocka_unit_test(any_bytes_are_kept_and_terminated_while_it_grows),
        cmocka_unit_test(formatting_appends_at_every_length),
        cmocka_unit_test(either_end_can_be_dropped),
        cmocka_unit_test(taking_leaves_it_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
