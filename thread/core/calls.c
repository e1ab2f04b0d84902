/* Tool calls, from the model's request through approval and attempts to exactly one result. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/agent/plan/compose.h"

const char *core_call_arguments(const struct tool_call *call)
{
    /* Models send nothing at all for a tool that has no parameters. */
    const char *arguments = buffer_string(&call->arguments);
    return arguments[strspn(arguments, " \t\r\n")] ? arguments : "{}";
}

static cJSON *payload_for(const char *call_id)
{
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "toolCallId", call_id);
    return payload;
}

static bool find_tool(struct toolbox_tool *tool, const struct core *core, const struct call *call)
{
    return toolbox_find_for_call(tool, core->state, core_agent(core), call->id);
}

/* Parallel calls of one tool need steps of their own. The caller frees the result. */
static char *step_subject(const struct core *core, const struct call *call)
{
    return memory_format("%s:%s", transcript_find_call(&core->state->transcript, call->id)->name,
                         call->id);
}

static void finish_step(struct core *core, const struct call *call)
{
    char *subject = step_subject(core, call);
    core_finish_step(core, "tool", subject);
    free(subject);
}

void calls_finish(struct core *core, const struct call *call, const struct message *result)
{
    bool was_running = call->attempts.running_offset != 0;
    core_finish_step(core, task_kind_name(TASK_GUARD), call->id);
    cJSON *message = message_to_json(result, MESSAGE_STORED);
    bool usable = !table_get(&core->state->history.message_ids, result->id);
    char *id = usable ? memory_copy_string(result->id) : core_make_id(core, "msg");
    json_set_string(message, "id", id);

    cJSON *payload = payload_for(call->id);
    json_set(payload, "message", message);
    core_record(core, RECORD_CALL_FINISHED, payload);
    const char *text = result->has_text ? buffer_string(&result->text) : NULL;
    core_event(core,
               &(struct event){EVENT_TOOL_CALL_RESULT, id, call->id, text, .value = result->parts});
    if (was_running)
        finish_step(core, call);
    free(id);
}

void calls_finish_with_text(struct core *core, const struct call *call, const char *text)
{
    char *id = core_make_id(core, "msg");
    struct message *result = message_create(id, ROLE_TOOL, text);
    result->tool_call_id = memory_copy_string(call->id);
    calls_finish(core, call, result);
    message_free(result);
    free(id);
}

static void finish_with_reason(struct core *core, const struct call *call, const char *status,
                               const char *code, const char *message, const cJSON *reason)
{
    struct buffer text = {0};
    buffer_append_string(&text, "{\"status\":");
    json_write_string(&text, status);
    json_write_string_member(&text, "code", code);
    json_write_string_member(&text, "message", message);
    json_write_member(&text, "reason", reason);
    buffer_append_byte(&text, '}');
    calls_finish_with_text(core, call, text.data);
    buffer_free(&text);
}

void calls_finish_with_status(struct core *core, const struct call *call, const char *status,
                              const char *code, const char *message)
{
    finish_with_reason(core, call, status, code, message, NULL);
}

static void finish_as_denied(struct core *core, const struct call *call)
{
    finish_with_reason(core, call, "denied", NULL,
                       call->expired ? "No one approved this call in time, so it did not run."
                                     : "This call was not approved, so it did not run.",
                       approval_reason(core->state, call));
}

static void finish_as_unknown(struct core *core, const struct call *call, const char *cause)
{
    char *message = memory_format("The call may or may not have taken effect: %s", cause);
    calls_finish_with_status(core, call, "error", "tool_outcome_unknown", message);
    free(message);
}

/* `tool` is NULL for one of the client's, which has a listing much like a server's. */
static bool check_call(const struct core *core, const struct tool_call *call,
                       const struct toolbox_tool *tool, struct error *error)
{
    struct toolbox_tool clients = {.listing = state_find_client_tool(core->state, call->name)};
    if (!tool && !clients.listing)
        return error_set(error, "unknown_tool", "There is no tool named %s.", call->name);
    struct error cause;
    cJSON *arguments = json_parse_unambiguous_text(core_call_arguments(call), &cause);
    bool fits = arguments && toolbox_check_arguments(tool ? tool : &clients, arguments, &cause);
    json_free(arguments);
    return fits || error_set(error, "invalid_arguments", "%s", cause.message);
}

static void plan(struct core *core, const struct tool_call *call)
{
    struct toolbox_tool tool;
    struct error error;
    bool is_ours = toolbox_find(&tool, core->state, core_agent(core), call->name);
    bool valid = check_call(core, call, is_ours ? &tool : NULL, &error);

    cJSON *payload = payload_for(call->id);
    if (valid && is_ours) {
        char *key = core_make_id(core, "key");
        json_set_string(payload, "idempotencyKey", key);
        if (tool.policy->needs_approval)
            approval_require(core, payload, tool.policy, call->id, NULL,
                             tool.policy->needs_operator);
        free(key);
    } else if (valid) {
        json_set_boolean(payload, "client", true);
    }
    core_record(core, RECORD_CALL_PLANNED, payload);
    if (!valid)
        calls_finish_with_status(core, list_last(&core->state->turn.calls), "error", error.code,
                                 error.message);
}

void calls_plan(struct core *core, const struct message *answer)
{
    LIST_EACH (const struct tool_call, call, &answer->calls)
        plan(core, call);
}

