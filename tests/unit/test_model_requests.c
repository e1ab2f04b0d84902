/* How each API writes the same prompts. */
#include <string.h>

#include "base/memory.h"
#include "model/anthropic/anthropic.h"
#include "model/openai/openai_chat.h"
#include "model/openai/openai_responses.h"
#include "model/request.h"
#include "support/test.h"

#define CHAT (&openai_chat_api)
#define RESPONSES (&openai_responses_api)
#define ANTHROPIC (&anthropic_api)

#define UNCACHED "{'cache_control':null}"
#define MARK "'cache_control':{'type':'ephemeral'}"
#define USER "{'role':'user','content':'Hi'}"
#define CALLS(id)                                                                                  \
    "'toolCalls':[{'id':'" id "','type':'function','function':{'name':'f','arguments':'{}'}}]"
#define RESULT(id) "{'role':'tool','toolCallId':'" id "','content':'ok'}"
#define DATA(api, blocks) "'providerData':{'api':'" api "','blocks':[" blocks "]}"
#define THINKING "{'type':'thinking','thinking':'Hm','signature':'s'}"
#define REASONING "{'type':'reasoning','id':'r','encrypted_content':'e'}"
#define PLAIN                                                                                      \
    "{'type':'object','properties':{'a':{'type':'string','enum':['x']}},'required':['a'],'"        \
    "additionalProperties':false}"

static void add(struct prompt *prompt, const char *quoted)
{
    struct error error;
    cJSON *json = test_json(quoted);
    json_set_string(json, "id", "m");
    struct message *message = message_parse(json, MESSAGE_STORED, &error);
    assert_non_null(message);
    list_append(&prompt->messages, message);
    json_free(json);
}

static void add_tool(struct prompt *prompt, const char *quoted_parameters)
{
    struct prompt_tool *tool = memory_allocate(sizeof *tool);
    prompt->no_parameters = test_json(quoted_parameters);
    *tool = (struct prompt_tool){"f", "Does it.", prompt->no_parameters};
    list_append(&prompt->tools, tool);
}

static void release(struct prompt *prompt)
{
    message_list_free(&prompt->messages);
    prompt_free(prompt);
}

/* Without `quoted`, the body must lack the key. */
static void expect(const struct model_api *api, const struct prompt *prompt,
                   const char *quoted_options, const char *key, const char *quoted)
{
    cJSON *options = test_json(quoted_options);
    cJSON *body =
        api->build_request(&(struct http_model_settings){.name = "m", .options = options}, prompt);
    cJSON *expected = quoted ? test_json(quoted) : NULL;
    if (!json_equal(json_member(body, key), expected))
        fail_msg("%s has %s: %s", api->name, key, json_print(json_member(body, key)));
    json_free(expected);
    json_free(body);
    json_free(options);
}

TEST(sealed_reasoning_goes_back_in_its_place_and_only_to_its_api)
{
    struct prompt prompt = {0};
    add(&prompt, USER);
    add(&prompt, "{'role':'reasoning','content':'Hm'}");
    add(&prompt, "{'role':'assistant','content':'ab'," CALLS("c") "," DATA(
                     "anthropic", "{'textBytes':1},{'sealed':" THINKING
                                  "},{'textBytes':1},{'call':true},{'sealed':" THINKING "}") "}");
    add(&prompt, RESULT("c"));
    add(&prompt, "{'role':'assistant','content':'Done'," DATA(
                     "openai-responses",
                     "{'sealed':" REASONING "},{'textBytes':2,'phase':'final_answer'}") "}");
    add(&prompt, USER);
    expect(ANTHROPIC, &prompt, UNCACHED, "messages",
           "[{'role':'user','content':[{'type':'text','text':'Hi'}]},"
           "{'role':'assistant','content':[{'type':'text','text':'a'}," THINKING ","
           "{'type':'text','text':'b'},{'type':'tool_use','id':'c','name':'f','input':{}}]},"
           "{'role':'user','content':[{'type':'tool_result','tool_use_id':'c','content':'ok'}]},"
           "{'role':'assistant','content':[{'type':'text','text':'Done'}]},"
           "{'role':'user','content':[{'type':'text','text':'Hi'}]}]");
    expect(RESPONSES, &prompt, "{}", "input",
           "[{'type':'message','role':'user','content':'Hi'},"
           "{'type':'message','role':'assistant','content':'ab'},"
           "{'type':'function_call','call_id':'c','name':'f','arguments':'{}'},"
           "{'type':'function_call_output','call_id':'c','output':'ok'}," REASONING ","
           "{'type':'message','role':'assistant','content':'Done','phase':'final_answer'},"
           "{'type':'message','role':'user','content':'Hi'}]");
    release(&prompt);
}

