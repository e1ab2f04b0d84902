/* How a history is made to suit each provider. */
#include <string.h>

#include "effect/model/openai/openai_chat.h"
#include "effect/model/openai/openai_responses.h"
#include "support/asking.h"
#include "support/test.h"

#define USER(text) "{'role':'user','content':'" text "'}"
#define ANSWER(text) "{'role':'assistant','content':'" text "'}"
#define ALTERNATE "Conversation roles must alternate user/assistant/user/assistant/..."
#define STAND_IN "skip_thought_signature_validator"

static struct tool_call *add_round(struct asking *asking, const char *id, const char *name)
{
    struct tool_call *call = message_add_call(asking_add(asking, "{'role':'assistant'}"), id, name);
    buffer_append_string(&call->arguments, "{}");
    asking_add(asking, "{'role':'tool','toolCallId':'c','content':'ok'}");
    return call;
}

TEST(the_users_messages_in_a_row_are_one_and_nothing_is_blank)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add(&asking, USER("a"));
    asking_add(&asking, ANSWER("\\u00a0\\n"));
    asking_add(&asking, USER(""));
    asking_add(&asking, USER("b"));
    asking_add(&asking, ANSWER("c"));
    asking_add(&asking, "{'role':'user','content':[]}");
    asking_start(&asking);
    asking_expect(&asking, "/messages",
                  "[" USER("a\\n\\nb") "," ANSWER("c") "," USER("(no content)") "]");
    assert_false(asking_refuse(&asking, "No credit."));
    asking_free(&asking);
}

TEST(a_strict_template_gets_alternating_roles_and_at_last_only_text)
{
    struct asking asking = {.api = &openai_chat_api};
    buffer_append_string(&asking.prompt.system, "Help.");
    asking_add(&asking, ANSWER("a"));
    add_round(&asking, "c", "f");
    asking_add(&asking, USER("b"));
    asking_add(&asking, ANSWER("d"));
    asking_start(&asking);
    assert_true(asking_refuse(&asking, ALTERNATE));
    asking_expect(&asking, "/messages/1", USER("(no content)"));
    asking_expect(&asking, "/messages/2/content", "'a'");
    asking_expect(&asking, "/messages/3/role", "'tool'");
    asking_expect(&asking, "/messages/4", ANSWER("(no content)"));
    asking_expect(&asking, "/messages/7", USER("(no content)"));
    assert_true(asking_refuse(&asking, ALTERNATE));
    assert_true(asking_refuse(&asking, "System role not supported"));
    asking_expect(
        &asking, "/messages",
        "[" USER("Help.") "," ANSWER("a\\n\\n[I called the tool f with {}]") "," USER(
            "[The tool answered:]\\nok\\n\\nb") "," ANSWER("d") "," USER("(no content)") "]");
    assert_false(asking_refuse(&asking, ALTERNATE));
    asking_free(&asking);
}

static void expect_ids(const struct asking *asking, size_t length_min, size_t length_max)
{
    struct error error;
    struct table ids = {0};
    cJSON *body = json_parse_text(asking->request.data, &error);
    JSON_EACH (message, json_get(body, "messages")) {
        const char *id = json_get_string(json_first(json_get(message, "tool_calls")), "id");
        if (!id || strcmp(id, "c") == 0)
            continue;
        assert_in_range(strlen(id), length_min, length_max);
        assert_true(table_add(&ids, id));
        assert_string_equal(json_get_string(message->next, "tool_call_id"), id);
    }
    assert_in_range(ids.count, 3, 4);
    table_free(&ids);
    json_free(body);
}

TEST(ids_are_unique_and_as_short_as_the_model_has_wanted_them)
{
    struct asking asking = {.api = &openai_chat_api};
    add_round(&asking, "c", "functions.look");
    add_round(&asking, "c", "f");
    add_round(&asking, "chatcmpl-tool-0123456789abcdef0123456789abcdef", "f");
    add_round(&asking, "chatcmpl-tool-0123456789abcdef0123456789abcdee", "f");
    asking_start(&asking);
    asking_expect(&asking, "/messages/0/tool_calls/0/function/name", "'functions_look'");
    expect_ids(&asking, 1, 40);
    assert_true(asking_refuse(&asking,
                              "Tool call id was c but must be a-z, A-Z, 0-9, with a length of 9."));
    asking_accept(&asking);
    asking_start(&asking);
    assert_false(asking_has(&asking, "\"c\""));
    expect_ids(&asking, 9, 9);
    asking_free(&asking);
}

