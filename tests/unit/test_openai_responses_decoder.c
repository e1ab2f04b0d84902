#include "effect/model/openai/openai_responses.h"
#include "support/decoding.h"
#include "support/test.h"

#define AT(index, type, members)                                                                   \
    EVENT("{'type':'response." type "','output_index':" #index "," members "}")
#define ADDED(index, members) AT(index, "output_item.added", "'item':{" members "}")
#define DONE(index, members) AT(index, "output_item.done", "'item':{" members "}")
#define DELTA(index, type, text) AT(index, type ".delta", "'delta':'" text "'")
#define END(type, members) EVENT("{'type':'response." type "','response':{" members "}}")
#define COMPLETED END("completed", "'status':'completed'")
#define CUT(reason) END("incomplete", "'incomplete_details':{'reason':'" reason "'}")
#define CALL "'type':'function_call','call_id':'c','name':'f'"
#define SEALED "'type':'reasoning','id':'r','summary':[],'encrypted_content':'whole'"

static void expect(const char *quoted_body, const char *quoted_summary)
{
    decoding_expect(&openai_responses_api, quoted_body, quoted_summary);
}

TEST(reads_the_recorded_streams_of_real_providers)
{
    assert_int_equal(decoding_expect_corpus(&openai_responses_api), 6);
}

TEST(encrypted_reasoning_is_kept_as_it_was_when_done)
{
    expect(ADDED(0, "'type':'reasoning','encrypted_content':'early'") DONE(0, SEALED) ADDED(1, CALL)
               COMPLETED,
           "f#c {} {'api':'openai-responses','blocks':[{'sealed':{" SEALED "}},{'call':true}]}");
    expect(DONE(0, "'type':'reasoning'") DELTA(1, "output_text", "Hi")
               END("completed", "'output':[{" SEALED "},{'type':'message','phase':'commentary'}]"),
           "Hi {'api':'openai-responses','blocks':[{'sealed':{" SEALED "}},"
           "{'textBytes':2,'phase':'commentary'}]}");
}

TEST(each_summary_is_a_paragraph)
{
    expect(DELTA(0, "reasoning_summary_text", "a")
               AT(0, "reasoning_summary_part.added", "'part':{}")
                   DELTA(0, "reasoning_summary_text", "b") DELTA(1, "refusal", "No.") COMPLETED,
           "(a\n\nb) No.");
}

TEST(a_whole_item_adds_only_what_no_delta_brought)
{
    expect(ADDED(0, CALL) ADDED(1, CALL) DELTA(0, "function_call_arguments", "[1")
               DONE(1, CALL ",'arguments':'[2]'") DONE(0, CALL ",'arguments':'[1]'")
                   END("completed", "'output':[{" CALL ",'arguments':'[1]'}]"),
           "f#c [1] f#c [2]");
    expect(DELTA(0, "output_text", "a") DONE(0, "'type':'message','content':[{'text':'a'}]")
               DONE(1, "'type':'message','content':[{'text':'b'}]") COMPLETED,
           "ab");
}

TEST(an_error_or_an_early_end_is_a_failure)
{
    expect(ADDED(0, CALL) EVENT("{'type':'error','code':'server_error'}"),
           "f#c !model_unavailable");
    expect(END("failed", "'error':{'code':'rate_limit_exceeded'}"), "!model_rate_limited");
    expect(END("failed", "'error':null"), "!model_unavailable");
    expect(END("completed", "'status':'failed'"), "!model_unavailable");
    expect(DONE(0, CALL ",'arguments':'{}'"), "f#c {} !model_unavailable");
    expect(DELTA(0, "output_text", "Hi") EVENT("[DONE]"), "Hi !model_unavailable");
    expect(DELTA(0, "output_text", "Hi") CUT("content_filter"), "Hi !model_error");
    expect(DELTA(0, "output_text", "Hi") CUT("other"), "Hi !model_unavailable");
}

TEST(the_token_limit_may_cut_text_but_not_a_call)
{
    expect(DELTA(0, "output_text", "Hel") CUT("max_output_tokens"), "Hel ~max_tokens");
    expect(DONE(0, CALL ",'arguments':'{'") CUT("max_output_tokens"), "f#c { !model_error");
    expect(DONE(0, SEALED) CUT("max_output_tokens"), "!model_error");
}

TEST(an_answer_may_be_one_document)
{
    expect("{'status':'completed','error':null,'output':[{'type':'reasoning','summary':"
           "[{'text':'Hm'}]},{'type':'message','content':[{'text':'Hi'}]},{" CALL "}]}",
           "(Hm) Hi f#c {}");
    expect("{'status':'queued','output':[]}", "!model_unavailable");
}

TEST(usage_has_its_cached_and_reasoning_shares)
{
    static const char body[] =
        END("completed", "'usage':{'input_tokens':9,'output_tokens':7,"
                         "'input_tokens_details':{'cached_tokens':4,'cache_write_tokens':2},'"
                         "output_tokens_details':{'reasoning_tokens':5}}");
    struct usage usage = decoding_result(&openai_responses_api, body).usage;
    assert_memory_equal(&usage, (&(struct usage){9, 7, 4, 5, 2}), sizeof usage);
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_recorded_streams_of_real_providers),
        cmocka_unit_test(encrypted_reasoning_is_kept_as_it_was_when_done),
        cmocka_unit_test(each_summary_is_a_paragraph),
        cmocka_unit_test(a_whole_item_adds_only_what_no_delta_brought),
        cmocka_unit_test(an_error_or_an_early_end_is_a_failure),
        cmocka_unit_test(the_token_limit_may_cut_text_but_not_a_call),
        cmocka_unit_test(an_answer_may_be_one_document),
        cmocka_unit_test(usage_has_its_cached_and_reasoning_shares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
