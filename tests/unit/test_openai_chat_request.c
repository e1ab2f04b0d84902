#include <stdlib.h>

#include "model/openai/openai_chat.h"
#include "support/test.h"

static void expect_json(const cJSON *actual, const char *quoted)
{
    cJSON *expected = test_json(quoted);
    if (!json_equal(actual, expected))
        fail_msg("got %s", json_print(actual));
    json_free(expected);
}

static struct message *add(struct prompt *prompt, const char *quoted)
{
    struct error error;
    cJSON *json = test_json(quoted);
    json_set_string(json, "id", "m");
    struct message *message = message_parse(json, MESSAGE_SHOWN, &error);
    assert_non_null(message);
    list_append(&prompt->messages, message);
    json_free(json);
    return message;
}

static struct tool_call *add_call(struct prompt *prompt, const char *arguments)
{
    struct tool_call *call = message_add_call(add(prompt, "{'role':'assistant'}"), "c", "f");
    buffer_append_string(&call->arguments, arguments);
    return call;
}

/* Frees the prompt's messages. */
static void expect_messages(struct prompt *prompt, bool send_reasoning, const char *quoted)
{
    struct http_model_settings settings = {.name = "m", .send_reasoning = send_reasoning};
    cJSON *body = openai_chat_api.build_request(&settings, prompt);
    expect_json(json_get(body, "messages"), quoted);
    json_free(body);
    message_list_free(&prompt->messages);
}

static void expect_body(const struct prompt *prompt, const char *quoted_options, const char *quoted)
{
    cJSON *options = test_json(quoted_options);
    cJSON *body = openai_chat_api.build_request(
        &(struct http_model_settings){.name = "m", .options = options}, prompt);
    expect_json(body, quoted);
    json_free(body);
    json_free(options);
}

TEST(asks_for_a_stream_with_usage_and_offers_the_tools)
{
    cJSON *parameters = test_json("{'type':'object'}");
    struct prompt_tool tool = {"f", "Does it.", parameters};
    struct prompt prompt = {0};
    buffer_append_string(&prompt.system, "Be brief.");
    list_append(&prompt.tools, &tool);
    expect_body(&prompt, "{'tool_choice':'auto'}",
                "{'model':'m','stream':true,'stream_options':{'include_usage':true},"
                "'messages':[{'role':'system','content':'Be brief.'}],'tool_choice':'auto',"
                "'tools':[{'type':'function','function':"
                "{'name':'f','description':'Does it.','parameters':{'type':'object'}}}]}");
    buffer_free(&prompt.system);
    list_free(&prompt.tools);
    json_free(parameters);
}

TEST(options_add_replace_and_remove_members)
{
    struct prompt prompt = {0};
    expect_body(&prompt, "{'temperature':0.2,'model':'n','stream_options':null}",
                "{'model':'n','messages':[],'stream':true,'temperature':0.2}");
    expect_body(&prompt, "{'stream':false,'tool_choice':'auto','parallel_tool_calls':false}",
                "{'model':'m','messages':[],'stream':false}");
}

TEST(a_call_goes_back_with_its_bytes_and_its_signature)
{
    struct prompt prompt = {0};
    add(&prompt, "{'role':'reasoning','content':'Hm'}");
    add_call(&prompt, "{ }")->provider_data =
        test_json("{'extra_content':{'google':{'thought_signature':'c2ln'}},'foreign':1}");
    add(&prompt, "{'role':'tool','toolCallId':'c','content':[{'type':'text','text':'ok'}]}");
    expect_messages(&prompt, false,
                    "[{'role':'assistant','content':null,'tool_calls':[{'id':'c','type':'function',"
                    "'function':{'name':'f','arguments':'{ }'},"
                    "'extra_content':{'google':{'thought_signature':'c2ln'}}}]},"
                    "{'role':'tool','tool_call_id':'c','content':'ok'}]");
}

#define CALLS "'tool_calls':[{'id':'c','type':'function','function':{'name':'f','arguments':'{}'}}]"

TEST(send_reasoning_gives_every_tool_turn_the_key)
{
    struct prompt prompt = {0};
    add(&prompt, "{'role':'reasoning','content':'Hm'}");
    add_call(&prompt, "{}");
    add_call(&prompt, "{}");
    add(&prompt, "{'role':'reasoning','content':'So'}");
    add(&prompt, "{'role':'assistant','content':'Done.'}");
    expect_messages(&prompt, true,
                    "[{'role':'assistant','content':null,'reasoning_content':'Hm'," CALLS "},"
                    "{'role':'assistant','content':null,'reasoning_content':''," CALLS "},"
                    "{'role':'assistant','content':'Done.'}]");
}

TEST(what_a_provider_would_refuse_is_repaired)
{
    struct prompt prompt = {0};
    add(&prompt, "{'role':'user','content':'\\u0000 \\ud83d \\ud83d\\ude00 한'}");
    add_call(&prompt, "{\"cut");
    add(&prompt, "{'role':'tool','toolCallId':'c','content':'','error':'offline'}");
    expect_messages(&prompt, false,
                    "[{'role':'user','content':'\\u0000 \\ufffd \\ud83d\\ude00 한'},"
                    "{'role':'assistant','content':null," CALLS "},"
                    "{'role':'tool','tool_call_id':'c','content':'Error: offline'}]");
}

TEST(media_parts_are_translated)
{
    struct prompt prompt = {0};
    add(&prompt, "{'role':'user','content':[{'type':'text','text':'See'},"
                 "{'type':'image','source':{'type':'url','value':'https://a.test/"
                 "i','mimeType':'image/png'}},"
                 "{'type':'image','source':{'type':'data','value':'QQ==','mimeType':'image/png'}},"
                 "{'type':'audio','source':{'type':'data','value':'QQ==','mimeType':'audio/mpeg'}},"
                 "{'type':'document','source':{'type':'data','value':'QQ==','mimeType':'"
                 "application/pdf'}}]}");
    expect_messages(&prompt, false,
                    "[{'role':'user','content':[{'type':'text','text':'See'},"
                    "{'type':'image_url','image_url':{'url':'https://a.test/i'}},"
                    "{'type':'image_url','image_url':{'url':'data:image/png;base64,QQ=='}},"
                    "{'type':'input_audio','input_audio':{'data':'QQ==','format':'mp3'}},"
                    "{'type':'file','file':{'filename':'document.pdf',"
                    "'file_data':'data:application/pdf;base64,QQ=='}}]}]");
}

TEST(unusable_parts_are_skipped)
{
    struct prompt prompt = {0};
    add(&prompt, "{'role':'user','content':[{'type':'text','text':'a'},"
                 "{'type':'video','source':{'type':'url','value':'https://a.test/v'}},"
                 "{'type':'image','source':{'type':'file','value':'file-1'}},"
                 "{'type':'audio','source':{'type':'data','value':'QQ==','mimeType':'audio/ogg'}},"
                 "{'type':'text','text':'b'}]}");
    expect_messages(&prompt, false, "[{'role':'user','content':'a\\nb'}]");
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
        cmocka_unit_test(unusable_parts_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
