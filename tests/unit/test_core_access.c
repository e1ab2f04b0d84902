/* Who may do what to a thread, and what happens when no one does. */
#include "support/trace.h"

static void reach_approval(bool needs_operator, int64_t timeout_ms)
{
    struct agent_tool *pay = list_last(&trace_agent()->tools);
    pay->needs_operator = needs_operator;
    pay->approval_timeout_ms = timeout_ms;
    trace_ask("r1", "m1", "Pay");
    trace_model_calls("c1", "pay", "{'cents':5}");
    trace_model_finishes();
    trace_skip();
}

TEST(another_user_is_refused_even_a_repeat)
{
    trace_signal("{'type':'message','id':'x','content':'Hi'}");
    trace_skip();
    trace_signal("{'type':'message','id':'x','content':'Hi','sender':{'user':'other'}}");
    trace_signal("{'type':'stop','sender':{}}");
    trace_expect("=refused(forbidden) =refused(forbidden)");
}

TEST(a_thread_without_an_owner_is_for_operators)
{
    trace_signal("{'type':'message','content':'Hi','sender':{'operator':true}}");
    trace_skip();
    trace_signal("{'type':'stop'}");
    trace_signal("{'type':'stop','sender':{}}");
    trace_expect("=refused(forbidden) =refused(forbidden)");
}

TEST(an_owner_cannot_give_an_operators_approval)
{
    reach_approval(true, 0);
    trace_answer("r2", "c1", "{'approved':true}");
    trace_expect("=repeat(operator_required)");
    trace_signal("{'type':'resume','interruptId':'int_a_4','status':'resolved',"
                 "'payload':{'approved':true},'sender':{'operator':true}}");
    trace_expect("call_answered(c1) signal_accepted =accepted call_started(c1) STEP_STARTED");
}

TEST(an_approval_that_times_out_is_a_denial_on_any_node)
{
    reach_approval(false, 60000);
    trace_wait(59999);
    trace_take_over();
    trace_expect("");
    trace_wait(1);
    trace_expect("call_answered(c1) signal_accepted call_finished(c1) TOOL_CALL_RESULT "
                 "model_started STEP_STARTED");
    trace_expect_prompt("user:Pay | assistant:(c1 {'cents':5}) | tool:denied");
    trace_signal("{'type':'resume','interruptId':'int_a_4','status':'resolved',"
                 "'payload':{'approved':true}}");
    trace_expect("=refused(interrupt_expired)");
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        TRACE_TEST(another_user_is_refused_even_a_repeat),
        TRACE_TEST(a_thread_without_an_owner_is_for_operators),
        TRACE_TEST(an_owner_cannot_give_an_operators_approval),
        TRACE_TEST(an_approval_that_times_out_is_a_denial_on_any_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
