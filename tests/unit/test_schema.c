#include "support/test.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "schema/schema.h"

/* Frees both. `message` is NULL if the value should fit. */
static void expect_outcome(cJSON *document, cJSON *value, const char *message)
{
    struct error error = {0};
    struct schema *schema = schema_compile(document, &error);
    json_free(document);
    assert_string_equal(error.message, "");
    bool valid = schema_check(schema, value, &error);
    assert_string_equal(error.message, message ? message : "");
    assert_string_equal(error.code, message ? "schema_mismatch" : "");
    assert_int_equal(valid, !message);
    schema_free(schema);
    json_free(value);
}

static void expect(const char *document, const char *value, const char *message)
{
    expect_outcome(test_json(document), test_json(value), message);
}

static void expect_refusal(const char *quoted, const char *message)
{
    struct error error;
    cJSON *document = test_json(quoted);
    assert_null(schema_compile(document, &error));
    assert_string_equal(error.code, "invalid_schema");
    assert_string_equal(error.message, message);
    json_free(document);
}

static bool matches(const char *pattern, const char *text)
{
    struct error error = {0};
    cJSON *document = cJSON_CreateObject(), *value = cJSON_CreateString(text);
    json_set_string(document, "pattern", pattern);
    struct schema *schema = schema_compile(document, &error);
    assert_string_equal(error.message, "");
    bool found = schema_check(schema, value, &error);
    schema_free(schema);
    json_free(document);
    json_free(value);
    return found;
}

static cJSON *repeated(char byte, size_t count, const char *tail)
{
    struct buffer text = {0};
    while (text.length < count)
        buffer_append_byte(&text, byte);
    buffer_append_string(&text, tail);
    cJSON *string = cJSON_CreateString(text.data);
    buffer_free(&text);
    return string;
}

TEST(messages_name_the_place_and_the_cause)
{
    const char *order = "{'type':'object','required':['id'],'additionalProperties':false,"
                        "'properties':{'id':{'type':'string','pattern':'^O-','maxLength':4},"
                        "'speed':{'enum':['slow','fast']},'lines':{'minItems':1,'uniqueItems':true,"
                        "'items':{'properties':{'a b':{'type':'integer','minimum':1}}}}}}";
    expect(order, "{'id':'O-😀😀','speed':'fast','lines':[{'a b':1.0}]}", NULL);
    expect(order, "[]", "$: must be an object, not an array");
    expect(order, "{}", "$.id: is required");
    expect(order, "{'id':7}", "$.id: must be a string, not a number");
    expect(order, "{'id':'7'}", "$.id: must match the pattern \"^O-\"");
    expect(order, "{'id':'O-123'}", "$.id: must have at most 4 characters, not 5");
    expect(order, "{'speed':'Fast'}", "$.speed: must be one of [\"slow\",\"fast\"]");
    expect(order, "{'ID':1}",
           "$.ID: is not allowed; the known properties are [\"id\",\"speed\",\"lines\"]");
    expect(order, "{'lines':[]}", "$.lines: must have at least 1 item, not 0");
    expect(order, "{'lines':[{},{'a b':0}]}", "$.lines[1][\"a b\"]: must be at least 1");
    expect(order, "{'lines':[{'a b':1.5}]}",
           "$.lines[0][\"a b\"]: must be an integer, not a fraction");
    expect(order, "{'lines':[{'x':1,'y':2},{'y':2.0,'x':1}]}",
           "$.lines[1]: must differ from the items before it");
    expect("{'propertyNames':{'maxLength':1}}", "{'a\\u0000':1}",
           "$[\"a\\u0000\"]: its name must fit {\"maxLength\":1}");
    expect("{'not':{'const':1}}", "1", "$: must not fit {\"const\":1}");
}

TEST(a_union_reports_the_alternative_that_was_meant)
{
    const char *pet = "{'anyOf':[{'$ref':'#/$defs/cat'},{'$ref':'#/$defs/dog'},{'type':'null'}],"
                      "'$defs':{'cat':{'type':'object','required':['lives'],"
                      "'properties':{'kind':{'const':'cat'}}},'dog':{'type':'object',"
                      "'required':['bark'],'properties':{'kind':{'enum':['dog']}}}}}";
    expect(pet, "null", NULL);
    expect(pet, "{'kind':'dog'}", "$.bark: is required");
    expect(pet, "{}", "$: fits no alternative: $.lives: is required; or $.bark: is required");
    expect("{'oneOf':[{'type':'string'},{'type':'null'}]}", "1",
           "$: fits no alternative: must be a string, not a number; or must be null, not a number");
    expect("{'oneOf':[{'minimum':0},false,{'maximum':9}]}", "1",
           "$: must fit only one alternative, but fits numbers 1 and 3");
}

