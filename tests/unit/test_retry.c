#include "support/test.h"

#include <limits.h>

#include "core/retry.h"

TEST(the_wait_grows_to_its_ceiling_until_attempts_run_out)
{
    const struct retry_policy policy = {6, 250, 2, 1500, 0};
    const int64_t waits_ms[] = {250, 500, 1000, 1500, 1500};
    for (int attempts = 1; attempts <= 5; attempts++)
        assert_int_equal(retry_next_ms(&policy, attempts, 0, 9000, RETRY_NONE),
                         9000 + waits_ms[attempts - 1]);
    assert_int_equal(retry_next_ms(&policy, 6, 0, 9000, RETRY_NONE), RETRY_NONE);
}

TEST(the_default_is_three_attempts)
{
    const struct retry_policy policy = RETRY_POLICY_DEFAULT;
    assert_int_equal(retry_next_ms(&policy, 1, 0, 0, RETRY_NONE), 500);
    assert_int_equal(retry_next_ms(&policy, 2, 0, 0, RETRY_NONE), 1000);
    assert_int_equal(retry_next_ms(&policy, 3, 0, 0, RETRY_NONE), RETRY_NONE);
}

TEST(the_servers_wait_replaces_the_backoff_but_adds_no_attempt)
{
    const struct retry_policy policy = {2, 250, 2, 1000, 0};
    assert_int_equal(retry_next_ms(&policy, 1, 0, 100, 0), 100);
    assert_int_equal(retry_next_ms(&policy, 1, 0, 100, 60000), 60100);
    assert_int_equal(retry_next_ms(&policy, 2, 0, 100, 0), RETRY_NONE);
}

TEST(no_attempt_starts_after_the_duration)
{
    const struct retry_policy policy = {9, 250, 1, 1000, 2000};
    assert_int_equal(retry_next_ms(&policy, 3, 5000, 6750, RETRY_NONE), 7000);
    assert_int_equal(retry_next_ms(&policy, 3, 5000, 6751, RETRY_NONE), RETRY_NONE);
    assert_int_equal(retry_next_ms(&policy, 1, 5000, 5000, 2001), RETRY_NONE);
}

TEST(very_many_attempts_do_not_overflow_the_backoff)
{
    const struct retry_policy policy = {INT_MAX, 250, 2, 30000, 0};
    assert_int_equal(retry_next_ms(&policy, INT_MAX - 1, 0, 0, RETRY_NONE), 30000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wait_grows_to_its_ceiling_until_attempts_run_out),
        cmocka_unit_test(the_default_is_three_attempts),
        cmocka_unit_test(the_servers_wait_replaces_the_backoff_but_adds_no_attempt),
        cmocka_unit_test(no_attempt_starts_after_the_duration),
        cmocka_unit_test(very_many_attempts_do_not_overflow_the_backoff),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