TEST(anthropic_gets_alternating_roles_no_blank_text_and_ids_that_it_takes)
{
    struct prompt prompt = {0};
    add(&prompt, "{'role':'user','content':' '}");
    add(&prompt, "{'role':'assistant','content':'\\n'," CALLS("f.x:0") "}");
    add(&prompt, "{'role':'tool','toolCallId':'f.x:0','content':'','error':'offline'}");
    add(&prompt, USER);
    add(&prompt, USER);
    expect(ANTHROPIC, &prompt, UNCACHED, "messages",
           "[{'role':'user','content':[{'type':'text','text':'(no content)'}]},"
           "{'role':'assistant','content':[{'type':'tool_use','id':'call_f0c933ce64c58de5',"
           "'name':'f','input':{}}]},"
           "{'role':'user','content':[{'type':'tool_result','content':'Error: offline',"
           "'tool_use_id':'call_f0c933ce64c58de5','is_error':true},"
           "{'type':'text','text':'Hi'},{'type':'text','text':'Hi'}]}]");
    release(&prompt);
}

TEST(long_ids_are_shortened_and_stay_apart)
{
    cJSON *first =
        model_request_call_id("chatcmpl-tool-0123456789abcdef0123456789abcdef", 40, false);
    cJSON *second =
        model_request_call_id("chatcmpl-tool-0123456789abcdef0123456789abcdee", 40, false);
    assert_in_range(strlen(first->valuestring), 1, 40);
    assert_string_not_equal(first->valuestring, second->valuestring);
    json_free(first);
    json_free(second);
}

TEST(images_and_documents_are_translated)
{
    struct prompt prompt = {0};
    add(&prompt,
        "{'role':'user','content':["
        "{'type':'image','source':{'type':'data','value':'QQ==','mimeType':'image/png'}},"
        "{'type':'image','source':{'type':'file','value':'file-1'}},"
        "{'type':'audio','source':{'type':'data','value':'QQ==','mimeType':'audio/wav'}},"
        "{'type':'document','source':{'type':'url','value':'https://a.test/d'}},"
        "{'type':'document','source':{'type':'data','value':'QQ==','mimeType':'application/pdf'}},"
        "{'type':'document','source':{'type':'data','value':'YSzDqQ==','mimeType':'text/csv'}}]}");
    expect(ANTHROPIC, &prompt, UNCACHED, "messages",
           "[{'role':'user','content':["
           "{'type':'image','source':{'type':'base64','media_type':'image/png','data':'QQ=='}},"
           "{'type':'document','source':{'type':'url','url':'https://a.test/d'}},"
           "{'type':'document','source':{'type':'base64','media_type':'application/pdf',"
           "'data':'QQ=='}},{'type':'text','text':'a,é'}]}]");
    expect(RESPONSES, &prompt, "{}", "input",
           "[{'type':'message','role':'user','content':["
           "{'type':'input_image','image_url':'data:image/png;base64,QQ==','detail':'auto'},"
           "{'type':'input_file','file_url':'https://a.test/d'},"
           "{'type':'input_file','filename':'document.pdf',"
           "'file_data':'data:application/pdf;base64,QQ=='},{'type':'input_text',"
           "'text':'a,é'}]}]");
    release(&prompt);
}

TEST(cache_marks_end_the_stable_start_and_the_conversation)
{
    struct prompt prompt = {0};
    add(&prompt, USER);
    add_tool(&prompt, "{}");
    expect(ANTHROPIC, &prompt, "{}", "tools",
           "[{'name':'f','description':'Does it.','input_schema':{'type':'object'}," MARK "}]");
    buffer_append_string(&prompt.system, "Be brief. Today");
    prompt.stable_bytes = strlen("Be brief.");
    expect(ANTHROPIC, &prompt, "{}", "system",
           "[{'type':'text','text':'Be brief.'," MARK "},{'type':'text','text':' Today'}]");
    expect(
        ANTHROPIC, &prompt, "{'cache_control':{'ttl':'1h'}}", "messages",
        "[{'role':'user','content':[{'type':'text','text':'Hi','cache_control':{'ttl':'1h'}}]}]");
    expect(ANTHROPIC, &prompt, "{" MARK "}", "cache_control", NULL);
    release(&prompt);
}

