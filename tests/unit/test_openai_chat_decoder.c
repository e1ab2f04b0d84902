#include <string.h>

#include "base/limits.h"
#include "effect/model/openai/openai_chat.h"
#include "support/decoding.h"
#include "support/test.h"

/* Bodies are written with ' for ", and arguments hold no strings, to spare the escapes. */
#define DELTA(members) EVENT("{'choices':[{'index':0,'delta':{" members "}}]}")
#define CALL(members) DELTA("'tool_calls':[{" members "}]")
#define FUNCTION(name, arguments) "'function':{'name':'" name "','arguments':'" arguments "'}"
#define FINISH(reason) EVENT("{'choices':[{'delta':{},'finish_reason':'" reason "'}]}")
#define DONE EVENT("[DONE]")
#define SIGNATURE "'extra_content':{'google':{'thought_signature':'c2ln'}}"

static void expect(const char *quoted_body, const char *quoted_summary)
{
    decoding_expect(&openai_chat_api, quoted_body, quoted_summary);
}

static struct model_result result_of(const char *quoted_body)
{
    return decoding_result(&openai_chat_api, quoted_body);
}

TEST(reads_the_recorded_streams_of_real_providers)
{
    assert_int_equal(decoding_expect_corpus(&openai_chat_api), 8);
}

TEST(reasoning_comes_under_several_names)
{
    expect(DELTA("'reasoning_content':'a'") DELTA("'reasoning':'b'")
               DELTA("'reasoning':'c','reasoning_content':'c'")
                   DELTA("'content':[{'thinking':[{'text':'d'}]},{'text':'Hi'}]") FINISH("stop"),
           "(abcd) Hi");
}

TEST(text_survives_nul_split_pairs_and_stray_bytes)
{
    expect(DELTA("'content':'\\u0000\\ud83d'") DELTA("'content':'\\ude00\xFF'") FINISH("stop"),
           "\xC0\x80\xED\xA0\xBD\xED\xB8\x80\uFFFD");
    expect(DELTA("'refusal':'No.'") FINISH("stop"), "No.");
}

TEST(chunks_that_say_nothing_are_skipped)
{
    expect(EVENT("{'choices':[]}") ": wait\n\n" EVENT("") "event: ping\ndata: ping\n\n" DELTA(
               "'content':''") DELTA("'content':'Hi'")
               EVENT("{'error':null,'choices':[{'content_filter_results':{},'finish_reason':''}]}")
                   EVENT("{'choices':[{'index':1,'delta':{'content':'other'}}]}") FINISH("stop")
                       DONE,
           "Hi");
}

TEST(interleaved_calls_are_told_apart_by_index_or_id)
{
    expect(CALL("'index':1,'id':'a'," FUNCTION("f", "["))
               CALL("'index':2,'id':'a'," FUNCTION("f", "[")) CALL("'index':1," FUNCTION("", "1]"))
                   CALL("'index':2,'id':''," FUNCTION("", "2]")) FINISH("tool_calls"),
           "f#a [1] f#a [2]");
    expect(CALL("'index':0,'id':'a'," FUNCTION("f", "["))
               CALL("'index':0,'id':'b'," FUNCTION("f", "[")) CALL("'id':'a'," FUNCTION("", "1]"))
                   CALL("'index':0,'id':'b'," FUNCTION("", "2]")) FINISH("tool_calls"),
           "f#a [1] f#b [2]");
}

TEST(calls_that_share_an_index_and_have_no_id_stay_apart)
{
    expect(CALL("'index':0," FUNCTION("f", "{}")) CALL("'index':0," FUNCTION("f", "{}"))
               CALL("'index':0," FUNCTION("g", "{}")) FINISH("tool_calls"),
           "f# {} f# {} g# {}");
    expect(CALL(FUNCTION("f", "")) CALL(FUNCTION("", "{}")) CALL(FUNCTION("f", ""))
               CALL(FUNCTION("", "{ }")) FINISH("tool_calls"),
           "f# {} f# { }");
}

TEST(one_call_stays_one_whatever_its_fragments_repeat_or_change)
{
    expect(CALL(FUNCTION("f", "[")) CALL(FUNCTION("f", "{}]")) CALL(FUNCTION("f", ""))
               FINISH("stop"),
           "f# [{}]");
    expect(CALL("'index':0,'id':'a'," FUNCTION("f", "{"))
               CALL("'index':0,'id':'b'," FUNCTION("", " ")) CALL("'index':1," FUNCTION("", "}"))
                   FINISH("stop"),
           "f#a { }");
    expect(CALL("'id':'a'," FUNCTION("f", "{")) CALL(FUNCTION("", "}"))
               CALL("'id':'a'," FUNCTION("f", "{}")) FINISH("stop"),
           "f#a {}");
}

