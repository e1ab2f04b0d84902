/* How each API writes the same prompts. */
#include <string.h>

#include "base/memory.h"
#include "effect/model/anthropic/anthropic.h"
#include "effect/model/openai/openai_chat.h"
#include "effect/model/openai/openai_responses.h"
#include "effect/model/request.h"
#include "support/asking.h"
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

/* Without `quoted`, the body must lack what `pointer` leads to. */
static void expect(const struct model_api *api, struct asking *asking, const char *quoted_options,
                   const char *pointer, const char *quoted)
{
    cJSON *options = test_json(quoted_options);
    asking->api = api;
    asking->settings.options = options;
    asking_start(asking);
    asking_expect(asking, pointer, quoted);
    json_free(options);
}

TEST(sealed_reasoning_goes_back_in_its_place_and_only_to_its_api)
{
    struct asking asking = {0};
    asking_add(&asking, USER);
    asking_add(&asking, "{'role':'reasoning','content':'Hm'}");
    asking_add(&asking,
               "{'role':'assistant','content':'ab'," CALLS("c") "," DATA(
                   "anthropic", "{'textBytes':1},{'sealed':" THINKING
                                "},{'textBytes':1},{'call':true},{'sealed':" THINKING "}") "}");
    asking_add(&asking, RESULT("c"));
    asking_add(&asking, "{'role':'assistant','content':'Done'," DATA(
                            "openai-responses",
                            "{'sealed':" REASONING "},{'textBytes':2,'phase':'final_answer'}") "}");
    asking_add(&asking, USER);
    expect(ANTHROPIC, &asking, UNCACHED, "/messages",
           "[{'role':'user','content':[{'type':'text','text':'Hi'}]},"
           "{'role':'assistant','content':[{'type':'text','text':'a'}," THINKING ","
           "{'type':'text','text':'b'},{'type':'tool_use','id':'c','name':'f','input':{}}]},"
           "{'role':'user','content':[{'type':'tool_result','tool_use_id':'c','content':'ok'}]},"
           "{'role':'assistant','content':[{'type':'text','text':'Done'}]},"
           "{'role':'user','content':[{'type':'text','text':'Hi'}]}]");
    expect(RESPONSES, &asking, "{}", "/input",
           "[{'type':'message','role':'user','content':'Hi'},"
           "{'type':'message','role':'assistant','content':'ab'},"
           "{'type':'function_call','call_id':'c','name':'f','arguments':'{}'},"
           "{'type':'function_call_output','call_id':'c','output':'ok'}," REASONING ","
           "{'type':'message','role':'assistant','content':'Done','phase':'final_answer'},"
           "{'type':'message','role':'user','content':'Hi'}]");
    asking_free(&asking);
}

TEST(anthropic_gets_alternating_roles_no_blank_text_and_ids_that_it_takes)
{
    struct asking asking = {0};
    asking_add(&asking, "{'role':'user','content':' '}");
    asking_add(&asking, "{'role':'assistant','content':'\\n'," CALLS("f.x:0") "}");
    asking_add(&asking, "{'role':'tool','toolCallId':'f.x:0','content':'','error':'offline'}");
    asking_add(&asking, USER);
    asking_add(&asking, USER);
    expect(ANTHROPIC, &asking, UNCACHED, "/messages",
           "[{'role':'user','content':[{'type':'text','text':'(no content)'}]},"
           "{'role':'assistant','content':[{'type':'tool_use','id':'call_CFOxy956q',"
           "'name':'f','input':{}}]},"
           "{'role':'user','content':[{'type':'tool_result','content':'Error: offline',"
           "'tool_use_id':'call_CFOxy956q','is_error':true},"
           "{'type':'text','text':'Hi\\n\\nHi'}]}]");
    asking_free(&asking);
}

TEST(images_and_documents_are_translated)
{
    struct asking asking = {0};
    asking_add(
        &asking,
        "{'role':'user','content':["
        "{'type':'image','source':{'type':'data','value':'QQ==','mimeType':'image/png'}},"
        "{'type':'document','source':{'type':'url','value':'https://a.test/d'}},"
        "{'type':'document','source':{'type':'data','value':'QQ==','mimeType':'application/pdf'}},"
        "{'type':'document','source':{'type':'data','value':'YSzDqQ==','mimeType':'text/csv'}}]}");
    expect(ANTHROPIC, &asking, UNCACHED, "/messages",
           "[{'role':'user','content':["
           "{'type':'image','source':{'type':'base64','media_type':'image/png','data':'QQ=='}},"
           "{'type':'document','source':{'type':'url','url':'https://a.test/d'}},"
           "{'type':'document','source':{'type':'base64','media_type':'application/pdf',"
           "'data':'QQ=='}},{'type':'text','text':'a,é'}]}]");
    expect(RESPONSES, &asking, "{}", "/input",
           "[{'type':'message','role':'user','content':["
           "{'type':'input_image','image_url':'data:image/png;base64,QQ==','detail':'auto'},"
           "{'type':'input_file','file_url':'https://a.test/d'},"
           "{'type':'input_file','filename':'document.pdf',"
           "'file_data':'data:application/pdf;base64,QQ=='},{'type':'input_text',"
           "'text':'a,é'}]}]");
    asking_free(&asking);
}