static void start_attempt(struct core *core, const struct call *call)
{
    cJSON *payload = payload_for(call->id);
    json_set_integer(payload, "startedAtMs", core->now_ms);
    core_record(core, RECORD_CALL_STARTED, payload);
    char *subject = step_subject(core, call);
    core_start_step(core, "tool", subject);
    free(subject);
}

static void start(struct core *core, const struct call *call)
{
    static const char gone[] = "the tool is no longer configured";
    struct toolbox_tool tool;
    const struct child *child = family_find_child_of_call(&core->state->family, call->id);
    if (child) {
        children_settle_call(core, call, child);
        return;
    }
    if (!find_tool(&tool, core, call)) {
        if (call->maybe_ran)
            finish_as_unknown(core, call, gone);
        else
            calls_finish_with_status(core, call, "error", "unknown_tool", gone);
        return;
    }
    /* A guard that the configuration has lost since it was asked still has to end. */
    bool has_guard = tool.guard || state_find_task(core->state, TASK_GUARD, call->id);
    if ((has_guard && !guard_prepare(core, call)) ||
        (tool.policy->resource && !resources_prepare(core, tool.policy->resource)))
        return;
    bool edits_state = core_agent(core)->state_schema && !tool.listing &&
                       text_equal(tool.policy->name, AGENT_STATE_TOOL_NAME);
    /* The tool's parameters may have changed while the call waited. */
    struct error error;
    if (!call->maybe_ran &&
        !check_call(core, transcript_find_call(&core->state->transcript, call->id), &tool, &error))
        calls_finish_with_status(core, call, "error", error.code, error.message);
    else if (!edits_state && !tool.policy->agent)
        start_attempt(core, call);
    else if (call->maybe_ran)
        finish_as_unknown(core, call, gone);
    else if (tool.policy->agent)
        children_start_for_call(core, call, tool.policy->agent);
    else
        state_tool_run(core, call);
}

bool calls_can_move(const struct core *core)
{
    LIST_EACH (const struct call, call, &core->state->turn.calls) {
        struct toolbox_tool tool;
        if (call->status == CALL_ALLOWED &&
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
            finish_as_denied(core, call);
        else if (call->status == CALL_ALLOWED && !call->attempts.running_offset &&
                 call->attempts.next_ms <= core->now_ms && !core->paused)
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
        (!unanswered || toolbox_may_repeat(&tool, core_call_arguments(asked))))
        retry_ms =
            retry_next_ms(&tool.policy->retry, call->attempts.count,
                          call->attempts.first_started_ms, core->now_ms, result->retry_after_ms);

    if (retry_ms != RETRY_NONE) {
        cJSON *payload = payload_for(call->id);
        json_set_string(payload, "message", result->text);
        json_set_boolean(payload, "unanswered", unanswered);
        json_set_integer(payload, "retryAtMs", retry_ms);
        core_record(core, RECORD_CALL_FAILED, payload);
        char *subject = step_subject(core, call);
        core_finish_step(core, "tool", subject);
        core_report_retry(core, "tool", subject, call->attempts.count, result->text, retry_ms);
        free(subject);
    } else if (unanswered || call->maybe_ran) {
        finish_as_unknown(core, call, result->text);
    } else {
        calls_finish_with_status(core, call, "error", "tool_failed", result->text);
    }
}

void calls_recover(struct core *core)
{
    static const struct tool_result lost = {TOOL_UNANSWERED,
                                            "the gateway stopped while the tool was running", 0};
    LIST_EACH (const struct call, call, &core->state->turn.calls) {
        if (call->attempts.running_offset)
            fail(core, call, &lost);
    }
}

void calls_cancel(struct core *core, const char *reason)
{
    LIST_EACH (const struct call, call, &core->state->turn.calls) {
        if (call->status == CALL_FINISHED || call->is_review)
            continue;
        if (call->status == CALL_DENIED)
            finish_as_denied(core, call);
        else if (call->attempts.running_offset || call->maybe_ran)
            finish_as_unknown(core, call, reason);
        else
            calls_finish_with_status(core, call, "cancelled", NULL, reason);
    }
}

void calls_await_client(struct core *core, const char *call_id)
{
    cJSON *payload = payload_for(call_id);
    json_set_boolean(payload, "client", true);
    core_record(core, RECORD_CALL_PLANNED, payload);
}

void calls_close_foreign(struct core *core, const char *call_id, bool maybe_ran, const char *reason)
{
    core_record(core, RECORD_CALL_PLANNED, payload_for(call_id));
    const struct call *call = list_last(&core->state->turn.calls);
    if (maybe_ran)
        finish_as_unknown(core, call, reason);
    else
        calls_finish_with_status(core, call, "cancelled", NULL, reason);
}

void core_tool_finished(struct core *core, const char *call_id, const struct tool_result *result,
                        int64_t now_ms)
{
    const struct call *call = state_find_call(core->state, call_id);
    assert(call && call->attempts.running_offset);
    core->now_ms = now_ms;
    if (result->outcome == TOOL_SUCCEEDED)
        calls_finish_with_text(core, call, result->text);
    else if (result->outcome == TOOL_REFUSED && call->maybe_ran)
        finish_as_unknown(core, call, result->text);
    else if (result->outcome == TOOL_REFUSED)
        calls_finish_with_status(core, call, "error", "tool_failed", result->text);
    else
        fail(core, call, result);
    turn_advance(core);
}
