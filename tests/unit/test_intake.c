/* What the intake makes of single events. */
#include <stdlib.h>
#include <string.h>

#include "agui/intake/intake.h"
#include "base/memory.h"
#include "support/test.h"

#define FINISHED(members) "{'type':'RUN_FINISHED','threadId':'t','runId':'r'" members "}"
#define STARTED(members) "{'type':'RUN_STARTED','threadId':'t','runId':'r'" members "}"
#define SNAPSHOT(messages) "{'type':'MESSAGES_SNAPSHOT','messages':[" messages "]}"
#define USER(id, text) "{'id':'" id "','role':'user','content':'" text "'}"
#define RESULT(members) "{'type':'TOOL_CALL_RESULT','messageId':'m','toolCallId':'c'," members "}"
#define DELTA(operations) "{'type':'STATE_DELTA','delta':[" operations "]}"

static void keep_last(void *context, const cJSON *event)
{
    json_replace(context, event);
}

/* Returns what comes out for an event at the start of a run, or NULL. */
static cJSON *pass(const char *quoted, struct error *error)
{
    cJSON *last = NULL;
    struct intake *intake = intake_create("p", keep_last, &last);
    cJSON *started = test_json(STARTED(""));
    cJSON *event = test_json(quoted);
    if (!strstr(quoted, "RUN_STARTED"))
        assert_true(intake_feed(intake, started, error));
    json_replace(&last, NULL);
    *error = (struct error){0};
    bool accepted = intake_feed(intake, event, error);
    assert_string_equal(error->code, accepted ? "" : "upstream_malformed");
    json_free(started);
    json_free(event);
    intake_free(intake);
    return last;
}

static void check_cleaned(const char *input, const char *output)
{
    struct error error;
    cJSON *actual = pass(input, &error);
    cJSON *expected = output ? test_json(output) : NULL;
    if (error.code[0] || !json_equal(actual, expected))
        fail_msg("%s gave %s %s", input, json_print(actual), error.message);
    json_free(actual);
    json_free(expected);
}

static void check_refused(const char *input, const char *cause)
{
    struct error error;
    assert_null(pass(input, &error));
    if (!strstr(error.message, cause))
        fail_msg("%s: no \"%s\" in: %s", input, cause, error.message);
}

TEST(every_known_member_of_every_type_passes)
{
    static const char quoted[] =
        "[{'type':'RUN_STARTED','threadId':'t','runId':'r','protocolVersion':'1.0',"
        "'parentRunId':'q','timestamp':-5,'rawEvent':[null],'metadata':{'k':null}},"
        "{'type':'SUBAGENT_STARTED','subagentRunId':'s','name':'n','description':'d',"
        "'parentToolCallId':'c','parentMessageId':'m'},"
        "{'type':'SUBAGENT_STARTED','subagentRunId':'u','name':'n','parentSubagentRunId':'s'},"
        "{'type':'STEP_STARTED','stepName':''},{'type':'STEP_FINISHED','stepName':''},"
        "{'type':'TEXT_MESSAGE_START','messageId':'m','role':'user','name':'n'},"
        "{'type':'TEXT_MESSAGE_CONTENT','messageId':'m','delta':''},"
        "{'type':'TEXT_MESSAGE_END','messageId':'m'},"
        "{'type':'TOOL_CALL_START','toolCallId':'c','toolCallName':'f','parentMessageId':'m'},"
        "{'type':'TOOL_CALL_ARGS','toolCallId':'c','delta':'{'},"
        "{'type':'TOOL_CALL_END','toolCallId':'c'},"
        "{'type':'TOOL_CALL_RESULT','messageId':'o','toolCallId':'c','content':'','role':'tool'},"
        "{'type':'REASONING_START','messageId':'r'},"
        "{'type':'REASONING_MESSAGE_START','messageId':'r','role':'reasoning'},"
        "{'type':'REASONING_MESSAGE_CONTENT','messageId':'r','delta':'\\u0000\\ud800'},"
        "{'type':'REASONING_MESSAGE_END','messageId':'r'},"
        "{'type':'REASONING_ENCRYPTED_VALUE','subtype':'message','entityId':'r',"
        "'encryptedValue':'e'},{'type':'REASONING_END','messageId':'r'},"
        "{'type':'STATE_SNAPSHOT','snapshot':null,'subagentRunId':'s'},"
        "{'type':'STATE_DELTA','delta':[{'op':'add','path':'','value':null,'note':1}]},"
        "{'type':'MESSAGES_SNAPSHOT','messages':[]},"
        "{'type':'ACTIVITY_SNAPSHOT','messageId':'a','activityType':'k','content':{},"
        "'replace':false},{'type':'ACTIVITY_DELTA','messageId':'a','activityType':'k','patch':[]},"
        "{'type':'RAW','event':null,'source':'s'},{'type':'CUSTOM','name':'n','value':null},"
        "{'type':'SUBAGENT_ERROR','subagentRunId':'u','message':'m','code':'c'},"
        "{'type':'SUBAGENT_FINISHED','subagentRunId':'s','result':0,"
        "'outcome':{'type':'suspended','interruptIds':['i']}},"
        "{'type':'RUN_FINISHED','threadId':'t','runId':'r','result':false,'outcome':{"
        "'type':'interrupt','interrupts':[{'id':'i','reason':'r','message':'m','toolCallId':'c',"
        "'responseSchema':{},'expiresAt':'x','subagentRunId':'s','metadata':{}}]}},"
        "{'type':'RUN_ERROR','message':'m','code':'c','usage':[{'provider':'p','model':'m',"
        "'inputTokens':1,'outputTokens':2,'totalTokens':3,'reasoningTokens':0,"
        "'cachedInputTokens':0,'cacheWriteInputTokens':0}]}]";
    struct error error;
    cJSON *last = NULL;
    cJSON *events = test_json(quoted);
    struct intake *intake = intake_create("p", keep_last, &last);
    JSON_EACH (event, events) {
        cJSON *padded = json_copy(event);
        json_set_integer(padded, "unknown", 1);
        assert_true(intake_feed(intake, padded, &error));
        if (!json_equal(last, event))
            fail_msg("%s gave %s", json_print(event), json_print(last));
        json_free(padded);
    }
    intake_free(intake);
    json_free(events);
    json_free(last);
}