TEST(a_long_place_leaves_room_for_the_cause)
{
    cJSON *value = cJSON_CreateNumber(1), *key = repeated('k', 1000, "");
    for (int depth = 0; depth < JSON_DEPTH_MAX; depth++) {
        cJSON *parent = cJSON_CreateObject();
        json_set(parent, depth ? key->valuestring : "last", value);
        value = parent;
    }
    struct error error;
    cJSON *document = test_json("{'type':'object','additionalProperties':{'$ref':'#'}}");
    struct schema *schema = schema_compile(document, &error);
    assert_false(schema_check(schema, value, &error));
    assert_non_null(strstr(error.message, "...last: must be an object, not a number"));
    schema_free(schema);
    json_free(document);
    json_free(value);
    json_free(key);
}

TEST(numbers_are_exact)
{
    expect("{'multipleOf':0.01}", "19.99", NULL);
    expect("{'multipleOf':0.01}", "19.991", "$: must be a multiple of 0.01");
    expect("{'multipleOf':8}", "1e999999999999999999999", NULL);
    expect("{'multipleOf':3}", "1e400", "$: must be a multiple of 3");
    expect("{'maximum':9223372036854775807}", "9223372036854775808",
           "$: must be at most 9223372036854775807");
    expect("{'exclusiveMinimum':0}", "1e-999", NULL);
    expect("{'exclusiveMaximum':0}", "-0.0", "$: must be less than 0");
    expect("{'minimum':-9007199254740992}", "-9007199254740993",
           "$: must be at least -9007199254740992");
    expect("{'uniqueItems':true}", "[9007199254740992,9007199254740993]", NULL);
    expect("{'const':1200}", "0.12e4", NULL);
    expect("{'type':'integer'}", "1.00000000000000000001", "$: must be an integer, not a fraction");
}

TEST(contains_and_dependents_are_checked)
{
    const char *ones = "{'contains':{'const':1},'maxContains':2}";
    expect(ones, "[0,1,1]", NULL);
    expect(ones, "[0]", "$: has too few items that fit {\"const\":1}");
    expect(ones, "[1,1,1]", "$: has too many items that fit {\"const\":1}");
    expect("{'contains':false,'minContains':0}", "[1]", NULL);
    expect("{'dependentRequired':{'a':['b']}}", "{'c':1}", NULL);
    expect("{'dependentRequired':{'a':['b']}}", "{'a':1}", "$.b: is required along with \"a\"");
    expect("{'dependentSchemas':{'a':{'required':['b']}}}", "{'a':1}", "$.b: is required");
}

TEST(older_spellings_work)
{
    expect("{'$ref':'#/definitions/a','definitions':{'a':{'const':1}}}", "2", "$: must be 1");
    expect("{'$ref':'#a','definitions':{'a':{'$id':'#a','const':1}}}", "2", "$: must be 1");
    expect("{'$ref':'#/components/a','components':{'a':{'pattern':'x'}}}", "'y'",
           "$: must match the pattern \"x\"");
    expect("{'items':[{'const':1}],'additionalItems':false}", "[1,2]", "$[1]: is not allowed");
    expect("{'items':{},'additionalItems':false}", "[1,2]", NULL);
    expect("{'dependencies':{'a':['b']}}", "{'a':1}", "$.b: is required along with \"a\"");
    expect("{'dependencies':{'a':false}}", "{'a':1}", "$: is not allowed");
    expect("{'type':'string','nullable':true}", "null", NULL);
    expect("{'format':'email','x-order':[],'items':{'$id':'item'}}", "'no address'", NULL);
}

TEST(patterns_are_ecmascript)
{
    assert_false(matches("^a$", "a\n"));
    assert_false(matches("^.$", "\r"));
    assert_false(matches("\\d", "٣"));
    assert_false(matches("\\v", "\n"));
    assert_true(matches("^.$", "😀"));
    assert_true(matches("^\\u00e9\\u{1F600}[^]$", "é😀\n"));
    assert_true(matches("^[\\w-.]+$", "a-b.c"));
    assert_true(matches("^\\s[\\s]\\S[\\S]$", "\u00a0\u3000é😀"));
    assert_false(matches("\\S|[\\S]", " \t\u00a0\u2003\ufeff"));
    assert_true(matches("^\\\\s$", "\\s"));
    assert_true(matches("^\\p{gc=Uppercase_Letter}\\P{Letter}\\p{Script=Greek}$", "É1λ"));
    assert_true(matches("^a\xC0\x80.$", "a\xC0\x80\xED\xA0\xBD"));
    assert_true(matches("^(?:[a-z0-9]|-){1,255}$", "host-1"));
}

