/* What the intake makes of sequences of events. Each event below ends with a comma. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agui/intake/intake.h"
#include "agui/intake/verifier.h"
#include "base/memory.h"
#include "base/text.h"
#include "support/test.h"

#define EVENT(type, members) "{'type':'" type "'" members "},"
#define ID(id) ",'messageId':'" id "'"
#define CALL(id) ",'toolCallId':'" id "'"
#define NAMED ",'toolCallName':'f'"
#define BY(id) ",'subagentRunId':'" id "'"
#define DELTA(text) ",'delta':'" text "'"

#define STARTED EVENT("RUN_STARTED", ",'threadId':'t','runId':'r'")
#define FINISHED EVENT("RUN_FINISHED", ",'threadId':'t','runId':'r'")
#define FAILED EVENT("RUN_ERROR", ",'message':'m'")
#define CUSTOM(members) EVENT("CUSTOM", ",'name':'n','value':1" members)
#define START(members) EVENT("TEXT_MESSAGE_START", ",'role':'assistant'" members)
#define CONTENT(members) EVENT("TEXT_MESSAGE_CONTENT", members)
#define END(members) EVENT("TEXT_MESSAGE_END", members)
#define CHUNK(members) EVENT("TEXT_MESSAGE_CHUNK", members)
#define CALL_START(members) EVENT("TOOL_CALL_START", CALL("c") NAMED members)
#define CALL_END(members) EVENT("TOOL_CALL_END", CALL("c") members)
#define STEP(edge, members) EVENT("STEP_" edge, ",'stepName':'p'" members)
#define SUBAGENT(members) EVENT("SUBAGENT_STARTED", ",'name':'n'" members)
#define ACTIVITY(kind, members)                                                                    \
    EVENT("ACTIVITY_" kind, ID("a") ",'activityType':'k','content':{},'patch':[]" members)
#define ENCRYPTED(subtype, id, members)                                                            \
    EVENT("REASONING_ENCRYPTED_VALUE",                                                             \
          ",'encryptedValue':'e','subtype':'" subtype "','entityId':'" id "'" members)
#define IN_M ",'parentMessageId':'m'"
#define HISTORY                                                                                    \
    "'messages':[{'id':'m','role':'assistant','subagentRunId':'s','toolCalls':[{'id':'c',"         \
    "'type':'function','function':{'name':'f','arguments':''}}]}]"

struct outcome {
    cJSON *events;
    size_t accepted_count;
    bool complete;
    struct error error; /* zeroed unless an event was refused */
};

static void collect(void *context, const cJSON *event)
{
    json_append(context, json_copy(event));
}

static struct outcome feed(const cJSON *stream)
{
    struct outcome outcome = {.events = cJSON_CreateArray()};
    struct intake *intake = intake_create("p", collect, outcome.events);
    JSON_EACH (event, stream) {
        if (!intake_feed(intake, event, &outcome.error))
            break;
        outcome.accepted_count++;
    }
    outcome.complete = !outcome.error.code[0] && intake_is_complete(intake);
    intake_free(intake);
    return outcome;
}

static cJSON *parse_stream(const char *events)
{
    char *quoted = memory_format("[%.*s]", (int)strlen(events) - 1, events);
    cJSON *stream = test_json(quoted);
    free(quoted);
    return stream;
}

/* `output` is NULL where only acceptance matters. */
static void check_complete(const char *input, const char *output)
{
    cJSON *stream = parse_stream(input);
    cJSON *expected = output ? parse_stream(output) : NULL;
    struct outcome outcome = feed(stream);
    if (!outcome.complete || (expected && !json_equal(outcome.events, expected)))
        fail_msg("%s gave %s %s", input, json_print(outcome.events), outcome.error.message);
    json_free(outcome.events);
    json_free(expected);
    json_free(stream);
}

