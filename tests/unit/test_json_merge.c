#include "base/json/json_merge.h"
#include "base/memory.h"
#include "support/test.h"

/* The base, the current version, the edited one, and what they merge into. */
static void assert_merges(const char *const (*cases)[4], size_t count)
{
    for (size_t index = 0; index < count; index++) {
        cJSON *values[4];
        for (size_t version = 0; version < 4; version++)
            values[version] = test_json(cases[index][version]);
        cJSON *merged = json_merge(values[0], values[1], values[2]);
        if (!json_equal(merged, values[3]))
            fail_msg("case %zu gives %s", index, json_print(merged));
        json_free(merged);
        for (size_t version = 0; version < 4; version++)
            json_free(values[version]);
    }
}

TEST(objects_merge_by_key)
{
    static const char *const cases[][4] = {
        {"{'a':1}", "{'a':2}", "{'a':1}", "{'a':2}"},
        {"{'a':1,'b':1}", "{'a':2,'b':1}", "{'a':1,'b':3}", "{'a':2,'b':3}"},
        {"{'a':1}", "{'a':2}", "{'a':3}", "{'a':3}"},
        {"{'a':1,'b':1}", "{'b':1,'c':1}", "{'a':1,'d':null}", "{'c':1,'d':null}"},
        {"{'a':1,'b':1}", "{'a':2}", "{'b':2}", "{'a':2,'b':2}"},
        {"{}", "{'a':{'x':[1]}}", "{'a':{'x':[2],'y':1}}", "{'a':{'x':[1,2],'y':1}}"},
        {"{'a':[1]}", "{'a':'gone'}", "{'a':[1]}", "{'a':'gone'}"},
    };
    assert_merges(cases, COUNT_OF(cases));
}

TEST(arrays_keep_what_each_side_did)
{
    static const char *const cases[][4] = {
        {"['a']", "['a','b']", "['a']", "['a','b']"},
        {"['a']", "['a','b']", "['a','c']", "['a','b','c']"},
        {"['a']", "['a','b']", "['c','a']", "['c','a','b']"},
        {"['a']", "['a','b','c']", "['a','b']", "['a','b','c']"},
        {"['a','x']", "['a','x','b']", "['x']", "['x','b']"},
        {"['a','x']", "['x']", "['a','x','c']", "['x','c']"},
        {"['a']", "['a','b']", "['A']", "['A','b']"},
        {"['a']", "['b']", "['c']", "['b','c']"},
        {"['a','x']", "['a','x','b']", "['x','a']", "['x','a','b']"},
        {"['a']", "['a','b']", "['a','a']", "['a','b','a']"},
        {"[[1,2]]", "[[1,7]]", "[[5,2]]", "[[5,7]]"},
        {"[[[[[1,2]]]]]", "[[[[[1,7]]]]]", "[[[[[5,2]]]]]", "[[[[[5,2]]]]]"},
        {"[1,2]", "[1,7]", "[5,2]", "[5,7]"},
    };
    assert_merges(cases, COUNT_OF(cases));
}

TEST(only_an_id_lets_two_edits_of_an_element_merge)
{
    static const char *const cases[][4] = {
        {"[{'id':1,'n':0}]", "[{'id':2},{'id':1,'n':0,'m':1}]", "[{'id':1,'n':5}]",
         "[{'id':2},{'id':1,'n':5,'m':1}]"},
        {"[{'id':1}]", "[{'id':2}]", "[{'id':3}]", "[{'id':2},{'id':3}]"},
        {"[{'t':'a','done':false}]", "[{'t':'a','done':false,'due':3},{'t':'b','done':false}]",
         "[{'t':'a','done':true}]",
         "[{'t':'a','done':false,'due':3},{'t':'a','done':true},{'t':'b','done':false}]"},
        {"[{'t':'a','done':false}]", "[{'t':'a','done':false},{'t':'b'}]",
         "[{'t':'a','done':true}]", "[{'t':'a','done':true},{'t':'b'}]"},
        {"[{'to':'Ann','ok':0}]", "[{'to':'Bob','ok':0}]", "[{'to':'Ann','ok':1}]",
         "[{'to':'Bob','ok':0},{'to':'Ann','ok':1}]"},
        {"[]", "[{'id':2,'t':'b'}]", "[{'id':2,'t':'c'}]", "[{'id':2,'t':'b'},{'id':2,'t':'c'}]"},
        {"[{'t':'a','done':false}]", "[{'t':'b','done':false}]", "[{'t':'c','done':false}]",
         "[{'t':'b','done':false},{'t':'c','done':false}]"},
    };
    assert_merges(cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_merge_by_key),
        cmocka_unit_test(arrays_keep_what_each_side_did),
        cmocka_unit_test(only_an_id_lets_two_edits_of_an_element_merge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