TEST(a_word_may_be_in_any_script)
{
    static const char *const words[] = {"Zürich", "Zu\u0308rich", "東京", "हिन्दी", "a_1"};
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        assert_true(matches("^\\w+$", words[index]));
        assert_true(matches("^\\b[^\\W-]+\\b$", words[index]));
        assert_false(matches("\\W|.\\b.", words[index]));
    }
    assert_false(matches("\\w|[\\w]|\\b", " -./;'$\n😀"));
    assert_true(matches("^(\\W\\B)+$", " -./;'$\n😀"));
    assert_true(matches("^[\\b]$", "\b"));
    assert_true(matches("^(?:\\w|-){1,255}$", "höst-1"));
}

TEST(malformed_and_unsupported_schemas_are_refused)
{
    expect_refusal("[]", "$: must be a schema: an object, true or false");
    expect_refusal("{'properties':{'a':{'required':true}}}",
                   "$.properties.a.required: must be an array of property names");
    expect_refusal("{'type':['string','text']}",
                   "$.type[1]: must be \"string\", \"number\", \"integer\", \"boolean\", "
                   "\"object\", \"array\" or \"null\"");
    expect_refusal("{'minLength':-1}", "$.minLength: must be an integer, 0 or more");
    expect_refusal("{'exclusiveMinimum':true}", "$.exclusiveMinimum: must be a number");
    expect_refusal("{'multipleOf':0}",
                   "$.multipleOf: must be a number above 0, with at most 18 significant digits");
    expect_refusal("{'anyOf':[]}", "$.anyOf: must be an array of one or more schemas");
    expect_refusal("{'prefixItems':[true],'items':[true]}",
                   "$.items: must be one schema when there is also prefixItems");
    expect_refusal("{'pattern':'('}",
                   "$.pattern: is not a usable regular expression: missing closing parenthesis");
    expect_refusal("{'$ref':'#/$defs/a'}", "#/$defs/a: this $ref leads nowhere");
    expect_refusal("{'$ref':'#/x','x':{'enum':1}}", "#/x.enum: must be an array");
    expect_refusal("{'$ref':'a.json'}", "a.json: a $ref to another document is not supported");
    expect_refusal("{'items':{'$id':'a.json','items':{'$ref':'#'}}}",
                   "#: $ref is not supported where a subschema has an $id");
    expect_refusal("{'$anchor':'a','not':{'$anchor':'a'}}",
                   "$.not.$anchor: must be unique in the schema");
    expect_refusal("{'unevaluatedItems':false}", "$.unevaluatedItems: is not supported");
    expect_refusal("{'$dynamicRef':'#a'}", "$.$dynamicRef: is not supported");
}

TEST(a_reference_loop_fails_even_under_not)
{
    const char *message = "$: cannot be checked: the schema's references nest too deeply";
    expect("{'$ref':'#'}", "1", message);
    expect("{'not':{'$ref':'#'}}", "1", message);
    expect("{'anyOf':[{'$ref':'#'},true]}", "1", message);
}

TEST(references_that_double_at_each_level_run_out_of_work)
{
    struct buffer text = {0};
    buffer_append_string(&text, "{'$ref':'#/$defs/0','$defs':{'64':true");
    for (int level = 0; level < 64; level++)
        buffer_format(&text, ",'%d':{'allOf':[{'$ref':'#/$defs/%d'},{'$ref':'#/$defs/%d'}]}", level,
                      level + 1, level + 1);
    buffer_append_string(&text, "}}");
    expect(text.data, "1", "$: cannot be checked: it takes too much work");
    buffer_free(&text);
}

TEST(costly_matches_are_given_up)
{
    const char *message = "$: cannot be checked: matching the pattern takes too much work";
    expect_outcome(test_json("{'not':{'pattern':'^(a+)+$'}}"), repeated('a', 64, "!"), message);
    expect_outcome(test_json("{'pattern':'[a-z]+[0-9]'}"), repeated('a', 1 << 20, ""), message);
}

TEST(large_ordinary_values_are_within_the_bounds)
{
    cJSON *rows = cJSON_CreateArray();
    for (int index = 0; index < 20000; index++) {
        cJSON *row = test_json("{'name':'row','note':null}");
        json_set_integer(row, "id", index);
        json_append(rows, row);
    }
    expect_outcome(test_json("{'uniqueItems':true,'items':{'required':['id'],'properties':{"
                             "'id':{'type':'integer','minimum':0},'name':{'pattern':'^[a-z]+$'},"
                             "'note':{'anyOf':[{'type':'string'},{'type':'null'}]}}}}"),
                   rows, NULL);
    expect_outcome(test_json("{'pattern':'^[a-z]+=*$'}"), repeated('a', 4 << 20, "=="), NULL);
}

