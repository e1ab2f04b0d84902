#include "support/test.h"

#include "agui/fields.h"
#include "base/limits.h"

/* `path` is where the check must fail, or NULL if it must pass. */
static void expect_lengths(const char *quoted, const char *path)
{
    struct error error, expected;
    cJSON *body = test_json(quoted);
    assert_int_equal(fields_check_id_lengths(body, &error), !path);
    json_free(body);
    if (!path)
        return;
    error_set(&expected, "invalid_request", "%s: must be at most 3 bytes long (limits.idLength)",
              path);
    assert_string_equal(error.code, expected.code);
    assert_string_equal(error.message, expected.message);
}

TEST(the_id_limit_binds_the_ids_that_a_request_coins)
{
    limits.id_bytes = 3;
    expect_lengths("{'threadId':'abc','runId':'abc','id':'abc'}", NULL);
    expect_lengths("{'threadId':'abcd'}", ".threadId");
    expect_lengths("{'runId':'\u00E9\u00E9'}", ".runId");
    expect_lengths("{'id':'abcd'}", ".id");
    expect_lengths("{'messages':[7,{'role':'user','id':'abcd'}]}", ".messages[1].id");
    expect_lengths("{'messages':[{'role':'assistant','id':'abcd'}],'interruptId':'abcd'}", NULL);
    expect_lengths("{'threadId':7,'messages':'abcd'}", NULL);
}

TEST(the_id_limit_leaves_stored_ids_readable)
{
    static const struct field fields[] = {{"id", FIELD_ID, true}, {0}};
    limits.id_bytes = 3;
    struct error error;
    cJSON *stored = test_json("{'id':'abcd'}");
    assert_true(fields_check(stored, fields, &error));
    json_free(stored);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_id_limit_binds_the_ids_that_a_request_coins),
        cmocka_unit_test(the_id_limit_leaves_stored_ids_readable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
