#include "support/test.h"

#include <stdlib.h>

#include "agui/fields.h"
#include "agui/message.h"
#include "base/memory.h"

#define CALL_START "{'id':'a','role':'assistant','toolCalls':[{'id':'c','type':'function',"
#define FUNCTION "'function':{'name':'f','arguments':'{ oops'}"

static struct message *parse(const char *quoted, enum message_form form)
{
    struct error error = {0};
    cJSON *json = test_json(quoted);
    struct message *message = message_parse(json, form, &error);
    json_free(json);
    assert_string_equal(error.message, "");
    return message;
}

static void expect_form(const struct message *message, enum message_form form, const char *quoted)
{
    cJSON *actual = message_to_json(message, form), *expected = test_json(quoted);
    if (!json_equal(actual, expected))
        fail_msg("%s is not %s", json_print(actual), quoted);
    json_free(actual);
    json_free(expected);
}

static void expect_shown(const char *input, const char *output)
{
    struct message *message = parse(input, MESSAGE_SHOWN);
    expect_form(message, MESSAGE_SHOWN, output);
    message_free(message);
}

static void expect_refusal(const char *quoted, const char *reason)
{
    struct error error;
    cJSON *json = test_json(quoted);
    assert_null(message_parse(json, MESSAGE_SHOWN, &error));
    assert_string_equal(error.code, "invalid_request");
    assert_string_equal(error.message, reason);
    json_free(json);
}

static bool same_content(const char *left_quoted, const char *right_quoted)
{
    struct message *left = parse(left_quoted, MESSAGE_SHOWN);
    struct message *right = parse(right_quoted, MESSAGE_SHOWN);
    bool same = message_same_content(left, right);
    message_free(left);
    message_free(right);
    return same;
}

TEST(every_role_comes_back_as_it_was_sent)
{
    static const char *const messages[] = {
        "{'id':'s','role':'system','content':'','name':'rules'}",
        "{'id':'d','role':'developer','content':'x','metadata':{'k':[1]}}",
        "{'id':'\\u0000 /','role':'user','content':'a\\u0000\\ud83d😀'}",
        "{'id':'u','role':'user','content':[{'type':'image','source':{'type':'url','value':'v'}}]}",
        "{'id':'a','role':'assistant','subagentRunId':'r'}",
        (CALL_START FUNCTION ",'encryptedValue':'e'}]}"),
        "{'id':'t','role':'tool','content':'no','toolCallId':'c','error':'failed'}",
        "{'id':'r','role':'reasoning','content':'hm','encryptedValue':'e'}",
        "{'id':'v','role':'activity','activityType':'plan','content':{'steps':[]}}",
    };
    for (size_t index = 0; index < COUNT_OF(messages); index++)
        expect_shown(messages[index], messages[index]);
}

TEST(unknown_and_null_members_are_dropped)
{
    expect_shown("{'id':'a','role':'assistant','content':null,'toolCalls':null,'name':null,'x':1}",
                 "{'id':'a','role':'assistant'}");
    expect_shown("{'id':'u','role':'user','content':'x','toolCallId':'c','toolCalls':[1]}",
                 "{'id':'u','role':'user','content':'x'}");
}

TEST(a_refusal_starts_with_the_path_of_the_fault)
{
    expect_refusal("[]", ": must be an object");
    expect_refusal("{'role':'user'}", ".id: is required");
    expect_refusal("{'id':'','role':'user'}", ".id: must not be empty");
    expect_refusal(
        "{'id':'m','role':'User'}",
        ".role: must be user, assistant, tool, system, developer, reasoning or activity");
    expect_refusal("{'id':'m','role':'user','content':1}",
                   ".content: must be a string or an array of parts");
    expect_refusal("{'id':'m','role':'user','content':[{'type':'text'}]}",
                   ".content[0].text: is required");
    expect_refusal("{'id':'m','role':'user','content':[{'type':'audio','source':"
                   "{'type':'data','value':''}}]}",
                   ".content[0].source.mimeType: is required");
    expect_refusal("{'id':'m','role':'tool','content':''}", ".toolCallId: is required");
    expect_refusal(CALL_START FUNCTION "},{'id':'d','function':{'name':'f','arguments':{}}}]}",
                   ".toolCalls[1].function.arguments: must be a string");
}

TEST(an_id_has_a_greatest_length)
{
    const char *format = "{'id':'%*s','role':'assistant'}";
    char *longest = memory_format(format, FIELD_ID_BYTES_MAX, "");
    char *too_long = memory_format(format, FIELD_ID_BYTES_MAX + 1, "");
    expect_shown(longest, longest);
    expect_refusal(too_long,
                   ".id: must be at most 1024 bytes long (the ceiling of limits.idLength)");
    free(longest);
    free(too_long);
}

TEST(provider_data_is_stored_but_never_shown_to_or_taken_from_clients)
{
    const char *with = CALL_START FUNCTION ",'providerData':{'signature':'s'}}]}";
    const char *without = CALL_START FUNCTION "}]}";
    struct message *stored = parse(with, MESSAGE_STORED), *sent = parse(with, MESSAGE_SHOWN);
    expect_form(stored, MESSAGE_STORED, with);
    expect_form(stored, MESSAGE_SHOWN, without);
    expect_form(stored, MESSAGE_BLANKED, without);
    expect_form(sent, MESSAGE_STORED, without);
    message_free(stored);
    message_free(sent);
}

TEST(blanking_empties_only_what_is_open)
{
    struct message *message = message_create("a", ROLE_ASSISTANT, "so far");
    struct tool_call *call = message_add_call(message, "c", "f");
    buffer_append_string(&call->arguments, "{ oops");
    message->open = true;
    expect_form(message, MESSAGE_SHOWN, CALL_START FUNCTION "}],'content':'so far'}");
    expect_form(message, MESSAGE_BLANKED, CALL_START FUNCTION "}],'content':''}");
    message->open = false;
    call->open = true;
    expect_form(message, MESSAGE_BLANKED,
                CALL_START "'function':{'name':'f','arguments':''}}],'content':'so far'}");
    message_free(message);
}

TEST(only_content_counts_as_content)
{
    const char *text = "{'id':'a','role':'user','content':'x'}";
    const char *part = "{'id':'a','role':'user','content':[{'type':'text','text':'x'}]}";
    assert_true(same_content(text, "{'id':'b','role':'user','content':'x','name':'n'}"));
    assert_false(same_content(text, "{'id':'a','role':'user','content':'y'}"));
    assert_true(same_content(part, part));
    assert_false(same_content(part, "{'id':'a','role':'user','content':[]}"));
}

TEST(text_parts_are_joined_by_line_breaks)
{
    struct message *message = parse("{'id':'u','role':'user','content':[{'type':'text','text':'a'},"
                                    "{'type':'other','text':'b'},{'type':'text','text':'c'}]}",
                                    MESSAGE_SHOWN);
    struct buffer text = {0};
    message_append_text(message, &text);
    assert_string_equal(text.data, "a\nc");
    buffer_free(&text);
    message_free(message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_role_comes_back_as_it_was_sent),
        cmocka_unit_test(unknown_and_null_members_are_dropped),
        cmocka_unit_test(a_refusal_starts_with_the_path_of_the_fault),
        cmocka_unit_test(an_id_has_a_greatest_length),
        cmocka_unit_test(provider_data_is_stored_but_never_shown_to_or_taken_from_clients),
        cmocka_unit_test(blanking_empties_only_what_is_open),
        cmocka_unit_test(only_content_counts_as_content),
        cmocka_unit_test(text_parts_are_joined_by_line_breaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
