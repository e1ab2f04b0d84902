#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#include "gateway/config/parse/document.h"
#include "gateway/config/parse/environment.h"

/* Returns NULL on failure. */
static cJSON *load(const char *yaml, size_t length, struct error *error)
{
    struct config_node *root = config_document_parse("f", yaml, length, error);
    cJSON *json = root && config_environment_expand(root, error) ? config_node_to_json(root) : NULL;
    config_node_free(root);
    return json;
}

static void expect(const char *yaml, const char *quoted_json)
{
    struct error error;
    cJSON *actual = load(yaml, strlen(yaml), &error), *expected = test_json(quoted_json);
    if (!actual)
        fail_msg("%s: %s", yaml, error.message);
    char *actual_text = json_print(actual), *expected_text = json_print(expected);
    assert_string_equal(actual_text, expected_text);
    free(actual_text);
    free(expected_text);
    json_free(actual);
    json_free(expected);
}

static void expect_error(const char *yaml, const char *message)
{
    struct error error;
    assert_null(load(yaml, strlen(yaml), &error));
    assert_string_equal(error.code, "invalid_configuration");
    if (!strstr(error.message, message) || strstr(error.message, "hunter2"))
        fail_msg("expected %s, got %s", message, error.message);
}

TEST(every_spelling_of_a_file_gives_the_same_tree)
{
    const char *tree = "{'a':'x\\ny\\n','b':[1,'😀']}";
    expect("a: |\n  x\n  y\nb: [1, 😀]\n", tree);
    expect("\xEF\xBB\xBF# note\r\na: | # note\r\n  x\r\n  y\r\nb:\r\n- 1 # note\r\n- 😀", tree);
    expect("---\na: \"x\\ny\\n\"\nb: [1, 😀]\n...\n", tree);
    expect("\xEF\xBB\xBF{\r\n\t\"a\":\"x\\ny\\n\",\r\n\t\"b\":[1,\"\\ud83d\\ude00\"]\r\n}", tree);
    expect("[\"\\\\ud83d\\\\ude00\", \"\\u0000\\/\"]", "['\\\\ud83d\\\\ude00','\\u0000/']");
    expect("# nothing\n", "null");
}

TEST(only_plain_scalars_have_types)
{
    expect("[1, -2.50, .5, 1e3, 12345678901234567890, true, False, ~, null]",
           "[1,-2.50,0.5,1e3,12345678901234567890,true,false,null,null]");
    expect("['1', \"true\", !!str 2, 'null', no, 007, 1.2.3, 2024-01-02, '', .]",
           "['1','true','2','null','no','007','1.2.3','2024-01-02','','.']");
}

TEST(aliases_and_merge_keys_copy)
{
    expect("a: &x {k: 1, l: 2}\nb: *x\nc: {<<: *x, k: 3}\nd: {<<: [{k: 4}, *x]}",
           "{'a':{'k':1,'l':2},'b':{'k':1,'l':2},'c':{'k':3,'l':2},'d':{'k':4,'l':2}}");
    expect_error("a: &x [*x]", "f:1: a[0]: starts with * but names no earlier anchor");
    expect_error("a: {<<: 1}", "f:1: a.<<: must be a mapping");
}

TEST(expansion_and_depth_are_bounded)
{
    struct buffer yaml = {0};
    buffer_append_string(&yaml, "a0: &a0 [x]\n");
    for (int level = 0; level < 40; level++)
        buffer_format(&yaml, "a%d: &a%d [*a%d, *a%d]\n", level + 1, level + 1, level, level);
    expect_error(yaml.data, "too large once its aliases are replaced");

    buffer_free(&yaml);
    while (yaml.length < 1000)
        buffer_append_byte(&yaml, '[');
    expect_error(yaml.data, "f:1: values are nested too deeply");
    buffer_free(&yaml);
}

TEST(malformed_files_name_the_line_and_no_value)
{
    expect_error("a: 1\nb:\n  c: hunter2\n  c: 2", "f:4: b.c: is already set on line 3");
    expect_error("a: 1\r\n\tb: hunter2", "f:2: not valid YAML");
    expect_error("a:\n\tb: 1", "spaces, not tabs");
    expect_error("a: 1\nb:\xC2\xA0"
                 "2\nc: 3",
                 "no-break space");
    expect_error("a: 1\nb: \"hunter2\n", "quoted scalar from line 2");
    expect_error("a: 1\nb: hunter2\xFF", "f:2: not valid YAML: invalid leading UTF-8");
    expect_error("a: 1\n---\na: 2", "f:2: a second document");
    expect_error("a: !hunter2", "f:1: a: starts with !");
    expect_error("a: *hunter2", "f:1: a: starts with *");
    expect_error("a: {{hunter2}}", "f:1: a key must be a string");
    expect_error("a: {key: ${KEY}}", "${NAME} needs quotes");
}

TEST(a_file_cut_at_any_byte_is_read_or_refused)
{
    const char *yaml = "a: &x {k: \"${NONE:-é}\", l: [1, 2]}\nb: {<<: *x}\nc: >\n  $${x}\n";
    for (size_t length = 0; length <= strlen(yaml); length++) {
        struct error error = {0};
        cJSON *json = load(yaml, length, &error);
        assert_true(json || strncmp(error.message, "f:", 2) == 0);
        json_free(json);
    }
}

TEST(variables_are_replaced_once_and_never_parsed)
{
    setenv("SET", "a: [${SET}] # x", 1);
    setenv("EMPTY", "", 1);
    unsetenv("NONE");
    expect("- <${SET}>\n- ${EMPTY}\n- ${EMPTY:-d}\n- ${NONE:-}\n- ${SET:-${NONE}}",
           "['<a: [${SET}] # x>','','d','','a: [${SET}] # x']");
    expect("- ${NONE:-${EMPTY:-/x/{id}}}!\n- $${NONE} $1 $$2 $\n- ${NONE:-0.2}\n- '${NONE:-1}'",
           "['/x/{id}!','${NONE} $1 $$2 $',0.2,'1']");
    expect("${NONE}: 1 # ${NONE}", "{'${NONE}':1}");
}

TEST(bad_references_are_errors)
{
    unsetenv("NONE");
    setenv("LATIN", "hunter2\xE9", 1);
    expect_error("a:\n  b: hunter2${NONE}", "f:2: a.b: the environment variable NONE is not set");
    expect_error("a: ${LATIN}", "LATIN is not UTF-8");
    expect_error("a: ${hunter2", "expected ${NAME}");
    expect_error("a: ${}", "expected ${NAME}");
    expect_error("a: ${NONE:hunter2}", "expected ${NAME}");
    expect_error("a: ${NONE:-${NONE:-${NONE:-${NONE:-${NONE:-${NONE:-${NONE:-${NONE:-${NONE:-"
                 "}}}}}}}}}",
                 "nested too deeply");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_file_gives_the_same_tree),
        cmocka_unit_test(only_plain_scalars_have_types),
        cmocka_unit_test(aliases_and_merge_keys_copy),
        cmocka_unit_test(expansion_and_depth_are_bounded),
        cmocka_unit_test(malformed_files_name_the_line_and_no_value),
        cmocka_unit_test(a_file_cut_at_any_byte_is_read_or_refused),
        cmocka_unit_test(variables_are_replaced_once_and_never_parsed),
        cmocka_unit_test(bad_references_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
