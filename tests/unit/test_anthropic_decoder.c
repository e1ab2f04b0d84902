#include <string.h>

#include "effect/model/anthropic/anthropic.h"
#include "effect/model/blocks.h"
#include "support/decoding.h"
#include "support/test.h"

#define START(index, members)                                                                      \
    EVENT("{'type':'content_block_start','index':" #index ",'content_block':{" members "}}")
#define DELTA(index, type, members)                                                                \
    EVENT("{'type':'content_block_delta','index':" #index ",'delta':{'type':'" type                \
          "_delta'," members "}}")
#define TEXT(index, text)                                                                          \
    START(index, "'type':'text','text':''") DELTA(index, "text", "'text':'" text "'")
#define THINKING(index, text)                                                                      \
    START(index, "'type':'thinking','thinking':'','signature':''")                                 \
    DELTA(index, "thinking", "'thinking':'" text "'")
#define CALL(index, json)                                                                          \
    START(index, "'type':'tool_use','id':'c','name':'f','input':{}")                               \
    DELTA(index, "input_json", "'partial_json':'" json "'")
#define FINISH(reason) EVENT("{'type':'message_delta','delta':{'stop_reason':'" reason "'}}")
#define STOP EVENT("{'type':'message_stop'}")

static void expect(const char *quoted_body, const char *quoted_summary)
{
    decoding_expect(&anthropic_api, quoted_body, quoted_summary);
}

TEST(reads_the_recorded_streams_of_real_providers)
{
    assert_int_equal(decoding_expect_corpus(&anthropic_api), 5);
}

TEST(signed_and_redacted_thinking_is_kept_in_its_place)
{
    expect(THINKING(0, "Hm") DELTA(0, "signature", "'signature':'c2ln'") TEXT(1, "Hi")
               START(2, "'type':'redacted_thinking','data':'eA=='") CALL(3, "") FINISH("tool_use")
                   STOP,
           "(Hm) Hi f#c {} {'api':'anthropic','blocks':["
           "{'sealed':{'type':'thinking','thinking':'Hm','signature':'c2ln'}},{'textBytes':2},"
           "{'sealed':{'type':'redacted_thinking','data':'eA=='}},{'call':true}]}");
}

TEST(thinking_without_a_signature_is_only_shown)
{
    expect(THINKING(0, "a") THINKING(1, "b") TEXT(2, "Hi") FINISH("end_turn"), "(a\n\nb) Hi");
}

TEST(the_tools_that_the_provider_runs_are_not_calls)
{
    expect(START(0, "'type':'server_tool_use','id':'s','name':'web_search'")
               DELTA(0, "input_json", "'partial_json':'{}'") TEXT(1, "Hi") FINISH("end_turn"),
           "Hi");
}

TEST(an_error_or_an_early_end_is_a_failure)
{
    expect(CALL(0, "{") "event: error\n" EVENT("{'type':'error','error':{'type':'api_error'}}"),
           "f#c { !model_unavailable");
    expect(EVENT("{'type':'error','error':{'type':'rate_limit_error'}}"), "!model_rate_limited");
    expect(EVENT("{'type':'error','error':{'type':'invalid_request_error'}}"), "!model_error");
    expect(CALL(0, "{}"), "f#c {} !model_unavailable");
    expect(TEXT(0, "Hi") STOP, "Hi !model_unavailable");
    expect(TEXT(0, "Hi") EVENT("[DONE]"), "Hi !model_unavailable");
    expect(TEXT(0, "Hi") FINISH("refusal") STOP, "Hi !model_error");
    expect(START(0, "'type':'tool_use'") FINISH("tool_use"), "!model_error");
}

TEST(the_token_limit_may_cut_text_but_not_a_call)
{
    expect(TEXT(0, "Hel") FINISH("max_tokens") STOP, "Hel ~max_tokens");
    expect(CALL(0, "") FINISH("max_tokens") STOP, "f#c !model_error");
    expect(THINKING(0, "Hm") FINISH("model_context_window_exceeded"), "(Hm) !context_overflow");
    expect(TEXT(0, "Hel") FINISH("model_context_window_exceeded"), "Hel ~max_tokens");
}

TEST(an_answer_may_be_one_document)
{
    expect("{'type':'message','stop_reason':'tool_use','content':[{'type':'text','text':'Hi'},"
           "{'type':'tool_use','id':'c','name':'f','input':{'n':1}}]}",
           "Hi f#c {'n':1}");
}

TEST(input_includes_what_the_cache_read_and_wrote)
{
    static const char body[] =
        EVENT("{'type':'message_start','message':{'usage':{'input_tokens':1,"
              "'cache_creation_input_tokens':20,'cache_read_input_tokens':300,'output_tokens':1}}}")
            EVENT("{'type':'message_delta','usage':{'input_tokens':4,'output_tokens':9,"
                  "'cache_read_input_tokens':null,'output_tokens_details':{'thinking_tokens':5}}}");
    struct usage usage = decoding_result(&anthropic_api, body).usage;
    assert_memory_equal(&usage, (&(struct usage){324, 9, 300, 5, 20}), sizeof usage);
    usage = decoding_result(&anthropic_api, FINISH("end_turn")).usage;
    assert_memory_equal(&usage, &USAGE_UNKNOWN, sizeof usage);
}

static void expect_too_many(const char *event, int count, const char *message)
{
    struct buffer body = {0};
    while (count--)
        buffer_append_string(&body, event);
    assert_non_null(strstr(decoding_result(&anthropic_api, body.data).error.message, message));
    buffer_free(&body);
}

TEST(calls_and_blocks_are_bounded)
{
    expect_too_many(CALL(0, "{}"), MODEL_CALLS_MAX + 1, "too many tool calls");
    expect_too_many(TEXT(0, "a"), BLOCKS_MAX + 1, "too many parts");
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_recorded_streams_of_real_providers),
        cmocka_unit_test(signed_and_redacted_thinking_is_kept_in_its_place),
        cmocka_unit_test(thinking_without_a_signature_is_only_shown),
        cmocka_unit_test(the_tools_that_the_provider_runs_are_not_calls),
        cmocka_unit_test(an_error_or_an_early_end_is_a_failure),
        cmocka_unit_test(the_token_limit_may_cut_text_but_not_a_call),
        cmocka_unit_test(an_answer_may_be_one_document),
        cmocka_unit_test(input_includes_what_the_cache_read_and_wrote),
        cmocka_unit_test(calls_and_blocks_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
