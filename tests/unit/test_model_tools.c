/* How tools and their schemas are offered. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "effect/model/openai/openai_chat.h"
#include "support/asking.h"
#include "support/test.h"

#define FIRST "/tools/0/function"
#define OBJECT(properties) "{'type':'object','properties':{" properties "}}"
#define STRING "{'type':'string'}"
#define NUMBER "{'type':'number'}"

static void expect_schema(const char *refusal, const char *given, const char *sent)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add_tool(&asking, "f", given);
    asking_start(&asking);
    assert_true(!refusal || asking_refuse(&asking, refusal));
    asking_expect(&asking, FIRST "/parameters", sent);
    asking_free(&asking);
}

TEST(the_top_is_an_object_with_properties)
{
    expect_schema(NULL, "{'type':'object'}", OBJECT(""));
    expect_schema(NULL, "{'enum':[{}],'not':{},'required':true}", OBJECT(""));
    expect_schema(NULL,
                  "{'anyOf':[" OBJECT("'a':" STRING) "," OBJECT("'a':" NUMBER ",'b':true") "]}",
                  OBJECT("'a':{'anyOf':[" STRING "," NUMBER "]},'b':{}"));
    expect_schema(NULL, "{'$ref':'#/$defs/A','$defs':{'A':" OBJECT("'a':" STRING) "}}",
                  "{'type':'object','properties':{'a':" STRING
                  "},'$defs':{'A':" OBJECT("'a':" STRING) "}}");
    expect_schema(NULL, "{'allOf':[{'$ref':'#'}," OBJECT("'a':" STRING) "]}",
                  OBJECT("'a':" STRING));
}

TEST(an_array_has_one_schema_for_its_items)
{
    expect_schema(NULL, OBJECT("'a':{'type':['array','null']}"),
                  OBJECT("'a':{'type':['array','null'],'items':{}}"));
    expect_schema(NULL, OBJECT("'items':{'type':'array','items':[" NUMBER "," NUMBER "]}"),
                  OBJECT("'items':{'type':'array','items':" NUMBER "}"));
    expect_schema(NULL, OBJECT("'a':{'type':'array','prefixItems':[" STRING ",{}],'items':false}"),
                  OBJECT("'a':{'type':'array','items':{'anyOf':[" STRING ",{}]},'description':"
                         "'Its items, in order: [{\\'type\\':\\'string\\'},{}]'}"));
}

TEST(a_refused_schema_is_made_plain)
{
    static const char refusal[] = "Unknown name at 'tools[0].function_declarations[0].parameters'";
    expect_schema(
        refusal,
        "{'$schema':'x','additionalProperties':false,'required':['a','gone'],'properties':"
        "{'a':{'const':'x'},'b':{'anyOf':[{'type':'null'},{'type':'number','exclusiveMinimum':0}]}}"
        "}",
        "{'type':'object','required':['a'],'properties':{'a':{'type':'string','enum':['x']},"
        "'b':{'type':'number','description':'It must also fit {\\'exclusiveMinimum\\':0}'}}}");
    expect_schema(refusal,
                  "{'properties':{'a':{'$ref':'#/$defs/A'}},'$defs':{'A':" OBJECT(
                      "'next':{'$ref':'#/$defs/A'}") "}}",
                  OBJECT("'a':" OBJECT("'next':" OBJECT(""))));
    expect_schema("input_schema.properties: Property keys should match pattern",
                  OBJECT("'$top':" NUMBER),
                  "{'type':'object','properties':{},'description':'It also has these properties: "
                  "{\\'$top\\':{\\'type\\':\\'number\\'}}'}");
    expect_schema("parameters.properties: should be non-empty for OBJECT type", "{}", NULL);
}

/* Frees `schema`. */
static void expect_in_proportion(struct buffer *schema)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add_tool(&asking, "f", schema->data);
    asking_start(&asking);
    assert_true(asking_refuse(&asking, "Invalid schema"));
    assert_in_range(asking.request.length, 1, 32 * schema->length);
    asking_free(&asking);
    buffer_free(schema);
}

TEST(neither_references_nor_odd_keys_blow_a_schema_up)
{
    struct buffer schema = {0};
    buffer_append_string(&schema, "{'$ref':'#/$defs/0','$defs':{'15':{}");
    for (int level = 0; level < 15; level++)
        buffer_format(&schema,
                      ",'%d':" OBJECT("'a':{'$ref':'#/$defs/%d'},'b':{'$ref':'#/$defs/%d'}"), level,
                      level + 1, level + 1);
    buffer_append_string(&schema, "}}");
    expect_in_proportion(&schema);

    for (int level = 0; level < 16; level++)
        buffer_append_string(&schema, "{'properties':{'$a':");
    buffer_append_string(&schema, "{}");
    for (int level = 0; level < 16; level++)
        buffer_append_string(&schema, "}}");
    expect_in_proportion(&schema);
}