TEST(nulls_and_the_unknown_are_dropped_and_defaults_filled_in)
{
    static const char *const cases[][2] = {
        {"{'type':'FUTURE','timestamp':'bad'}", NULL},
        {"{'type':'TEXT_MESSAGE_START','messageId':'m','role':null,'name':null,'timestamp':null,"
         "'rawEvent':null,'metadata':null,'subagentRunId':null}",
         "{'type':'TEXT_MESSAGE_START','messageId':'m','role':'assistant'}"},
        {"{'type':'REASONING_MESSAGE_START','messageId':'m'}",
         "{'type':'REASONING_MESSAGE_START','messageId':'m','role':'reasoning'}"},
        {"{'type':'TOOL_CALL_START','toolCallId':'c','toolCallName':'f','parentMessageId':''}",
         "{'type':'TOOL_CALL_START','toolCallId':'c','toolCallName':'f'}"},
        {RESULT("'role':null,'content':[{'type':'text','text':'a','id':null},{'type':'smell'}]"),
         RESULT("'content':[{'type':'text','text':'a'}]")},
        {FINISHED(",'outcome':{'type':'paused'},'result':null,'subagentRunId':'s'"), FINISHED("")},
        {FINISHED(",'outcome':{'type':'success','pendingToolCallIds':null,'interrupts':1}"),
         FINISHED(",'outcome':{'type':'success'}")},
        {FINISHED(",'outcome':{'type':'cancelled','why':1},'usage':[{'model':null,'cost':1}]"),
         FINISHED(",'outcome':{'type':'cancelled'},'usage':[{}]")},
        {FINISHED(",'outcome':{'type':'interrupt','interrupts':[{'id':'i','reason':'','x':1,"
                  "'toolCallId':null}]}"),
         FINISHED(",'outcome':{'type':'interrupt','interrupts':[{'id':'i','reason':''}]}")},
        {DELTA("{'op':'merge'},{'op':'remove','path':'/a'}"), DELTA("{'op':'remove','path':'/a'}")},
        {SNAPSHOT("{'role':'oracle'},{'id':'a','role':'assistant','content':null,'x':1}"),
         SNAPSHOT("{'id':'a','role':'assistant'}")},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        check_cleaned(cases[index][0], cases[index][1]);
}

TEST(a_repeated_message_id_leaves_one_message)
{
#define REPEATS USER("a", "1") "," USER("b", "2") "," USER("a", "3") "," USER("a", "4")
    check_cleaned(SNAPSHOT(REPEATS), SNAPSHOT(USER("a", "4") "," USER("b", "2")));
    check_cleaned(SNAPSHOT(USER("a", "1") "," USER("a", "2")), SNAPSHOT(USER("a", "2")));
    check_cleaned(STARTED(",'input':{'runId':'r','state':{},'messages':[" REPEATS "]}"),
                  STARTED(",'input':{'messages':[" USER("a", "1") "," USER("b", "2") "]}"));
}

TEST(a_bad_value_is_fatal_and_named)
{
    static const char *const cases[][2] = {
        {"[]", "event 2 is not an object with a type"},
        {"{'type':1}", "not an object with a type"},
        {"{'type':'CUSTOM','name':'n'}", "event 2 is not valid: CUSTOM.value: is required"},
        {"{'type':'TEXT_MESSAGE_START','messageId':''}", ".messageId: must not be empty"},
        {"{'type':'TEXT_MESSAGE_START','messageId':'m','role':'tool'}", ".role: must be"},
        {"{'type':'TEXT_MESSAGE_CHUNK','messageId':'m','role':'tool'}", ".role: must be"},
        {"{'type':'REASONING_MESSAGE_START','messageId':'m','role':'user'}", ".role: must be"},
        {"{'type':'REASONING_ENCRYPTED_VALUE','subtype':'x','entityId':'e','encryptedValue':''}",
         ".subtype: must be"},
        {"{'type':'ACTIVITY_DELTA','messageId':'a','activityType':'k','patch':[1]}", ".patch[0]:"},
        {RESULT("'content':'','role':'user'"), ".role: must be tool"},
        {RESULT("'content':[{'type':'text'}]"), ".content[0].text: is required"},
        {FINISHED(",'timestamp':1.5"), ".timestamp: must be an integer"},
        {FINISHED(",'timestamp':9007199254740992"), ".timestamp: must be from"},
        {FINISHED(",'metadata':[]"), ".metadata: must be an object"},
        {FINISHED(",'outcome':'success'"), ".outcome: must be an object"},
        {FINISHED(",'outcome':{}"), ".outcome.type: is required"},
        {FINISHED(",'outcome':{'type':'interrupt','interrupts':[]}"), "must not be empty"},
        {FINISHED(",'outcome':{'type':'interrupt','interrupts':[{'id':'i'}]}"),
         ".outcome.interrupts[0].reason: is required"},
        {FINISHED(",'outcome':{'type':'success','pendingToolCallIds':['a',1]}"), "Ids[1]: must"},
        {FINISHED(",'usage':[{'inputTokens':-1}]"), ".usage[0].inputTokens: must be from 0"},
        {DELTA("{'path':''}"), ".delta[0].op: is required"},
        {DELTA("{'op':'move','path':'','from':'a'}"), ".delta[0].from: must be a JSON Pointer"},
        {SNAPSHOT("{'role':'oracle'},{'id':'a','role':'user'}"), ".messages[1].content: is"},
        {STARTED(",'input':{'messages':[{'id':'a'}]}"), ".input.messages[0].role: is required"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        check_refused(cases[index][0], cases[index][1]);
}

TEST(ids_and_lists_are_bounded)
{
    struct buffer event = {0};
    buffer_format(&event, "{'type':'TEXT_MESSAGE_START','messageId':'%1025s'}", "");
    check_refused(event.data, "at most 1024 bytes");

    buffer_truncate(&event, 0);
    buffer_append_string(&event, "{'type':'RUN_ERROR','message':'','usage':[");
    for (int count = 0; count < 4096; count++)
        buffer_append_string(&event, "{},");
    buffer_append_string(&event, "{}]}");
    check_refused(event.data, ".usage: must have at most 4096");
    buffer_free(&event);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_known_member_of_every_type_passes),
        cmocka_unit_test(nulls_and_the_unknown_are_dropped_and_defaults_filled_in),
        cmocka_unit_test(a_repeated_message_id_leaves_one_message),
        cmocka_unit_test(a_bad_value_is_fatal_and_named),
        cmocka_unit_test(ids_and_lists_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
