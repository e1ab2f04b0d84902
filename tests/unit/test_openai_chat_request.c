#include "effect/model/openai/openai_chat.h"
#include "support/asking.h"
#include "support/test.h"

#define USER "{'role':'user','content':'Hi'}"

static struct tool_call *add_call(struct asking *asking, const char *id, const char *arguments)
{
    struct tool_call *call = message_add_call(asking_add(asking, "{'role':'assistant'}"), id, "f");
    buffer_append_string(&call->arguments, arguments);
    return call;
}

/* Frees `asking`. */
static void expect_messages(struct asking *asking, bool send_reasoning, const char *quoted)
{
    asking->settings.send_reasoning = send_reasoning;
    asking_start(asking);
    asking_expect(asking, "/messages", quoted);
    asking_free(asking);
}

static void expect_body(struct asking *asking, const char *quoted_options, const char *quoted)
{
    cJSON *options = test_json(quoted_options);
    asking->settings.options = options;
    asking_start(asking);
    asking_expect(asking, "", quoted);
    json_free(options);
}

TEST(asks_for_a_stream_with_usage_and_offers_the_tools)
{
    struct asking asking = {.api = &openai_chat_api};
    buffer_append_string(&asking.prompt.system, "Be brief.");
    asking_add(&asking, USER);
    asking_add_tool(&asking, "f", "{'type':'object'}");
    expect_body(
        &asking, "{'tool_choice':'auto'}",
        "{'model':'m','stream':true,'stream_options':{'include_usage':true},"
        "'messages':[{'role':'system','content':'Be brief.'}," USER "],'tool_choice':'auto',"
        "'tools':[{'type':'function','function':"
        "{'name':'f','description':'Does it.','parameters':{'type':'object','properties':{}}}}]}");
    asking_free(&asking);
}

TEST(options_add_replace_and_remove_members)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add(&asking, USER);
    expect_body(&asking, "{'temperature':0.2,'model':'n','stream_options':null}",
                "{'model':'n','messages':[" USER "],'stream':true,'temperature':0.2}");
    expect_body(&asking, "{'stream':false,'tool_choice':'auto','parallel_tool_calls':false}",
                "{'model':'m','messages':[" USER "],'stream':false}");
    asking_free(&asking);
}

TEST(a_call_goes_back_with_its_bytes_and_its_signature)
{
    struct asking asking = {.api = &openai_chat_api};
    asking.settings.name = "gemini-3-pro";
    asking_add(&asking, "{'role':'reasoning','content':'Hm'}");
    add_call(&asking, "c", "{ }")->provider_data =
        test_json("{'extra_content':{'google':{'thought_signature':'c2ln'}},'foreign':1}");
    asking_add(&asking, "{'role':'tool','toolCallId':'c','content':[{'type':'text','text':'ok'}]}");
    expect_messages(&asking, false,
                    "[{'role':'assistant','content':null,'tool_calls':[{'id':'c','type':'function',"
                    "'function':{'name':'f','arguments':'{ }'},"
                    "'extra_content':{'google':{'thought_signature':'c2ln'}}}]},"
                    "{'role':'tool','tool_call_id':'c','content':'ok'}]");
}

#define CALLS(id)                                                                                  \
    "'tool_calls':[{'id':'" id "','type':'function','function':{'name':'f','arguments':'{}'}}]"

TEST(send_reasoning_gives_every_tool_turn_the_key)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add(&asking, "{'role':'reasoning','content':'Hm'}");
    add_call(&asking, "c", "{}");
    add_call(&asking, "d", "{}");
    asking_add(&asking, "{'role':'reasoning','content':'So'}");
    asking_add(&asking, "{'role':'assistant','content':'Done.'}");
    expect_messages(&asking, true,
                    "[{'role':'assistant','content':null,'reasoning_content':'Hm'," CALLS(
                        "c") "},"
                             "{'role':'assistant','content':null,'reasoning_content':''," CALLS(
                                 "d") "},"
                                      "{'role':'assistant','content':'Done.'}]");
}

TEST(what_a_provider_would_refuse_is_repaired)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add(&asking, "{'role':'user','content':'\\u0000 \\ud83d \\ud83d\\ude00 한'}");
    add_call(&asking, "c", "{\"cut");
    asking_add(&asking, "{'role':'tool','toolCallId':'c','content':'','error':'offline'}");
    expect_messages(&asking, false,
                    "[{'role':'user','content':'\\u0000 \\ufffd \\ud83d\\ude00 한'},"
                    "{'role':'assistant','content':null," CALLS(
                        "c") "},"
                             "{'role':'tool','tool_call_id':'c','content':'Error: offline'}]");
}

TEST(media_parts_are_translated)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add(&asking,
               "{'role':'user','content':[{'type':'text','text':'See'},"
               "{'type':'image','source':{'type':'url','value':'https://a.test/"
               "i','mimeType':'image/png'}},"
               "{'type':'image','source':{'type':'data','value':'QQ==','mimeType':'image/png'}},"
               "{'type':'audio','source':{'type':'data','value':'QQ==','mimeType':'audio/mpeg'}},"
               "{'type':'document','source':{'type':'data','value':'QQ==','mimeType':'"
               "application/pdf'}}]}");
    expect_messages(&asking, false,
                    "[{'role':'user','content':[{'type':'text','text':'See'},"
                    "{'type':'image_url','image_url':{'url':'https://a.test/i'}},"
                    "{'type':'image_url','image_url':{'url':'data:image/png;base64,QQ=='}},"
                    "{'type':'input_audio','input_audio':{'data':'QQ==','format':'mp3'}},"
                    "{'type':'file','file':{'filename':'document.pdf',"
                    "'file_data':'data:application/pdf;base64,QQ=='}}]}]");
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(asks_for_a_stream_with_usage_and_offers_the_tools),
        cmocka_unit_test(options_add_replace_and_remove_members),
        cmocka_unit_test(a_call_goes_back_with_its_bytes_and_its_signature),
        cmocka_unit_test(send_reasoning_gives_every_tool_turn_the_key),
        cmocka_unit_test(what_a_provider_would_refuse_is_repaired),
        cmocka_unit_test(media_parts_are_translated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
