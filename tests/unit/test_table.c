#include "support/test.h"

#include <stdio.h>

#include "base/table.h"

enum {
    KEY_COUNT = 1000
};

static const char *key_of(size_t number)
{
    static char key[32];
    snprintf(key, sizeof key, "key %zu", number);
    return key;
}

TEST(a_zeroed_table_is_empty)
{
    struct table table = {0};
    struct list values = {0};
    assert_null(table_get(&table, "a"));
    table_remove(&table, "a");
    table_values(&table, &values);
    assert_int_equal(values.count, 0);
    table_free(&table);
}

TEST(putting_again_replaces_the_value)
{
    struct table table = {0};
    int first, second;
    table_put(&table, "a", &first);
    table_put(&table, "", &first);
    table_put(&table, "a", &second);
    assert_int_equal(table.count, 2);
    assert_ptr_equal(table_get(&table, "a"), &second);
    assert_ptr_equal(table_get(&table, ""), &first);
    assert_null(table_get(&table, "A"));
    table_free(&table);
}

TEST(a_set_tells_new_keys_from_old)
{
    struct table set = {0};
    assert_true(table_add(&set, "a"));
    assert_false(table_add(&set, "a"));
    table_remove(&set, "a");
    assert_true(table_add(&set, "a"));
    table_free(&set);
    assert_null(table_get(&set, "a"));
}

static void fill_and_thin_out(void)
{
    struct table table = {0};
    int visits[KEY_COUNT] = {0};
    for (size_t number = 0; number < KEY_COUNT; number++)
        table_put(&table, key_of(number), &visits[number]);
    for (size_t number = 0; number < KEY_COUNT; number += 2)
        table_remove(&table, key_of(number));
    table_remove(&table, "absent");
    assert_int_equal(table.count, KEY_COUNT / 2);

    struct list values = {0};
    table_values(&table, &values);
    LIST_EACH (int, visit, &values)
        ++*visit;
    for (size_t number = 0; number < KEY_COUNT; number++) {
        assert_ptr_equal(table_get(&table, key_of(number)), number % 2 ? &visits[number] : NULL);
        assert_int_equal(visits[number], number % 2);
    }
    list_free(&values);
    table_free(&table);
}

TEST(entries_survive_growth_and_removals_under_any_seed)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        table_seed(seed);
        fill_and_thin_out();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zeroed_table_is_empty),
        cmocka_unit_test(putting_again_replaces_the_value),
        cmocka_unit_test(a_set_tells_new_keys_from_old),
        cmocka_unit_test(entries_survive_growth_and_removals_under_any_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
