#include "support/test.h"

#include <string.h>

#include "base/error.h"

enum {
    MESSAGE_BYTES_MAX = sizeof((struct error){0}.message) - 1
};

TEST(context_goes_in_front_and_the_code_stays)
{
    struct error error;
    assert_false(error_set(&error, "too_big", "is over %d%%", 100));
    assert_false(error_prefix(&error, "item %d: ", 2));
    assert_string_equal(error.code, "too_big");
    assert_string_equal(error.message, "item 2: is over 100%");
}

TEST(an_error_may_quote_itself)
{
    struct error error;
    error_set(&error, "inner", "cause");
    error_set(&error, error.code, "(%s)", error.message);
    assert_string_equal(error.code, "inner");
    error_set(&error, "outer", "%s: %s", error.code, error.message);
    assert_string_equal(error.code, "outer");
    assert_string_equal(error.message, "inner: (cause)");
}

/* The message must be `padding` spaces and as much of two emoji as fits whole. */
static void expect_cut(const struct error *error, int padding)
{
    static const char *const tails[] = {"", "😀", "😀😀"};
    int spaces = padding < MESSAGE_BYTES_MAX ? padding : MESSAGE_BYTES_MAX;
    assert_int_equal(strspn(error->message, " "), spaces);
    assert_string_equal(error->message + spaces, tails[(MESSAGE_BYTES_MAX - spaces) / 4]);
}

TEST(a_long_message_is_cut_between_characters)
{
    for (int padding = MESSAGE_BYTES_MAX - 10; padding < MESSAGE_BYTES_MAX + 10; padding++) {
        struct error error;
        error_set(&error, "code", "%*s😀😀", padding, "");
        expect_cut(&error, padding);

        error_set(&error, "code", "😀😀");
        error_prefix(&error, "%*s", padding, "");
        expect_cut(&error, padding);
    }
}

TEST(a_long_code_is_cut)
{
    struct error error;
    char code[2 * sizeof error.code] = {0};
    memset(code, 'c', sizeof code - 1);
    error_set(&error, code, "message");
    assert_int_equal(strlen(error.code), sizeof error.code - 1);
    assert_string_equal(error.message, "message");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(context_goes_in_front_and_the_code_stays),
        cmocka_unit_test(an_error_may_quote_itself),
        cmocka_unit_test(a_long_message_is_cut_between_characters),
        cmocka_unit_test(a_long_code_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
