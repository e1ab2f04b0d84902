/* Tool calls, from the model's request through approval and attempts. */
#include <stdlib.h>

#include "base/text.h"
#include "core/internal.h"

static const char gone[] = "the tool is no longer configured, or has changed since the call";

/* What was approved and guarded is the tool as it was, and not another of that name. */
static bool find_tool(struct toolbox_tool *tool, const struct core *core, const struct call *call)
{
    return toolbox_find_for_call(tool, core->state, core->agent, call->id) &&
           !(tool->is_added && call->is_outdated);
}

/* A program starts after the client's calls, since useChat answers only those of its last step. */
static bool awaits_other_calls(const struct core *core, const struct call *call)
{
    struct toolbox_tool tool;
    return find_tool(&tool, core, call) && tool.is_program &&
           (program_waits(core->state, call) || state_count_calls(core->state, CALL_AWAITS_CLIENT));
}

/* `tool` is NULL for one of the client's, which has a listing much like a server's. */
static bool check_call(const struct core *core, const struct tool_call *call,
                       const struct toolbox_tool *tool, struct error *error)
{
    struct toolbox_tool clients = {.listing = state_find_client_tool(core->state, call->name)};
    if (!tool && !clients.listing)
        return error_set(error, "unknown_tool", "There is no tool named %s.", call->name);
    struct error cause;
    cJSON *arguments = json_parse_unambiguous_text(message_call_arguments(call), &cause);
    bool fits = arguments && toolbox_check_arguments(tool ? tool : &clients, arguments, &cause);
    json_free(arguments);
    return fits || error_set(error, "invalid_arguments", "%s", cause.message);
}

/* In code mode a model calls only programs and the client, and a program neither of those. */
static bool check_caller(const struct core *core, const struct tool_call *call,
                         const struct toolbox_tool *tool, bool is_of_program, struct error *error)
{
    bool is_for_programs = tool && !tool->is_program && core->agent->program_tool;
    if (is_of_program && !is_for_programs)
        return error_set(error, "unknown_tool", "There is no tool named %s.", call->name);
    return is_of_program || !is_for_programs ||
           error_set(error, "unknown_tool",
                     "Call %s in a program, with " AGENT_PROGRAM_TOOL_NAME ".", call->name);
}

static void plan(struct core *core, const struct tool_call *call, const char *program_id)
{
    struct toolbox_tool tool;
    struct error error;
    bool is_ours = toolbox_find(&tool, core->state, core->agent, call->name);
    bool valid = check_caller(core, call, is_ours ? &tool : NULL, program_id, &error) &&
                 check_call(core, call, is_ours ? &tool : NULL, &error);

    struct record record = {
        RECORD_CALL_PLANNED,
        .call_planned = {call->id, .client = valid && !is_ours, .program_id = program_id}};
    if (valid && is_ours)
        record.call_planned.idempotency_key = core_make_id(core, "key");
    if (valid && is_ours && tool.policy->needs_approval)
        record.call_planned.interrupt =
            approval_make(core, tool.policy, call->id, NULL, tool.policy->needs_operator,
                          &record.call_planned.deadline_ms);
    core_record(core, &record);
    if (!valid)
        calls_finish_with_status(core, list_last(&core->state->turn.calls), "error", error.code,
                                 error.message);
}

void calls_plan(struct core *core, const struct message *answer)
{
    LIST_EACH (const struct tool_call, call, &answer->calls)
        plan(core, call, NULL);
}

static void start_attempt(struct core *core, const struct call *call)
{
    core_start_attempt(
        core, &(struct record){RECORD_CALL_STARTED, .call_started = {call->id, core->now_ms}});
    core_start_step(core, "tool", calls_step_subject(core, call));
}

static void start(struct core *core, const struct call *call)
{
    struct toolbox_tool tool;
    const struct child *child = family_find_child_of_call(&core->state->family, call->id);
    if (child) {
        children_settle_call(core, call, child);
        return;
    }
    if (!find_tool(&tool, core, call)) {
        if (call->maybe_ran)
            calls_finish_as_unknown(core, call, gone);
        else
            calls_finish_with_status(core, call, "error", "unknown_tool", gone);
        return;
    }
    /* A guard that the configuration has lost since it was asked still has to end. */
    bool has_guard = tool.guard || state_find_task(core->state, TASK_GUARD, call->id);
    if ((has_guard && !guard_prepare(core, call)) ||
        (tool.policy->resource && !resources_prepare(core, tool.policy->resource)))
        return;
    bool edits_state = core->agent->state_schema && !tool.listing &&
                       text_equal(tool.policy->name, AGENT_STATE_TOOL_NAME);
    /* The tool's parameters may have changed while the call waited. */
    struct error error;
    if (!call->maybe_ran &&
        !check_call(core, transcript_find_call(&core->state->transcript, call->id), &tool, &error))
        calls_finish_with_status(core, call, "error", error.code, error.message);
    else if (!edits_state && !tool.policy->agent)
        start_attempt(core, call);
    else if (call->maybe_ran)
        calls_finish_as_unknown(core, call, gone);
    else if (tool.policy->agent)
        children_start_for_call(core, call, tool.policy->agent);
    else
        state_tool_run(core, call);
}

