/* Events that meet a message which they were not meant for. */
#include "support/test.h"

#include "agui/apply.h"

static void apply(struct transcript *transcript, const char *quoted)
{
    struct error error;
    struct event event;
    cJSON *json = test_json(quoted);
    assert_true(event_read(&event, json));
    assert_true(apply_event(transcript, &event, &error));
    json_free(json);
}

TEST(a_result_keeps_the_metadata_only_of_another_result)
{
    struct transcript transcript = {0};
    apply(&transcript, "{'type':'ACTIVITY_SNAPSHOT','messageId':'m','activityType':'plan',"
                       "'content':{},'metadata':{'a':1}}");
    apply(&transcript, "{'type':'TOOL_CALL_RESULT','messageId':'m','toolCallId':'c','content':'',"
                       "'metadata':{'b':2}}");
    apply(&transcript, "{'type':'TOOL_CALL_RESULT','messageId':'m','toolCallId':'c','content':''}");
    cJSON *expected = test_json("{'metadata':{'b':2}}");
    assert_true(json_equal(transcript_find(&transcript, "m")->extra, expected));
    json_free(expected);
    transcript_free(&transcript);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_keeps_the_metadata_only_of_another_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