static void check_last_refused(const char *input, const char *cause)
{
    cJSON *stream = parse_stream(input);
    struct outcome outcome = feed(stream);
    if (!strstr(outcome.error.message, cause))
        fail_msg("%s: no \"%s\" in: %s", input, cause, outcome.error.message);
    assert_string_equal(outcome.error.code, "upstream_malformed");
    assert_int_equal(outcome.accepted_count + 1, cJSON_GetArraySize(stream));
    json_free(outcome.events);
    json_free(stream);
}

// clang-format off
TEST(legal_orders_are_accepted)
{
    static const char *const streams[] = {
        FAILED,
        STARTED FINISHED FAILED STARTED FINISHED EVENT("FUTURE", ""),
        STARTED START(ID("m") BY("s")) FAILED STARTED START(ID("m") BY("u")) END(ID("m")) FINISHED,
        STARTED START(ID("m")) START(ID("n")) END(ID("m")) START(ID("m")) FAILED,
        STARTED START(ID("m") BY("s")) CALL_START(IN_M) CALL_END(BY("s")) END(ID("m")) FINISHED,
        STARTED STEP("STARTED", "") STEP("STARTED", BY("")) STEP("STARTED", BY("s")) FAILED,
        STARTED ACTIVITY("SNAPSHOT", "") ACTIVITY("SNAPSHOT", BY("s")) ACTIVITY("DELTA", BY("s"))
            FINISHED,
    };
    for (size_t index = 0; index < COUNT_OF(streams); index++)
        check_complete(streams[index], NULL);
}

