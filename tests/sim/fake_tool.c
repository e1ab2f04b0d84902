/* A server's tool, a task and the approval webhook, which end in each way that an HTTP call can. */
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

static bool step_tool(struct fake_attempt *attempt)
{
    struct tool_result result = choose_result();
    if (result.outcome != TOOL_UNANSWERED)
        CHECK_TELL_ALL(tool_end, attempt, result.outcome == TOOL_SUCCEEDED ? result.text : NULL);
    attempt->base.finished(attempt->base.context, &result);
    return false;
}

static bool step_webhook(struct fake_attempt *attempt)
{
    struct tool_result result = choose_result();
    attempt->base.finished(attempt->base.context, &result);
    return false;
}

static const char *answer_task(const struct task *task)
{
    static const char *const rulings[] = {"{'verdict':'allow'}",
                                          "{'verdict':'allow'}",
                                          "{'verdict':'deny'}",
                                          "{'verdict':'ask'}",
                                          "{'verdict':'ask','approver':'operator'}",
                                          "{}"};
    const char *text = "{}";
    if (task->kind == TASK_GUARD || task->kind == TASK_REVIEW)
        text = rulings[sim.calm ? 0 : sim_below(COUNT_OF(rulings))];
    else if (task->kind == TASK_LIST)
        text = sim_chance(50) ? "[]" : "[{'name':'far','remoteName':'far'}]";
    else if (task->kind == TASK_OPEN)
        text = sim_format("{'id':'%s'}", sim_name("box"));
    return sim_print(sim_keep(sim_json("%s", text)));
}

static bool step_task(struct fake_attempt *attempt)
{
    struct tool_result result = choose_result();
    if (result.outcome == TOOL_SUCCEEDED)
        result.text = answer_task(attempt->task);
    attempt->base.finished(attempt->base.context, &result);
    return false;
}

const struct performer fake_task = {"task", .step = step_task};
const struct performer fake_tool = {"tool", .step = step_tool};
const struct performer fake_webhook = {"webhook", .step = step_webhook};
