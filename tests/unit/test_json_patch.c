#include <stdlib.h>
#include <string.h>

#include "agui/json_patch.h"
#include "base/memory.h"
#include "support/test.h"

/* `expected` is NULL for a patch that must be refused. */
static void check(const cJSON *document, const cJSON *patch, const cJSON *expected)
{
    struct error error = {0};
    cJSON *result = json_patch_apply(document, patch, &error);
    if (!json_equal(result, expected))
        fail_msg("%s gave %s", json_print(patch), result ? json_print(result) : error.message);
    if (!result)
        assert_string_equal(error.code, "invalid_patch");
    json_free(result);
}

static void check_text(const char *document, const char *patch, const char *expected)
{
    cJSON *values[] = {test_json(document), test_json(patch),
                       expected ? test_json(expected) : NULL};
    check(values[0], values[1], values[2]);
    for (size_t index = 0; index < COUNT_OF(values); index++)
        json_free(values[index]);
}

static void check_refused(const cJSON *document, const cJSON *patch, const char *cause)
{
    struct error error;
    assert_null(json_patch_apply(document, patch, &error));
    if (!strstr(error.message, cause))
        fail_msg("no \"%s\" in: %s", cause, error.message);
}

static cJSON *repeat(const char *quoted, size_t count)
{
    cJSON *array = cJSON_CreateArray();
    while (count--)
        json_append(array, test_json(quoted));
    return array;
}