#define REMOTE "a $ref to another document is not supported"
#define EMBEDDED "$ref is not supported where a subschema has an $id"
#define UNEVALUATED "unevaluatedProperties: is not supported"

/* The groups of the JSON Schema Test Suite that schema_compile() must refuse, and why. */
static const struct {
    const char *group;
    const char *reason;
} left_out[] = {
    {"remote ref, containing refs itself", REMOTE},
    {"Recursive references between schemas", EMBEDDED},
    {"refs with relative uris and defs", EMBEDDED},
    {"relative refs with absolute uris and defs", EMBEDDED},
    {"$id must be resolved against nearest parent, not just immediate parent", EMBEDDED},
    {"order of evaluation: $id and $ref", EMBEDDED},
    {"order of evaluation: $id and $anchor and $ref", "$anchor: must be unique"},
    {"order of evaluation: $id and $ref on nested schema", EMBEDDED},
    {"URN ref with nested pointer ref", EMBEDDED},
    {"ref to if", EMBEDDED},
    {"ref to then", EMBEDDED},
    {"ref to else", EMBEDDED},
    {"ref with absolute-path-reference", EMBEDDED},
    {"ref creates new scope when adjacent to keywords", UNEVALUATED},
    {"collect annotations inside a 'not', even if collection is disabled", UNEVALUATED},
};

struct tally {
    int passed_cases;
    int refused_cases;
    int refused_groups;
};

static void run_group(const cJSON *group, struct tally *tally)
{
    const char *name = json_get_string(group, "description"), *reason = NULL;
    for (size_t index = 0; index < COUNT_OF(left_out); index++)
        if (text_equal(name, left_out[index].group))
            reason = left_out[index].reason;

    struct error error = {0};
    struct schema *schema = schema_compile(json_member(group, "schema"), &error);
    if (reason ? schema || !strstr(error.message, reason) : !schema)
        fail_msg("%s: %s", name, schema ? "was not refused" : error.message);
    tally->refused_groups += !schema;
    JSON_EACH (test, json_member(group, "tests")) {
        bool valid = json_get_boolean(test, "valid", false);
        if (schema && schema_check(schema, json_member(test, "data"), &error) != valid)
            fail_msg("%s: %s", name, json_get_string(test, "description"));
        *(schema ? &tally->passed_cases : &tally->refused_cases) += 1;
    }
    schema_free(schema);
}

TEST(the_json_schema_test_suite_passes)
{
    char files[] = "additionalProperties allOf anyOf boolean_schema const enum exclusiveMaximum "
                   "exclusiveMinimum if-then-else infinite-loop-detection items maxItems maxLength "
                   "maxProperties maximum minItems minLength minProperties minimum multipleOf not "
                   "oneOf pattern patternProperties prefixItems properties propertyNames ref "
                   "required type uniqueItems";
    struct tally tally = {0};
    for (char *rest = files; rest;) {
        char path[64];
        snprintf(path, sizeof path, "json-schema/%s.json", strsep(&rest, " "));
        struct buffer contents = {0};
        struct error error;
        test_read_corpus(&contents, path);
        cJSON *groups = json_parse(contents.data, contents.length, &error);
        assert_non_null(groups);
        JSON_EACH (group, groups)
            run_group(group, &tally);
        json_free(groups);
        buffer_free(&contents);
    }
    assert_int_equal(tally.refused_groups, COUNT_OF(left_out));
    assert_int_equal(tally.refused_cases, 31);
    assert_int_equal(tally.passed_cases, 717);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_name_the_place_and_the_cause),
        cmocka_unit_test(a_union_reports_the_alternative_that_was_meant),
        cmocka_unit_test(a_long_place_leaves_room_for_the_cause),
        cmocka_unit_test(numbers_are_exact),
        cmocka_unit_test(contains_and_dependents_are_checked),
        cmocka_unit_test(older_spellings_work),
        cmocka_unit_test(patterns_are_ecmascript),
        cmocka_unit_test(a_word_may_be_in_any_script),
        cmocka_unit_test(malformed_and_unsupported_schemas_are_refused),
        cmocka_unit_test(a_reference_loop_fails_even_under_not),
        cmocka_unit_test(references_that_double_at_each_level_run_out_of_work),
        cmocka_unit_test(costly_matches_are_given_up),
        cmocka_unit_test(large_ordinary_values_are_within_the_bounds),
        cmocka_unit_test(the_json_schema_test_suite_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