TEST(a_name_may_come_late_and_arguments_may_be_absent_or_an_object)
{
    expect(CALL("'index':0,'id':'a'," FUNCTION("", "{")) CALL("'index':0," FUNCTION("f", "}"))
               FINISH("stop"),
           "f#a {}");
    expect(CALL("'function':{'name':'f'}") FINISH("tool_calls"), "f# {}");
    expect(CALL("'function':{'name':'f','arguments':{'n':1.50}}") FINISH("stop"), "f# {'n':1.50}");
    expect(CALL("'id':'a'," FUNCTION("", "{}")) FINISH("tool_calls"), "!model_error");
}

TEST(a_thought_signature_stays_with_its_call)
{
    static const char expected[] = "f# {} {" SIGNATURE "} g# {}";
    expect(CALL(FUNCTION("f", "{}") "," SIGNATURE) CALL(FUNCTION("g", "{}")) FINISH("stop"),
           expected);
    expect(CALL(FUNCTION("f", "{}")) CALL(SIGNATURE) CALL(FUNCTION("g", "{}")) FINISH("stop"),
           expected);
    expect(CALL(FUNCTION("f", "{}")) CALL(FUNCTION("g", "{}")) DELTA(SIGNATURE) FINISH("stop"),
           expected);
    expect(DELTA(SIGNATURE) CALL(FUNCTION("f", "{}")) CALL(FUNCTION("g", "{}")) FINISH("stop"),
           expected);
}

#define DETAIL(type, members)                                                                      \
    DELTA("'reasoning_details':[{'type':'reasoning." type "'," members "}]")

TEST(reasoning_details_are_joined_and_kept_if_any_is_sealed)
{
    expect(DETAIL("text", "'text':'a'") DETAIL("text", "'text':'b','signature':'s'")
               DETAIL("text", "'text':'c'") DETAIL("encrypted", "'data':'d'")
                   DELTA("'content':'Hi'") FINISH("stop"),
           "Hi {'api':'openai-chat','blocks':["
           "{'sealed':{'type':'reasoning.text','text':'ab','signature':'s'}},"
           "{'sealed':{'type':'reasoning.text','text':'c'}},"
           "{'sealed':{'type':'reasoning.encrypted','data':'d'}}]}");
    expect(DETAIL("text", "'text':'a'") DELTA("'content':'Hi'") FINISH("stop"), "Hi");
}

TEST(an_error_inside_a_success_is_a_failure)
{
    expect(CALL(FUNCTION("f", "{")) EVENT("{'choices':[],'error':{'code':502}}") FINISH("stop")
               DONE,
           "f# { !model_unavailable");
    expect(EVENT("{'error':{'code':'rate_limit_exceeded'}}"), "!model_rate_limited");
    expect(EVENT("{'type':'error','error':{'type':'overloaded_error'}}"), "!model_unavailable");
    expect(EVENT("{'object':'error','message':'no','code':400}") DONE, "!model_error");
    expect(EVENT("{'choices':[{'error':{'code':'429'},'finish_reason':'stop'}]}"),
           "!model_rate_limited");
    expect("event: error\ndata: boom\n\n" FINISH("stop"), "!model_error");
    expect(FINISH("stop") EVENT("{'error':'late'}"), "!model_error");
    expect(FINISH("error") DONE, "!model_unavailable");
    expect(FINISH("content_filter") DONE, "!model_error");
    expect(EVENT("{oops") FINISH("stop"), "!model_error");
    assert_string_equal(result_of(EVENT("{'error':{'message':'bad sk-secret.'}}")).error.message,
                        "the model reported an error: bad [redacted].");
}

TEST(a_stream_cut_before_its_finish_reason_is_never_a_success)
{
    struct buffer body = {0};
    buffer_append_string(&body, DELTA("'content':'Hi'") CALL(FUNCTION("f", "{}")) FINISH("stop"));
    for (size_t length = body.length + 1, whole = body.length - 2; length-- > 0;) {
        buffer_truncate(&body, length);
        struct model_result result = result_of(body.data);
        assert_string_equal(result.error.code, length < whole ? "model_unavailable" : "");
        assert_int_equal(result.failed, length < whole);
    }
    buffer_free(&body);
}

TEST(done_alone_ends_only_an_answer_that_looks_whole)
{
    expect(DELTA("'content':'Hi'") DONE DELTA("'content':'more'"), "Hi");
    expect(CALL(FUNCTION("f", "{}")) "data: [DONE]", "f# {}");
    expect(CALL(FUNCTION("f", "")) DONE, "f# !model_unavailable");
    expect(DONE, "!model_unavailable");
}