TEST(the_prompt_decides_the_tool_choice_unless_the_options_remove_it)
{
    struct prompt prompt = {.forced_tool = "f"};
    add_tool(&prompt, "{'oneOf':[{}]}");
    expect(CHAT, &prompt, "{}", "tool_choice", "{'type':'function','function':{'name':'f'}}");
    expect(RESPONSES, &prompt, "{}", "tool_choice", "{'type':'function','name':'f'}");
    expect(ANTHROPIC, &prompt, "{}", "tool_choice", "{'type':'tool','name':'f'}");
    expect(ANTHROPIC, &prompt, "{'tool_choice':null}", "tool_choice", NULL);
    prompt.forbids_tools = true;
    expect(CHAT, &prompt, "{'tool_choice':'required'}", "tool_choice", "'none'");
    expect(RESPONSES, &prompt, "{}", "tool_choice", "'none'");
    expect(ANTHROPIC, &prompt, "{}", "tool_choice", "{'type':'none'}");
    expect(RESPONSES, &prompt, "{}", "tools",
           "[{'type':'function','name':'f','description':'Does it.','strict':false,"
           "'parameters':{'oneOf':[{}]}}]");
    expect(ANTHROPIC, &prompt, UNCACHED, "tools",
           "[{'name':'f','description':'Does it.\\n\\nThe input must also fit oneOf: [{}]',"
           "'input_schema':{'type':'object'}}]");
    release(&prompt);
}

TEST(a_thinking_budget_is_added_to_the_limit_and_left_out_where_it_would_be_refused)
{
    static const char options[] = "{'thinking':{'type':'enabled','budget_tokens':20000}}";
    static const char thinking[] = "{'type':'enabled','budget_tokens':20000}";
    struct prompt prompt = {.forced_tool = "f"};
    add_tool(&prompt, "{}");
    add(&prompt, USER);
    expect(ANTHROPIC, &prompt, options, "max_tokens", "36384");
    expect(ANTHROPIC, &prompt, options, "thinking", NULL);
    prompt.forced_tool = NULL;
    add(&prompt, "{'role':'assistant'," CALLS("c") "}");
    add(&prompt, RESULT("c"));
    expect(ANTHROPIC, &prompt, options, "thinking", NULL);
    add(&prompt, "{'role':'assistant','content':'Done'}");
    add(&prompt, USER);
    add(&prompt,
        "{'role':'assistant'," CALLS("d") "," DATA("anthropic", "{'sealed':" THINKING "}") "}");
    add(&prompt, RESULT("d"));
    expect(ANTHROPIC, &prompt, options, "thinking", thinking);
    release(&prompt);
}

TEST(a_plain_schema_goes_to_the_apis_own_structured_output)
{
    cJSON *schema = test_json(PLAIN);
    struct prompt prompt = {.output = schema};
    expect(CHAT, &prompt, "{}", "response_format",
           "{'type':'json_schema','json_schema':{'name':'answer','strict':true,'schema':" PLAIN
           "}}");
    expect(RESPONSES, &prompt, "{}", "text",
           "{'format':{'type':'json_schema','name':'answer','strict':true,'schema':" PLAIN "}}");
    expect(ANTHROPIC, &prompt, "{}", "output_config",
           "{'format':{'type':'json_schema','schema':" PLAIN "}}");
    expect(CHAT, &prompt, "{'response_format':null}", "response_format", NULL);
    add_tool(&prompt, "{}");
    expect(CHAT, &prompt, "{}", "response_format", NULL);
    json_remove(schema, "required");
    expect(RESPONSES, &prompt, "{}", "text", NULL);
    expect(ANTHROPIC, &prompt, "{}", "output_config", NULL);
    release(&prompt);
    json_free(schema);
}

TEST(a_schema_that_some_provider_refuses_is_not_plain)
{
    static const char *const members[] = {
        "true",
        "{}",
        "{'type':'array'}",
        "{'type':'object'}",
        "{'type':['string','null']}",
        "{'type':'integer','minimum':1}",
        "{'type':'string','items':{}}",
        "{'$ref':'#'}",
        "{'type':'string','enum':['a\\nb']}",
    };
    for (size_t index = 0; index < COUNT_OF(members); index++) {
        cJSON *schema = test_json(PLAIN);
        json_set((cJSON *)json_get(schema, "properties"), "a", test_json(members[index]));
        assert_false(model_request_schema_is_plain(schema));
        json_free(schema);
    }
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sealed_reasoning_goes_back_in_its_place_and_only_to_its_api),
        cmocka_unit_test(anthropic_gets_alternating_roles_no_blank_text_and_ids_that_it_takes),
        cmocka_unit_test(long_ids_are_shortened_and_stay_apart),
        cmocka_unit_test(images_and_documents_are_translated),
        cmocka_unit_test(cache_marks_end_the_stable_start_and_the_conversation),
        cmocka_unit_test(the_prompt_decides_the_tool_choice_unless_the_options_remove_it),
        cmocka_unit_test(
            a_thinking_budget_is_added_to_the_limit_and_left_out_where_it_would_be_refused),
        cmocka_unit_test(a_plain_schema_goes_to_the_apis_own_structured_output),
        cmocka_unit_test(a_schema_that_some_provider_refuses_is_not_plain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