TEST(cache_marks_end_the_stable_start_and_the_conversation)
{
    struct asking asking = {0};
    asking_add(&asking, USER);
    asking_add_tool(&asking, "f", "{}");
    expect(ANTHROPIC, &asking, "{}", "/tools",
           "[{'name':'f','description':'Does "
           "it.','input_schema':{'type':'object','properties':{}}," MARK "}]");
    buffer_append_string(&asking.prompt.system, "Be brief. Today");
    asking.prompt.stable_bytes = strlen("Be brief.");
    expect(ANTHROPIC, &asking, "{}", "/system",
           "[{'type':'text','text':'Be brief.'," MARK "},{'type':'text','text':' Today'}]");
    expect(
        ANTHROPIC, &asking, "{'cache_control':{'ttl':'1h'}}", "/messages",
        "[{'role':'user','content':[{'type':'text','text':'Hi','cache_control':{'ttl':'1h'}}]}]");
    expect(ANTHROPIC, &asking, "{" MARK "}", "/cache_control", NULL);
    asking_free(&asking);
}

TEST(the_prompt_decides_the_tool_choice_unless_the_options_remove_it)
{
    struct asking asking = {.prompt.forced_tool = "f"};
    asking_add_tool(&asking, "f", "{'oneOf':[{}]}");
    expect(CHAT, &asking, "{}", "/tool_choice", "{'type':'function','function':{'name':'f'}}");
    expect(RESPONSES, &asking, "{}", "/tool_choice", "{'type':'function','name':'f'}");
    expect(ANTHROPIC, &asking, "{}", "/tool_choice", "{'type':'tool','name':'f'}");
    expect(ANTHROPIC, &asking, "{'tool_choice':null}", "/tool_choice", NULL);
    asking.prompt.forbids_tools = true;
    expect(CHAT, &asking, "{'tool_choice':'required'}", "/tool_choice", "'none'");
    expect(RESPONSES, &asking, "{}", "/tool_choice", "'none'");
    expect(ANTHROPIC, &asking, "{}", "/tool_choice", "{'type':'none'}");
    expect(RESPONSES, &asking, "{}", "/tools",
           "[{'type':'function','name':'f','strict':false,"
           "'description':'Does it.\\n\\nThe input must also fit oneOf: [{}]',"
           "'parameters':{'type':'object','properties':{}}}]");
    expect(ANTHROPIC, &asking, UNCACHED, "/tools",
           "[{'name':'f','description':'Does it.\\n\\nThe input must also fit oneOf: [{}]',"
           "'input_schema':{'type':'object','properties':{}}}]");
    asking_free(&asking);
}

TEST(a_thinking_budget_is_added_to_the_limit_and_left_out_where_it_would_be_refused)
{
    static const char options[] = "{'thinking':{'type':'enabled','budget_tokens':20000}}";
    static const char thinking[] = "{'type':'enabled','budget_tokens':20000}";
    struct asking asking = {.prompt.forced_tool = "f"};
    asking_add_tool(&asking, "f", "{}");
    asking_add(&asking, USER);
    expect(ANTHROPIC, &asking, options, "/max_tokens", "36384");
    expect(ANTHROPIC, &asking, options, "/thinking", NULL);
    asking.prompt.forced_tool = NULL;
    asking_add(&asking, "{'role':'assistant'," CALLS("c") "}");
    asking_add(&asking, RESULT("c"));
    expect(ANTHROPIC, &asking, options, "/thinking", NULL);
    asking_add(&asking, "{'role':'assistant','content':'Done'}");
    asking_add(&asking, USER);
    asking_add(&asking, "{'role':'assistant'," CALLS("d") "," DATA("anthropic",
                                                                   "{'sealed':" THINKING "}") "}");
    asking_add(&asking, RESULT("d"));
    expect(ANTHROPIC, &asking, options, "/thinking", thinking);
    asking_free(&asking);
}

TEST(a_plain_schema_goes_to_the_apis_own_structured_output)
{
    cJSON *schema = test_json(PLAIN);
    struct asking asking = {.prompt.output = schema};
    expect(CHAT, &asking, "{}", "/response_format",
           "{'type':'json_schema','json_schema':{'name':'answer','strict':true,'schema':" PLAIN
           "}}");
    expect(RESPONSES, &asking, "{}", "/text",
           "{'format':{'type':'json_schema','name':'answer','strict':true,'schema':" PLAIN "}}");
    expect(ANTHROPIC, &asking, "{}", "/output_config",
           "{'format':{'type':'json_schema','schema':" PLAIN "}}");
    expect(CHAT, &asking, "{'response_format':null}", "/response_format", NULL);
    asking_add_tool(&asking, "f", "{}");
    expect(CHAT, &asking, "{}", "/response_format", NULL);
    json_remove(schema, "required");
    expect(RESPONSES, &asking, "{}", "/text", NULL);
    expect(ANTHROPIC, &asking, "{}", "/output_config", NULL);
    asking_free(&asking);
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