TEST(the_token_limit_may_cut_text_but_not_a_call)
{
    expect(DELTA("'content':'Hel'") FINISH("length"), "Hel ~max_tokens");
    expect(CALL(FUNCTION("f", "{}")) FINISH("length"), "f# {}");
    expect(CALL(FUNCTION("f", "{")) FINISH("length") FINISH("stop"), "f# { !model_error");
    expect(CALL(FUNCTION("f", "")) FINISH("length") DONE, "f# !model_error");
    expect(DELTA("'reasoning':'Hm'") FINISH("length"), "(Hm) !model_error");
}

#define HI DELTA("'content':'Hi'")

TEST(only_a_known_ending_is_a_success)
{
    expect(HI FINISH("null") FINISH("eos_token"), "Hi");
    expect(HI FINISH("STOP"), "Hi");
    expect(HI FINISH("MAX_TOKENS"), "Hi ~max_tokens");
    expect(FINISH("function_call_filter: MALFORMED_FUNCTION_CALL") DONE, "!model_unavailable");
    expect(HI FINISH("content_filter: RECITATION") DONE, "Hi !model_error");
    expect(HI FINISH("stop: early") DONE, "Hi !model_error");
    assert_string_equal(result_of(HI FINISH("bad sk-secret") DONE).error.message,
                        "the answer ended for a reason that is not known (bad [redacted])");
}

TEST(an_answer_may_be_one_document)
{
    expect("\n {'choices':[{'message':{'content':'Hi','reasoning':'Hm','tool_calls':[{" FUNCTION(
               "f", "") "},{" FUNCTION("f", "") "}]}}]}",
           "(Hm) Hi f# {} f# {}");
    expect("{'choices':[{'message':{'content':'Hi'", "!model_unavailable");
    expect("[{'error':{'code':400,'message':'no'}}]", "!model_error");
    expect("<html></html>", "!model_unavailable");
    expect(DELTA("'content':'Hi'") EVENT("{'choices':[{'message':{'content':'Hi'}}]}") DONE, "Hi");
}

TEST(usage_is_the_last_that_was_given)
{
    struct usage usage =
        result_of(EVENT("{'usage':{'prompt_tokens':9,'completion_tokens':1}}") FINISH("stop")
                      EVENT("{'usage':{'prompt_tokens':9,'completion_tokens':2,'total_tokens':16,"
                            "'prompt_tokens_details':{'cached_tokens':4,'cache_write_tokens':2},"
                            "'completion_tokens_details':{'reasoning_tokens':5}}}")
                          EVENT("{'usage':null}"))
            .usage;
    assert_memory_equal(&usage, (&(struct usage){9, 7, 4, 5, 2}), sizeof usage);
    usage = result_of(FINISH("stop")).usage;
    assert_memory_equal(&usage, &USAGE_UNKNOWN, sizeof usage);
}

TEST(calls_events_and_documents_are_bounded)
{
    struct buffer body = {0};
    for (int count = 0; count <= MODEL_CALLS_MAX; count++)
        buffer_append_string(&body, CALL(FUNCTION("f", "{}")));
    assert_non_null(strstr(result_of(body.data).error.message, "too many tool calls"));
    buffer_truncate(&body, 0);
    buffer_format(&body, "data: %*s", (int)limits.model_event_bytes, "");
    assert_non_null(strstr(result_of(body.data).error.message, "limits.modelEventSize"));
    buffer_truncate(&body, 0);
    buffer_format(&body, "{%*s", (int)limits.model_event_bytes, "");
    assert_non_null(strstr(result_of(body.data).error.message, "limits.modelEventSize"));
    buffer_free(&body);
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_recorded_streams_of_real_providers),
        cmocka_unit_test(reasoning_comes_under_several_names),
        cmocka_unit_test(text_survives_nul_split_pairs_and_stray_bytes),
        cmocka_unit_test(chunks_that_say_nothing_are_skipped),
        cmocka_unit_test(interleaved_calls_are_told_apart_by_index_or_id),
        cmocka_unit_test(calls_that_share_an_index_and_have_no_id_stay_apart),
        cmocka_unit_test(one_call_stays_one_whatever_its_fragments_repeat_or_change),
        cmocka_unit_test(a_name_may_come_late_and_arguments_may_be_absent_or_an_object),
        cmocka_unit_test(a_thought_signature_stays_with_its_call),
        cmocka_unit_test(reasoning_details_are_joined_and_kept_if_any_is_sealed),
        cmocka_unit_test(an_error_inside_a_success_is_a_failure),
        cmocka_unit_test(a_stream_cut_before_its_finish_reason_is_never_a_success),
        cmocka_unit_test(done_alone_ends_only_an_answer_that_looks_whole),
        cmocka_unit_test(the_token_limit_may_cut_text_but_not_a_call),
        cmocka_unit_test(only_a_known_ending_is_a_success),
        cmocka_unit_test(an_answer_may_be_one_document),
        cmocka_unit_test(usage_is_the_last_that_was_given),
        cmocka_unit_test(calls_events_and_documents_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