static void keep_data(void *call, const struct model_output *output)
{
    json_replace(&((struct tool_call *)call)->provider_data, output->data);
}

TEST(a_signature_goes_only_to_its_model_and_gemini_gets_a_stand_in_for_others)
{
    struct asking asking = {.api = &openai_chat_api};
    cJSON *data = test_json("{'extra_content':{'google':{'thought_signature':'c2ln'}}}");
    asking_add(&asking, USER("a"));
    struct tool_call *call = add_round(&asking, "c", "f");
    asking_start(&asking);
    negotiation_relay(asking.negotiation, &(struct model_output){MODEL_CALL_DATA, .data = data},
                      keep_data, call);
    asking_start(&asking);
    assert_true(asking_has(&asking, "c2ln"));

    asking.settings.name = "other";
    asking_start(&asking);
    assert_false(asking_has(&asking, "extra_content"));
    assert_true(asking_refuse(&asking, "Function call is missing a thought_signature"));
    assert_true(asking_has(&asking, STAND_IN));

    asking.settings.name = "gemini-3-pro";
    json_replace(&call->provider_data, data);
    asking_start(&asking);
    assert_true(asking_has(&asking, "c2ln"));
    assert_true(asking_refuse(&asking, "Corrupted thought signature."));
    assert_true(asking_has(&asking, STAND_IN));
    assert_true(asking_refuse(&asking, "extra_content: Extra inputs are not permitted"));
    assert_false(asking_has(&asking, "extra_content"));
    asking_free(&asking);
    json_free(data);
}

TEST(a_refused_member_goes_unless_the_operator_set_it)
{
    struct asking asking = {.api = &openai_responses_api};
    asking_start(&asking);
    assert_true(asking_refuse(&asking, "Encrypted content is not supported with this model."));
    asking_expect(&asking, "/include", NULL);

    cJSON *options = test_json("{'stream_options':{}}");
    asking.api = &openai_chat_api;
    asking.settings.options = options;
    asking_start(&asking);
    assert_false(asking_refuse(&asking, "stream_options: Extra inputs are not permitted"));
    asking.settings.options = NULL;
    asking_start(&asking);
    assert_true(asking_refuse(&asking, "stream_options: Extra inputs are not permitted"));
    asking_expect(&asking, "/stream_options", NULL);
    asking_free(&asking);
    json_free(options);
}

TEST(a_clients_url_teaches_nothing_about_the_model)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add(&asking, "{'role':'user','content':[{'type':'image','source':{'type':'url','value':'"
                        "https://a.test/stream_options'}}]}");
    asking_start(&asking);
    assert_true(asking_refuse(&asking, "Error while downloading https://a.test/stream_options."));
    asking_accept(&asking);
    asking_start(&asking);
    assert_true(asking_has(&asking, "include_usage"));
    asking_free(&asking);
}

TEST(a_message_that_a_filter_refused_does_not_take_the_next_with_it)
{
    struct asking asking = {.api = &openai_chat_api};
    asking_add(&asking, "{'id':'u','role':'user','content':'Rude'}");
    asking_start(&asking);
    assert_false(asking_refuse(&asking, "content_filter"));
    asking_add(&asking, USER("Sorry"));
    asking_start(&asking);
    assert_true(asking_refuse(&asking, "content_filter"));
    asking_expect(&asking, "/messages", "[" USER("[A message was left out.]\\n\\nSorry") "]");
    assert_non_null(strstr(asking_accept(&asking), "message_left_out u: "));
    asking_free(&asking);
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_users_messages_in_a_row_are_one_and_nothing_is_blank),
        cmocka_unit_test(a_strict_template_gets_alternating_roles_and_at_last_only_text),
        cmocka_unit_test(ids_are_unique_and_as_short_as_the_model_has_wanted_them),
        cmocka_unit_test(a_signature_goes_only_to_its_model_and_gemini_gets_a_stand_in_for_others),
        cmocka_unit_test(a_refused_member_goes_unless_the_operator_set_it),
        cmocka_unit_test(a_clients_url_teaches_nothing_about_the_model),
        cmocka_unit_test(a_message_that_a_filter_refused_does_not_take_the_next_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
