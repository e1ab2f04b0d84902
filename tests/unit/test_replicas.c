#include "support/test.h"

#include "redis/replicas.h"

enum {
    PATIENCE_MS = REPLICAS_PATIENCE_MS
};

static int64_t follow(struct replicas *replicas, int64_t present_count, int64_t now_ms)
{
    replicas_follow(replicas, present_count, false, now_ms);
    return replicas->count;
}

TEST(a_new_replica_counts_at_once)
{
    struct replicas replicas = {0};
    assert_int_equal(follow(&replicas, 0, 1), 0);
    assert_int_equal(follow(&replicas, 1, 2), 1);
    assert_int_equal(follow(&replicas, 3, 3), 3);
}

TEST(a_missing_replica_counts_through_a_failover_but_not_for_ever)
{
    struct replicas replicas = {.count = 2};
    assert_int_equal(follow(&replicas, 1, 1000), 2);
    assert_int_equal(follow(&replicas, 0, 46000), 2);
    assert_int_equal(follow(&replicas, 1, 1000 + PATIENCE_MS), 1);

    assert_int_equal(follow(&replicas, 0, 2000 + PATIENCE_MS), 1);
    assert_int_equal(follow(&replicas, 0, 2000 + 2 * PATIENCE_MS), 0);
}

TEST(a_replica_that_came_back_is_waited_for_in_full_again)
{
    struct replicas replicas = {.count = 1};
    follow(&replicas, 0, 1000);
    follow(&replicas, 1, 2000);
    assert_int_equal(follow(&replicas, 0, 3000), 1);
    assert_int_equal(follow(&replicas, 0, 2999 + PATIENCE_MS), 1);
}

TEST(one_that_hung_up_while_others_stay_counts_only_briefly)
{
    struct replicas replicas = {.count = 2};
    assert_int_equal(follow(&replicas, 1, 1000), 2);
    assert_int_equal(follow(&replicas, 1, 999 + REPLICAS_SHORT_PATIENCE_MS), 2);
    assert_int_equal(follow(&replicas, 1, 1000 + REPLICAS_SHORT_PATIENCE_MS), 1);
}

TEST(one_that_fell_silent_counts_in_full_even_after_its_connection_times_out)
{
    struct replicas replicas = {.count = 2};
    replicas_follow(&replicas, 1, true, 1000);
    assert_int_equal(follow(&replicas, 1, 999 + PATIENCE_MS), 2);
    assert_int_equal(follow(&replicas, 1, 1000 + PATIENCE_MS), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_replica_counts_at_once),
        cmocka_unit_test(a_missing_replica_counts_through_a_failover_but_not_for_ever),
        cmocka_unit_test(a_replica_that_came_back_is_waited_for_in_full_again),
        cmocka_unit_test(one_that_hung_up_while_others_stay_counts_only_briefly),
        cmocka_unit_test(one_that_fell_silent_counts_in_full_even_after_its_connection_times_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