TEST(each_operation_applies)
{
    static const char *const cases[][3] = {
        {"{'a':1}", "[]", "{'a':1}"},
        {"{'a':1}", "[{'op':'add','path':'/A','value':null}]", "{'a':1,'A':null}"},
        {"{'a':1}", "[{'op':'add','path':'/a','value':2,'from':5}]", "{'a':2}"},
        {"[1,2]", "[{'op':'add','path':'/0','value':0}]", "[0,1,2]"},
        {"[1,2]", "[{'op':'add','path':'/1','value':0},{'op':'add','path':'/-','value':3}]",
         "[1,0,2,3]"},
        {"[1]", "[{'op':'add','path':'/0','value':0},{'op':'add','path':'/2','value':2}]",
         "[0,1,2]"},
        {"[1]", "[{'op':'replace','path':'/0','value':0},{'op':'add','path':'/-','value':2}]",
         "[0,2]"},
        {"[1]", "[{'op':'add','path':'','value':{}},{'op':'add','path':'/','value':1}]", "{'':1}"},
        {"[1,2,3]", "[{'op':'remove','path':'/1'}]", "[1,3]"},
        {"[1]", "[{'op':'remove','path':''}]", "null"},
        {"[1,2,3]", "[{'op':'move','from':'/0','path':'/2'}]", "[2,3,1]"},
        {"{'a':{'b':1}}", "[{'op':'move','from':'/a','path':''}]", "{'b':1}"},
        {"{'a':1}", "[{'op':'move','from':'/a','path':'/ab'}]", "{'ab':1}"},
        {"{'a':1}", "[{'op':'move','from':'','path':''}]", "{'a':1}"},
        {"{'a':1}", "[{'op':'copy','from':'','path':'/b'}]", "{'a':1,'b':{'a':1}}"},
        {"{'a':1,'b':2}", "[{'op':'test','path':'','value':{'b':2.0,'a':1}}]", "{'a':1,'b':2}"},
        {"{'~1':1,'/':2}", "[{'op':'remove','path':'/~01'},{'op':'remove','path':'/~1'}]", "{}"},
        {"{'a':1,'a\\u0000b':2}", "[{'op':'remove','path':'/a\\u0000b'}]", "{'a':1}"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        check_text(cases[index][0], cases[index][1], cases[index][2]);
}

TEST(bad_patches_are_refused)
{
    static const char *const patches[] = {
        "{}",
        "[null]",
        "[{'op':'merge','path':''}]",
        "[{'op':'add','path':'/b'}]",
        "[{'op':'add','path':'b','value':1}]",
        "[{'op':'add','path':'/b~','value':1}]",
        "[{'op':'add','path':'/b/c','value':1}]",
        "[{'op':'add','path':'/a/0/c','value':1}]",
        "[{'op':'add','path':'/a/3','value':1}]",
        "[{'op':'add','path':'/a/01','value':1}]",
        "[{'op':'add','path':'/a/99999999999999999999999','value':1}]",
        "[{'op':'add','path':'/__proto__','value':1}]",
        "[{'op':'remove','path':'/a/-'}]",
        "[{'op':'replace','path':'/a/2','value':1}]",
        "[{'op':'replace','path':'/b','value':1}]",
        "[{'op':'move','from':'/a','path':'/a/0'}]",
        "[{'op':'move','from':'/b','path':'/b'}]",
        "[{'op':'copy','from':'/~2','path':'/b'}]",
        "[{'op':'test','path':'/a/0','value':'1'}]",
    };
    for (size_t index = 0; index < COUNT_OF(patches); index++)
        check_text("{'a':[1,2]}", patches[index], NULL);
}

TEST(a_refusal_names_the_operation_and_changes_nothing)
{
    cJSON *document = test_json("{'a':1}");
    cJSON *patch = test_json("[{'op':'remove','path':'/a'},{'op':'remove','path':'/a'}]");
    check_refused(document, patch, "patch[1] (remove /a): no value is there");
    assert_int_equal(json_get_integer(document, "a", 0), 1);
    json_free(document);
    json_free(patch);
}

TEST(order_and_digits_are_kept)
{
    struct error error;
    cJSON *document = test_json("{'a':1,'b':12345678901234567890}");
    cJSON *patch = test_json("[{'op':'replace','path':'/a','value':1.50}]");
    cJSON *result = json_patch_apply(document, patch, &error);
    char *text = json_print(result);
    assert_string_equal(text, "{\"a\":1.50,\"b\":12345678901234567890}");
    free(text);
    json_free(result);
    json_free(document);
    json_free(patch);
}

TEST(depth_is_bounded_as_the_parser_bounds_it)
{
    struct error error;
    cJSON *document = test_json("{}");
    cJSON *patch = repeat("{'op':'copy','from':'','path':'/a'}", JSON_DEPTH_MAX - 1);
    cJSON *deepest = json_patch_apply(document, patch, &error);
    assert_non_null(deepest);
    char *text = json_print(deepest);
    json_free(test_json(text));
    check_refused(deepest, patch, "patch[0] (copy /a): the result would be nested too deeply");
    free(text);
    json_free(deepest);
    json_free(document);
    json_free(patch);
}

TEST(copying_is_bounded_within_and_across_patches)
{
    static const char doubling[] = "{'op':'copy','from':'','path':'/-'}";
    struct error error;
    char *text = memory_format("['%*s']", 100000, "");
    cJSON *document = test_json(text);
    cJSON *many = repeat(doubling, 60);
    check_refused(document, many, "copies too much");

    cJSON *one = repeat(doubling, 1);
    for (cJSON *next; (next = json_patch_apply(document, one, &error)); document = next)
        json_free(document);
    assert_non_null(strstr(error.message, "too large"));
    free(text);
    json_free(document);
    json_free(many);
    json_free(one);
}

TEST(work_is_bounded)
{
    cJSON *document = repeat("0", 10000);
    cJSON *patch = repeat("{'op':'test','path':'/9999','value':0}", 10000);
    check_refused(document, patch, "too much work");
    json_free(document);
    json_free(patch);
}

static size_t check_corpus_file(const char *path)
{
    struct buffer text = {0};
    struct error error;
    test_read_corpus(&text, path);
    cJSON *cases = json_parse(text.data, text.length, &error);
    size_t count = 0;
    JSON_EACH (entry, cases) {
        /* These hinge on an operation with two `op` members, which no parsed value can have. */
        if (json_get(entry, "disabled") && json_get(entry, "error"))
            continue;
        const cJSON *document = json_member(entry, "doc");
        const cJSON *expected = json_member(entry, "expected");
        if (!expected && !json_get(entry, "error"))
            expected = document;
        check(document, json_member(entry, "patch"), expected);
        count++;
    }
    json_free(cases);
    buffer_free(&text);
    return count;
}

TEST(the_public_suite_passes)
{
    assert_int_equal(check_corpus_file("json-patch/spec_tests.json"), 16);
    assert_int_equal(check_corpus_file("json-patch/tests.json"), 94);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_operation_applies),
        cmocka_unit_test(bad_patches_are_refused),
        cmocka_unit_test(a_refusal_names_the_operation_and_changes_nothing),
        cmocka_unit_test(order_and_digits_are_kept),
        cmocka_unit_test(depth_is_bounded_as_the_parser_bounds_it),
        cmocka_unit_test(copying_is_bounded_within_and_across_patches),
        cmocka_unit_test(work_is_bounded),
        cmocka_unit_test(the_public_suite_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