bool calls_can_move(const struct core *core)
{
    LIST_EACH (const struct call, call, &core->state->turn.calls) {
        struct toolbox_tool tool;
        if (call->status == CALL_ALLOWED && !awaits_other_calls(core, call) &&
            !child_waits_for_person(family_find_child_of_call(&core->state->family, call->id)) &&
            !(find_tool(&tool, core, call) && tool.guard && guard_waits_for_person(core, call)))
            return true;
    }
    return false;
}

static void advance_each(struct core *core)
{
    LIST_EACH (const struct call, call, &core->state->turn.calls) {
        if (call->status == CALL_DENIED)
            calls_finish_as_denied(core, call);
        else if (call->status == CALL_ALLOWED && !call->attempts.running_offset &&
                 call->attempts.next_ms <= core->now_ms && !core->paused &&
                 !awaits_other_calls(core, call))
            start(core, call);
    }
}

/* A call that ends at once may be what an earlier one was waiting for. */
void calls_advance(struct core *core)
{
    for (int64_t offset = -1; offset != core->state->offset;) {
        offset = core->state->offset;
        advance_each(core);
    }
}

static void fail(struct core *core, const struct call *call, const struct tool_result *result)
{
    struct toolbox_tool tool;
    bool unanswered = result->outcome == TOOL_UNANSWERED;
    int64_t retry_ms = RETRY_NONE;
    const struct tool_call *asked = transcript_find_call(&core->state->transcript, call->id);
    if (find_tool(&tool, core, call) &&
        (!unanswered || toolbox_may_repeat(&tool, message_call_arguments(asked))))
        retry_ms =
            core_retry_ms(core, &tool.policy->retry, &call->attempts, result->retry_after_ms);

    if (retry_ms != RETRY_NONE) {
        const char *subject = calls_step_subject(core, call);
        core_record(
            core, &(struct record){RECORD_CALL_FAILED,
                                   .call_failed = {call->id, result->text, unanswered, retry_ms}});
        core_finish_step(core, "tool", subject);
        core_report_retry(core, "tool", subject, call->attempts.count, result->text, retry_ms);
    } else if (unanswered || call->maybe_ran) {
        calls_finish_as_unknown(core, call, result->text);
    } else {
        calls_finish_with_status(core, call, "error", "tool_failed", result->text);
    }
}

void calls_recover(struct core *core, const struct call *call)
{
    fail(core, call,
         &(struct tool_result){TOOL_UNANSWERED, "the gateway stopped while the tool was running",
                               0});
}

void calls_make_request(const struct core *core, const struct call *call,
                        struct effect_request *request)
{
    const struct tool_call *asked = transcript_find_call(&core->state->transcript, call->id);
    struct toolbox_tool tool;
    /* An event may have removed it since the attempt was recorded. */
    if (!find_tool(&tool, core, call)) {
        request->refusal = gone;
        return;
    }
    char *subject =
        tool.policy->resource ? toolbox_subject(core->agent, tool.policy->resource) : NULL;
    const struct resource *resource = state_find_resource(core->state, subject);
    request->tool = tool.tool;
    request->idempotency_key = call->idempotency_key;
    request->remote_name = json_get_string(tool.listing, "remoteName");
    request->resource_id = resource ? resource->id : NULL;
    free(subject);
    if (tool.is_program)
        program_make_request(core, call, request);
    else if (tool.is_added)
        request->remote_name =
            toolbox_write_added_call(&request->body, &tool, message_call_arguments(asked));
    else
        buffer_append_string(&request->body, message_call_arguments(asked));
}

static void take_program_result(struct core *core, const struct call *program, const char *text)
{
    struct program_answer answer = program_read_answer(core, program, text);
    if (answer.fault) {
        calls_finish_with_status(core, program, "error", "program_failed", answer.fault);
    } else if (!answer.calls) {
        calls_finish_with_text(core, program, text);
    } else {
        core_finish_step(core, "tool", calls_step_subject(core, program));
        const cJSON *made = program_record_calls(core, program, answer.calls);
        JSON_EACH (call, made)
            plan(core, transcript_find_call(&core->state->transcript, json_get_string(call, "id")),
                 program->id);
    }
    free(answer.fault);
}

void calls_take_result(struct core *core, const struct call *call, const struct tool_result *result)
{
    struct toolbox_tool tool;
    if (result->outcome == TOOL_SUCCEEDED && find_tool(&tool, core, call) && tool.is_program)
        take_program_result(core, call, result->text);
    else if (result->outcome == TOOL_SUCCEEDED)
        calls_finish_with_text(core, call, result->text);
    else if (result->outcome == TOOL_REFUSED && call->maybe_ran)
        calls_finish_as_unknown(core, call, result->text);
    else if (result->outcome == TOOL_REFUSED)
        calls_finish_with_status(core, call, "error", "tool_failed", result->text);
    else
        fail(core, call, result);
}
