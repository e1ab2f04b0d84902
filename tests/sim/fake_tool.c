/* A server's tool and the approval webhook, which end in each way that an HTTP call can. */
#include "attempt.h"
#include "check.h"

static struct tool_result choose_result(void)
{
    static const enum tool_outcome failures[] = {TOOL_REFUSED, TOOL_FAILED, TOOL_UNANSWERED};
    struct tool_result result = {TOOL_SUCCEEDED, sim_name("outcome"), RETRY_NONE};
    if (sim_trouble(40))
        result.outcome = failures[sim_below(COUNT_OF(failures))];
    if (result.outcome == TOOL_FAILED && sim_chance(30))
        result.retry_after_ms = (int64_t)sim_below(3000);
    return result;
}

static void start_tool(struct attempt *attempt)
{
    const struct call *call = state_find_call(attempt->state, attempt->call_id);
    const struct tool_call *asked = transcript_find_call(&attempt->state->transcript, call->id);
    check_tool_start(call->id, call->idempotency_key, core_call_arguments(asked));
}

static bool step_tool(struct attempt *attempt)
{
    struct tool_result result = choose_result();
    if (result.outcome != TOOL_UNANSWERED)
        check_tool_end(attempt->call_id, result.outcome == TOOL_SUCCEEDED ? result.text : NULL);
    core_tool_finished(attempt->core, attempt->call_id, &result, attempt->now_ms);
    return false;
}

static bool step_webhook(struct attempt *attempt)
{
    struct tool_result result = choose_result();
    core_announce_finished(attempt->core, &result, attempt->now_ms);
    return false;
}

const struct performer fake_tool = {"tool", start_tool, step_tool, NULL};
const struct performer fake_webhook = {"webhook", NULL, step_webhook, NULL};
