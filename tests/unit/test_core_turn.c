/* The model's side of a turn: streaming, failing, retrying, stopping. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support/trace.h"

TEST(a_message_is_journaled_before_the_model_is_asked)
{
    trace_ask("r1", "m1", "Hi");
    trace_expect("thread_created messages_queued signal_accepted =accepted turn_started "
                 "model_started STEP_STARTED");
    trace_model_reasons("Hm");
    trace_model_says("Hel");
    trace_model_says("lo");
    trace_expect("REASONING_START REASONING_MESSAGE_START REASONING_MESSAGE_CONTENT(Hm) "
                 "REASONING_MESSAGE_END REASONING_END TEXT_MESSAGE_START "
                 "TEXT_MESSAGE_CONTENT(Hello)");
    trace_model_says("!");
    trace_model_finishes();
    trace_expect("TEXT_MESSAGE_CONTENT(!) TEXT_MESSAGE_END STEP_FINISHED model_finished "
                 "turn_ended(completed) rested");
    trace_expect_messages("user:Hi | reasoning:Hm | assistant:Hello!");
}

TEST(tokens_count_against_the_size_of_an_answer_to_the_byte)
{
    char token[1025] = {0};
    memset(token, 'x', sizeof token - 1);
    trace_ask("r1", "m1", "Hi");
    for (size_t bytes = 0; bytes < CORE_ANSWER_BYTES_MAX; bytes += strlen(token))
        trace_model_says(token);
    assert_true(trace_state()->turn.model.running_offset);
    trace_model_says("x");
    assert_false(trace_state()->turn.model.running_offset);
}

TEST(tokens_of_different_items_stay_apart)
{
    trace_ask("r1", "m1", "Hi");
    trace_model_says("a");
    trace_model_reasons("b");
    trace_skip();
    trace_model_reasons("\"c");
    trace_model_reasons("d");
    trace_model_reasons("");
    trace_model_says("e");
    trace_expect("REASONING_MESSAGE_CONTENT('cd) REASONING_MESSAGE_END REASONING_END "
                 "TEXT_MESSAGE_CONTENT(e)");
    trace_expect_messages("user:Hi | assistant:ae | reasoning:b'cd");
}

TEST(a_failed_attempt_is_retracted_and_retried_after_a_growing_wait)
{
    trace_ask("r1", "m1", "Hi");
    trace_model_reasons("Hm");
    trace_model_says("Hel");
    trace_model_calls("c1", "pay", "{'cen");
    trace_skip();
    trace_model_fails(true, RETRY_NONE);
    trace_expect("TOOL_CALL_END STEP_FINISHED model_failed(model_error) CUSTOM");
    trace_expect_messages("user:Hi | reasoning:");

    trace_wait(499);
    trace_expect("");
    trace_wait(1);
    trace_expect("model_started STEP_STARTED");
    trace_model_fails(true, RETRY_NONE);
    assert_int_equal(trace_deadline_in_ms(), 1000);

    trace_wait(1000);
    trace_model_reasons("Ah");
    trace_model_says("Hello");
    trace_model_finishes();
    trace_expect_messages("user:Hi | reasoning:Ah | assistant:Hello");
}

TEST(a_timer_survives_its_node)
{
    trace_ask("r1", "m1", "Hi");
    trace_model_fails(true, 60000);
    trace_skip();
    trace_wait(20000);
    trace_take_over();
    trace_expect("");
    assert_int_equal(trace_deadline_in_ms(), 40000);
    trace_wait(40000);
    trace_expect("model_started STEP_STARTED");
}

TEST(a_crash_counts_as_an_attempt)
{
    trace_ask("r1", "m1", "Hi");
    trace_model_says("Hel");
    trace_skip();
    trace_take_over();
    trace_expect(
        "TEXT_MESSAGE_END STEP_FINISHED model_failed(node_lost) CUSTOM model_started STEP_STARTED");
    trace_expect_messages("user:Hi");
    trace_take_over();
    trace_skip();
    trace_take_over();
    trace_expect("STEP_FINISHED model_failed(node_lost) turn_ended(failed)(node_lost) rested");
}

TEST(a_failed_turn_goes_on_from_its_last_result_only_for_a_new_run)
{
    trace_ask("r1", "m1", "Hi");
    trace_model_calls("c1", "look", "{}");
    trace_model_finishes();
    trace_tool_ends("c1", TOOL_SUCCEEDED, "found");
    trace_skip();
    trace_model_fails(false, RETRY_NONE);
    trace_expect("STEP_FINISHED model_failed(model_error) turn_ended(failed)(model_error) rested");

    trace_ask("r1", "m1", "Hi");
    trace_expect("=repeat");
    trace_ask("r2", "m1", "Hi");
    trace_expect("turn_resumed signal_accepted =accepted model_started STEP_STARTED");
    trace_expect_prompt("user:Hi | assistant:(c1 {}) | tool:found");
}

TEST(a_stop_keeps_the_text_and_drops_the_unfinished_call)
{
    trace_ask("r1", "m1", "Hi");
    trace_model_says("Let me");
    trace_model_calls("c1", "pay", "{'cen");
    trace_skip();
    trace_signal("{'type':'stop'}");
    trace_expect("signal_accepted =accepted TEXT_MESSAGE_START TEXT_MESSAGE_END TOOL_CALL_END "
                 "STEP_FINISHED model_failed(cancelled) turn_ended(cancelled)(stopped) rested");
    trace_expect_messages("user:Hi | assistant:Let me");
    trace_ask("r2", "m1", "Hi");
    trace_expect("=repeat");
}

TEST(a_stop_during_a_wait_leaves_no_timer)
{
    trace_ask("r1", "m1", "Hi");
    trace_model_fails(true, 60000);
    trace_signal("{'type':'stop'}");
    assert_int_equal(trace_deadline_in_ms(), CORE_NO_DEADLINE);
}

TEST(a_stop_is_ignored_only_if_its_run_has_ended)
{
    trace_ask("r1", "m1", "Hi");
    trace_signal("{'type':'stop','runId':'r1'}");
    trace_ask("r2", "m2", "Again");
    trace_skip();
    trace_signal("{'type':'stop','runId':'r1'}");
    trace_expect("=refused(run_ended)");
    trace_signal("{'type':'stop','runId':'a-reconnect'}");
    trace_expect("signal_accepted =accepted STEP_FINISHED model_failed(cancelled) "
                 "turn_ended(cancelled)(stopped) rested");
    trace_signal("{'type':'stop'}");
    trace_expect("=refused(not_running)");
}

TEST(a_turn_ends_at_its_limit_of_answers_with_every_call_finished)
{
    trace_ask("r1", "m1", "Hi");
    const char *ids[] = {"c1", "c2", "c3"};
    for (size_t step = 0; step < COUNT_OF(ids); step++) {
        trace_model_calls(ids[step], "look", "{}");
        trace_model_finishes();
        trace_skip();
        trace_tool_ends(ids[step], TOOL_SUCCEEDED, "more");
    }
    trace_expect("call_finished(c3) TOOL_CALL_RESULT STEP_FINISHED CUSTOM(max_steps) "
                 "turn_ended(cancelled)(max_steps) rested");
    assert_int_equal(json_get_integer(json_first(trace_state()->usage), "totalTokens", 0), 36);
}

TEST(an_endless_answer_fails_its_turn)
{
    char *text = memory_allocate(CORE_ANSWER_BYTES_MAX + 2);
    memset(text, 'x', CORE_ANSWER_BYTES_MAX + 1);
    trace_ask("r1", "m1", "Hi");
    trace_skip();
    trace_model_says(text);
    free(text);
    trace_expect("STEP_FINISHED model_failed(model_error) turn_ended(failed)(model_error) rested");
}

TEST(a_turn_whose_agent_has_gone_fails)
{
    trace_ask("r1", "m1", "Hi");
    trace_model_fails(true, 10);
    trace_skip();
    trace_agent()->name = "renamed";
    trace_take_over();
    trace_wait(10);
    trace_expect("turn_ended(failed)(unknown_agent) rested");
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        TRACE_TEST(a_message_is_journaled_before_the_model_is_asked),
        TRACE_TEST(tokens_count_against_the_size_of_an_answer_to_the_byte),
        TRACE_TEST(tokens_of_different_items_stay_apart),
        TRACE_TEST(a_failed_attempt_is_retracted_and_retried_after_a_growing_wait),
        TRACE_TEST(a_timer_survives_its_node),
        TRACE_TEST(a_crash_counts_as_an_attempt),
        TRACE_TEST(a_failed_turn_goes_on_from_its_last_result_only_for_a_new_run),
        TRACE_TEST(a_stop_keeps_the_text_and_drops_the_unfinished_call),
        TRACE_TEST(a_stop_during_a_wait_leaves_no_timer),
        TRACE_TEST(a_stop_is_ignored_only_if_its_run_has_ended),
        TRACE_TEST(a_turn_ends_at_its_limit_of_answers_with_every_call_finished),
        TRACE_TEST(an_endless_answer_fails_its_turn),
        TRACE_TEST(a_turn_whose_agent_has_gone_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