TEST(a_schema_that_is_refused_again_goes_as_text_for_these_tools_only)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add_tool(&asking, "f", OBJECT("'a':" STRING));
    asking_start(&asking);
    assert_true(asking_refuse(&asking, "Invalid schema"));
    asking_accept(&asking);
    asking_start(&asking);
    asking_expect(&asking, FIRST "/parameters", OBJECT(""));
    assert_true(asking_has(&asking, "must fit this JSON Schema"));
    assert_false(asking_refuse(&asking, "Invalid schema"));
    asking_add_tool(&asking, "g", "{}");
    asking_start(&asking);
    asking_expect(&asking, FIRST "/parameters", OBJECT("'a':" STRING));
    asking_free(&asking);
}

static void expect_own_name(void *name, const struct model_output *output)
{
    assert_string_equal(output->text, name);
}

TEST(a_tool_goes_out_under_a_name_of_its_own_and_comes_back_as_itself)
{
    static char *const names[][2] = {
        {"ui.show chart", "ui_show_chart"},
        {"a.b", NULL},
        {"a b", NULL},
        {"a_b", "a_b"},
        {"3d", "_3d"},
        {"", NULL},
        {"图", "_"},
        {"a123456789b123456789c123456789d123456789e123456789f123456789g123456789", NULL},
    };
    struct asking asking = {.api = &openai_chat_api};
    for (size_t index = 0; index < COUNT_OF(names); index++)
        asking_add_tool(&asking, names[index][0], "{}");
    asking_start(&asking);
    struct error error;
    cJSON *body = json_parse_text(asking.request.data, &error);
    size_t index = 0;
    JSON_EACH (tool, json_get(body, "tools")) {
        const char *name = json_get_string(json_get(tool, "function"), "name");
        assert_in_range(strlen(name), 1, 64);
        assert_null(strpbrk(name, ". "));
        assert_true(!names[index][1] || strcmp(name, names[index][1]) == 0);
        negotiation_relay(asking.negotiation, &(struct model_output){MODEL_CALL, .text = name},
                          expect_own_name, names[index++][0]);
    }
    assert_int_equal(index, COUNT_OF(names));
    json_free(body);
    asking_free(&asking);
}

TEST(too_many_tools_are_cut_but_never_the_forced_one)
{
    struct asking asking = {.api = &openai_chat_api, .prompt.forced_tool = "t.129"};
    for (int count = 0; count < 130; count++) {
        char *name = memory_format("t.%d", count);
        asking_add_tool(&asking, name, "{}");
        free(name);
    }
    asking_start(&asking);
    assert_true(asking_refuse(&asking, "Invalid 'tools': array too long."));
    asking_expect(&asking, "/tools/127/function/name", "'t_129'");
    asking_expect(&asking, "/tools/128", NULL);
    asking_expect(&asking, "/tool_choice/function/name", "'t_129'");
    assert_string_equal(asking_accept(&asking),
                        "tools_left_out -: The model's provider takes fewer tools than there are, "
                        "so 2 were left out: t.127, t.128.\n");
    asking_start(&asking);
    assert_true(asking_refuse(&asking, "Too many tools"));
    asking_expect(&asking, "/tools/63/function/name", "'t_129'");
    asking_free(&asking);
}

TEST(a_description_that_is_too_long_moves_to_the_system_prompt)
{
    struct asking asking = {.api = &openai_chat_api};
    char *description = memory_format("%1024sEnd", "");
    char *cut = memory_format("'%1024s'", "");
    asking_add_tool(&asking, "f", "{}");
    ((struct prompt_tool *)list_last(&asking.prompt.tools))->description = description;
    asking_start(&asking);
    assert_true(
        asking_refuse(&asking, "Invalid 'tools[0].function.description': string too long."));
    asking_expect(&asking, FIRST "/description", cut);
    assert_true(asking_has(&asking, description));
    asking_free(&asking);
    free(description);
    free(cut);
}

TEST(a_model_that_cannot_be_forced_is_asked_and_offered_nothing_else)
{
    struct asking asking = {.api = &openai_chat_api, .prompt.forced_tool = "g"};
    asking_add_tool(&asking, "f", "{}");
    asking_add_tool(&asking, "g", "{}");
    asking_start(&asking);
    assert_true(asking_refuse(&asking, "This model does not support this tool_choice"));
    asking_expect(&asking, "/tool_choice", NULL);
    asking_expect(&asking, FIRST "/name", "'g'");
    asking_expect(&asking, "/messages/0/content", "'Answer only by calling the tool g.'");
    asking_free(&asking);
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_top_is_an_object_with_properties),
        cmocka_unit_test(an_array_has_one_schema_for_its_items),
        cmocka_unit_test(a_refused_schema_is_made_plain),
        cmocka_unit_test(neither_references_nor_odd_keys_blow_a_schema_up),
        cmocka_unit_test(a_schema_that_is_refused_again_goes_as_text_for_these_tools_only),
        cmocka_unit_test(a_tool_goes_out_under_a_name_of_its_own_and_comes_back_as_itself),
        cmocka_unit_test(too_many_tools_are_cut_but_never_the_forced_one),
        cmocka_unit_test(a_description_that_is_too_long_moves_to_the_system_prompt),
        cmocka_unit_test(a_model_that_cannot_be_forced_is_asked_and_offered_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