TEST(illegal_orders_are_refused)
{
    static const char *const cases[][2] = {
        {CUSTOM(""), "event 1 is not valid: CUSTOM: the first event must be"},
        {STARTED STARTED, "has not ended"},
        {STARTED FINISHED CUSTOM(""), "may follow RUN_FINISHED"},
        {FAILED FAILED STARTED STARTED, "event 4 is not valid"},
        {STARTED CONTENT(ID("m") DELTA("a")), "message \"m\" is not open"},
        {STARTED START(ID("m")) START(ID("m")), "message \"m\" is already open"},
        {STARTED START(ID("m")) END(ID("m")) END(ID("m")), "is not open"},
        {STARTED START(ID("c")) CALL_END(""), "tool call \"c\" is not open"},
        {STARTED EVENT("REASONING_START", ID("r")) EVENT("REASONING_MESSAGE_END", ID("r")),
         "reasoning message \"r\" is not open"},
        {STARTED START(ID("m")) FINISHED, "message \"m\" is still open"},
        {STARTED CALL_START("") FINISHED, "tool call \"c\" is still open"},
        {STARTED EVENT("REASONING_START", ID("r")) FINISHED, "span \"r\" is still open"},
        {STARTED STEP("STARTED", "") FINISHED, "step \"p\" is still open"},
        {STARTED SUBAGENT(BY("s")) FINISHED, "subagent \"s\" is still open"},
        {STARTED SUBAGENT(BY("s") ",'parentSubagentRunId':'s'"), "has not started"},
        {STARTED SUBAGENT(BY("s")) EVENT("SUBAGENT_FINISHED", BY("s")) SUBAGENT(BY("s")),
         "has started before"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        check_last_refused(cases[index][0], cases[index][1]);
}

TEST(an_owner_cannot_be_contradicted)
{
    static const char *const cases[][2] = {
        {STARTED START(ID("m")) END(ID("m") BY("s")), "\"m\" does not belong to a subagent"},
        {STARTED START(ID("m") BY("s")) END(ID("m")) START(ID("m") BY("u")), "to subagent \"s\""},
        {STARTED START(ID("m")) CALL_START(IN_M BY("s")), "\"m\" does not belong"},
        {STARTED CALL_START(BY("s")) CALL_END("") START(ID("m")) CALL_START(IN_M), "different"},
        {STARTED STEP("STARTED", "") STEP("FINISHED", BY("s")), "of subagent \"s\" is not open"},
        {STARTED ACTIVITY("SNAPSHOT", "") ACTIVITY("SNAPSHOT", BY("s") ",'replace':false")
             ACTIVITY("DELTA", BY("s")), "\"a\" does not belong"},
        {STARTED CALL_START("") ENCRYPTED("tool-call", "c", BY("s")), "\"c\" does not belong"},
        {STARTED EVENT("REASONING_START", ID("r")) ENCRYPTED("message", "r", BY("s")), "belong"},
        {STARTED EVENT("MESSAGES_SNAPSHOT", "," HISTORY) CALL_START(BY("u")), "to subagent \"s\""},
        {EVENT("RUN_STARTED", ",'threadId':'t','runId':'r','input':{" HISTORY "}")
             START(ID("m") BY("u")), "to subagent \"s\""},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        check_last_refused(cases[index][0], cases[index][1]);
}

TEST(chunks_expand_until_their_lane_moves_on)
{
    check_complete(
        STARTED CHUNK(ID("m") DELTA("a")) EVENT("RAW", ",'event':1") CHUNK(DELTA("b")) CHUNK("")
            CHUNK(",'metadata':{},'timestamp':1") CHUNK(ID("n")) CUSTOM("") FINISHED,
        STARTED START(ID("m")) CONTENT(ID("m") DELTA("a")) EVENT("RAW", ",'event':1")
            CONTENT(ID("m") DELTA("b")) CONTENT(ID("m") DELTA("") ",'metadata':{},'timestamp':1")
            END(ID("m")) START(ID("n")) END(ID("n")) CUSTOM("") FINISHED);
    check_complete(
        STARTED EVENT("REASONING_MESSAGE_CHUNK", ID("r") ",'rawEvent':1")
            EVENT("TOOL_CALL_CHUNK", CALL("c") NAMED IN_M)
            EVENT("TOOL_CALL_CHUNK", NAMED DELTA("{}")) FAILED,
        STARTED EVENT("REASONING_MESSAGE_START", ID("r") ",'role':'reasoning'")
            EVENT("REASONING_MESSAGE_CONTENT", ID("r") DELTA("") ",'rawEvent':1")
            EVENT("REASONING_MESSAGE_END", ID("r")) CALL_START(IN_M)
            EVENT("TOOL_CALL_ARGS", CALL("c") DELTA("{}")) CALL_END("") FAILED);
}

TEST(each_subagent_has_a_lane)
{
    check_complete(
        STARTED CHUNK(ID("n") BY("s")) CHUNK(DELTA("a")) CHUNK(ID("m")) CUSTOM(BY("u"))
            CHUNK(DELTA("b")) CHUNK(DELTA("c") BY("s")) CHUNK(ID("n") DELTA("d")) FINISHED,
        STARTED START(ID("n") BY("s")) CONTENT(ID("n") DELTA("a") BY("s")) START(ID("m"))
            CUSTOM(BY("u")) CONTENT(ID("m") DELTA("b")) CONTENT(ID("n") DELTA("c") BY("s"))
            CONTENT(ID("n") DELTA("d") BY("s")) END(ID("n") BY("s")) END(ID("m")) FINISHED);
}

TEST(chunks_that_make_no_sense_are_refused)
{
    static const char *const cases[][2] = {
        {STARTED CHUNK(DELTA("a")), "TEXT_MESSAGE_CHUNK.messageId: is required"},
        {STARTED EVENT("TOOL_CALL_CHUNK", CALL("c")), ".toolCallName: is required"},
        {STARTED CHUNK(ID("m")) CHUNK(",'role':'user'"), ".role: contradicts"},
        {STARTED CHUNK(ID("m")) CHUNK(",'name':'n'"), ".name: contradicts"},
        {STARTED CHUNK(ID("m")) CHUNK(ID("m") BY("s")), ".subagentRunId: contradicts"},
        {STARTED CHUNK(ID("m") BY("s")) CHUNK(ID("n") BY("u")) CHUNK(""), "any of 2 items"},
        {STARTED CHUNK(ID("m")) END(ID("m")), "is not open"},
        {STARTED START(ID("m")) CHUNK(ID("m")), "is already open"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        check_last_refused(cases[index][0], cases[index][1]);
}

TEST(thinking_becomes_reasoning)
{
    check_complete(
        STARTED EVENT("THINKING_START", ",'title':'t'")
            EVENT("THINKING_TEXT_MESSAGE_START", ",'role':'assistant'")
            EVENT("THINKING_TEXT_MESSAGE_CONTENT", DELTA("a"))
            EVENT("THINKING_TEXT_MESSAGE_END", "") EVENT("THINKING_END", "") FINISHED,
        STARTED EVENT("REASONING_START", ID("p-thinking-1"))
            EVENT("REASONING_MESSAGE_START", ID("p-thinking-2") ",'role':'reasoning'")
            EVENT("REASONING_MESSAGE_CONTENT", ID("p-thinking-2") DELTA("a"))
            EVENT("REASONING_MESSAGE_END", ID("p-thinking-2"))
            EVENT("REASONING_END", ID("p-thinking-1")) FINISHED);
    check_last_refused(STARTED EVENT("THINKING_END", ""), "THINKING_END: what it continues");
}
// clang-format on

TEST(open_items_are_bounded)
{
    struct buffer events = {0};
    buffer_append_string(&events, STARTED);
    for (int index = 0; index <= VERIFIER_OPEN_ITEMS_MAX; index++)
        buffer_format(&events, CHUNK(ID("%d") BY("%d")), index, index);
    check_last_refused(events.data, "more than 1024 items are open");
    buffer_free(&events);
}

static void check_corpus_stream(const char *name)
{
    struct buffer text = {0};
    struct error error;
    char path[128];
    snprintf(path, sizeof path, "agui-streams/%s.json", name);
    test_read_corpus(&text, path);
    cJSON *fixture = json_parse(text.data, text.length, &error);
    const cJSON *expect = json_get(fixture, "expect");
    struct outcome outcome = feed(json_get(fixture, "stream"));

    bool fails = text_equal(json_get_string(expect, "outcome"), "failed");
    if (fails != (outcome.error.code[0] != '\0'))
        fail_msg("%s: %s", name, fails ? "was accepted" : outcome.error.message);
    assert_int_equal(outcome.complete, !fails && !strstr(name, "truncated"));
    const cJSON *event = json_first(outcome.events);
    JSON_EACH (type, json_get(expect, "eventTypes")) {
        assert_true(json_equal(json_get(event, "type"), type));
        event = event ? event->next : NULL;
    }
    json_free(outcome.events);
    json_free(fixture);
    buffer_free(&text);
}

TEST(the_conformance_streams_get_their_verdicts)
{
    static const char *const names[] = {
        "activity-snapshot-then-delta",
        "chunk-conflicting-tool-name-fatal",
        "chunk-expansion-assembles",
        "content-without-start-fatal",
        "event-after-run-finished-fatal",
        "first-event-not-run-started-fatal",
        "late-run-error-after-finished-run-continues",
        "malformed-known-field-fatal",
        "messages-snapshot-reconciles-by-id",
        "nested-run-started-fatal",
        "raw-does-not-close-chunk-stream",
        "reasoning-span-and-message",
        "run-error-first-run-continues",
        "run-finished-interrupt-outcome-accepted",
        "run-finished-with-active-subagent-fatal",
        "state-delta-applies",
        "state-delta-unappliable-warns-and-keeps",
        "tool-call-triad-assembles",
        "truncated-run-reported-as-completed",
        "two-sequential-runs-accumulate",
        "unknown-event-dropped",
        "unknown-outcome-stripped",
    };
    for (size_t index = 0; index < COUNT_OF(names); index++)
        check_corpus_stream(names[index]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(legal_orders_are_accepted),
        cmocka_unit_test(illegal_orders_are_refused),
        cmocka_unit_test(an_owner_cannot_be_contradicted),
        cmocka_unit_test(chunks_expand_until_their_lane_moves_on),
        cmocka_unit_test(each_subagent_has_a_lane),
        cmocka_unit_test(chunks_that_make_no_sense_are_refused),
        cmocka_unit_test(thinking_becomes_reasoning),
        cmocka_unit_test(open_items_are_bounded),
        cmocka_unit_test(the_conformance_streams_get_their_verdicts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
