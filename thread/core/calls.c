/* Tool calls, from the model's request through approval and attempts to exactly one result. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "core/step.h"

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

static const struct agent_tool *tool_of(const struct core *core, const struct call *call)
{
    return agent_find_tool(core_agent(core),
                           transcript_find_call(&core->state->transcript, call->id)->name);
}

void calls_finish(struct core *core, const struct call *call, const struct message *result)
{
    cJSON *message = message_to_json(result, MESSAGE_STORED);
    bool usable = !table_get(&core->state->message_ids, result->id);
    char *id = usable ? memory_copy_string(result->id) : core_make_id(core, "msg");
    json_set_string(message, "id", id);

    cJSON *payload = payload_for(call->id);
    json_set(payload, "message", message);
    core_record(core, RECORD_CALL_FINISHED, payload);
    const char *text = result->has_text ? buffer_string(&result->text) : NULL;
    core_event(core,
               &(struct event){EVENT_TOOL_CALL_RESULT, id, call->id, text, .value = result->parts});
    free(id);
}

static void finish_with_text(struct core *core, const struct call *call, const char *text)
{
    char *id = core_make_id(core, "msg");
    struct message *result = message_create(id, ROLE_TOOL, text);
    result->tool_call_id = memory_copy_string(call->id);
    calls_finish(core, call, result);
    message_free(result);
    free(id);
}

static void finish_with_status(struct core *core, const struct call *call, const char *status,
                               const char *code, const char *message)
{
    struct buffer text = {0};
    buffer_append_string(&text, "{\"status\":");
    json_write_string(&text, status);
    json_write_string_member(&text, "code", code);
    json_write_string_member(&text, "message", message);
    buffer_append_byte(&text, '}');
    finish_with_text(core, call, text.data);
    buffer_free(&text);
}

static void finish_as_denied(struct core *core, const struct call *call)
{
    finish_with_status(core, call, "denied", NULL,
                       call->expired ? "No one approved this call in time, so it did not run."
                                     : "This call was not approved, so it did not run.");
}

static void finish_as_unknown(struct core *core, const struct call *call, const char *cause)
{
    char *message = memory_format("The call may or may not have taken effect: %s", cause);
    finish_with_status(core, call, "error", "tool_outcome_unknown", message);
    free(message);
}

static bool check_arguments(const struct tool_call *call, const struct schema *schema,
                            struct error *error)
{
    struct error cause;
    cJSON *arguments = json_parse_text(core_call_arguments(call), &cause);
    bool fits = arguments && (!schema || schema_check(schema, arguments, &cause));
    json_free(arguments);
    return fits || error_set(error, "invalid_arguments", "%s", cause.message);
}

static bool check_client_call(const struct core *core, const struct tool_call *call,
                              struct error *error)
{
    const cJSON *tool = state_find_client_tool(core->state, call->name);
    if (!tool)
        return error_set(error, "unknown_tool", "There is no tool named %s.", call->name);
    /* The client runs this tool, so a schema that we cannot use is left for it to enforce. */
    const cJSON *parameters = json_get(tool, "parameters");
    struct schema *schema = parameters ? schema_compile(parameters, error) : NULL;
    bool fits = check_arguments(call, schema, error);
    if (schema)
        schema_free(schema);
    return fits;
}

static cJSON *make_interrupt(struct core *core, const struct tool_call *call)
{
    static const char response_schema[] =
        "{\"type\":\"object\",\"properties\":{\"approved\":{\"type\":\"boolean\"},"
        "\"editedArgs\":{\"type\":\"object\"}},\"required\":[\"approved\"]}";
    struct error error;
    char *id = core_make_id(core, "int");
    char *message = memory_format("Run %s?", call->name);

    cJSON *interrupt = cJSON_CreateObject();
    json_set_string(interrupt, "id", id);
    json_set_string(interrupt, "reason", "tool_call");
    json_set_string(interrupt, "message", message);
    json_set_string(interrupt, "toolCallId", call->id);
    json_set(interrupt, "responseSchema", json_parse_text(response_schema, &error));
    free(id);
    free(message);
    return interrupt;
}

static void require_approval(struct core *core, cJSON *payload, const struct agent_tool *tool,
                             const struct tool_call *call)
{
    cJSON *metadata = cJSON_CreateObject();
    json_set_string(metadata, "approver", tool->needs_operator ? "operator" : NULL);
    /* Not `expiresAt`: once that has passed, CopilotKit can neither answer nor send. */
    if (tool->approval_timeout_ms) {
        char deadline[TIMESTAMP_BYTES];
        timestamp_format(deadline, core->now_ms + tool->approval_timeout_ms);
        json_set_string(metadata, "deadline", deadline);
        json_set_integer(payload, "deadlineMs", core->now_ms + tool->approval_timeout_ms);
    }
    cJSON *interrupt = make_interrupt(core, call);
    json_set_copy(interrupt, "metadata", json_is_empty(metadata) ? NULL : metadata);
    json_set(payload, "interrupt", interrupt);
    json_free(metadata);
}

static void plan(struct core *core, const struct tool_call *call)
{
    const struct agent_tool *tool = agent_find_tool(core_agent(core), call->name);
    struct error error;
    bool valid =
        tool ? check_arguments(call, tool->schema, &error) : check_client_call(core, call, &error);

    cJSON *payload = payload_for(call->id);
    if (valid && tool) {
        char *key = core_make_id(core, "key");
        json_set_string(payload, "idempotencyKey", key);
        if (tool->needs_approval)
            require_approval(core, payload, tool, call);
        free(key);
    } else if (valid) {
        json_set_boolean(payload, "client", true);
    }
    core_record(core, RECORD_CALL_PLANNED, payload);
    if (!valid)
        finish_with_status(core, list_last(&core->state->turn.calls), "error", error.code,
                           error.message);
}

void calls_plan(struct core *core, const struct message *answer)
{
    LIST_EACH (const struct tool_call, call, &answer->calls)
        plan(core, call);
}

static void start(struct core *core, const struct call *call)
{
    static const char gone[] = "the tool is no longer configured";
    if (tool_of(core, call)) {
        cJSON *payload = payload_for(call->id);
        json_set_integer(payload, "startedAtMs", core->now_ms);
        core_record(core, RECORD_CALL_STARTED, payload);
    } else if (call->maybe_ran) {
        finish_as_unknown(core, call, gone);
    } else {
        finish_with_status(core, call, "error", "unknown_tool", gone);
    }
}

void calls_expire(struct core *core)
{
    LIST_EACH (const struct call, call, &core->state->turn.calls) {
        if (call->status != CALL_AWAITS_APPROVAL || !call->deadline_ms ||
            call->deadline_ms > core->now_ms)
            continue;
        cJSON *answer = payload_for(call->id);
        json_set_string(answer, "status", "expired");
        json_set_boolean(answer, "approved", false);
        core_record(core, RECORD_CALL_ANSWERED, answer);
        cJSON *signal = cJSON_CreateObject();
        json_set_string(signal, "type", "timeout");
        core_record(core, RECORD_SIGNAL_ACCEPTED, signal);
    }
}

void calls_advance(struct core *core)
{
    LIST_EACH (const struct call, call, &core->state->turn.calls) {
        if (call->status == CALL_DENIED)
            finish_as_denied(core, call);
        else if (call->status == CALL_ALLOWED && !call->attempts.running_offset &&
                 call->attempts.next_ms <= core->now_ms && !core->paused)
            start(core, call);
    }
}

static void fail(struct core *core, const struct call *call, const struct tool_result *result)
{
    const struct agent_tool *tool = tool_of(core, call);
    bool unanswered = result->outcome == TOOL_UNANSWERED;
    int64_t retry_ms = RETRY_NONE;
    if (tool)
        retry_ms =
            retry_next_ms(&tool->retry, call->attempts.count, call->attempts.first_started_ms,
                          core->now_ms, result->retry_after_ms);

    if (retry_ms != RETRY_NONE) {
        cJSON *payload = payload_for(call->id);
        json_set_string(payload, "message", result->text);
        json_set_boolean(payload, "unanswered", unanswered);
        json_set_integer(payload, "retryAtMs", retry_ms);
        core_record(core, RECORD_CALL_FAILED, payload);
    } else if (unanswered || call->maybe_ran) {
        finish_as_unknown(core, call, result->text);
    } else {
        finish_with_status(core, call, "error", "tool_failed", result->text);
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
        if (call->status == CALL_FINISHED)
            continue;
        if (call->status == CALL_DENIED)
            finish_as_denied(core, call);
        else if (call->attempts.running_offset || call->maybe_ran)
            finish_as_unknown(core, call, reason);
        else
            finish_with_status(core, call, "cancelled", NULL, reason);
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
        finish_with_status(core, call, "cancelled", NULL, reason);
}

void core_tool_finished(struct core *core, const char *call_id, const struct tool_result *result,
                        int64_t now_ms)
{
    const struct call *call = state_find_call(core->state, call_id);
    assert(call && call->attempts.running_offset);
    core->now_ms = now_ms;
    if (result->outcome == TOOL_SUCCEEDED)
        finish_with_text(core, call, result->text);
    else if (result->outcome == TOOL_REFUSED && call->maybe_ran)
        finish_as_unknown(core, call, result->text);
    else if (result->outcome == TOOL_REFUSED)
        finish_with_status(core, call, "error", "tool_failed", result->text);
    else
        fail(core, call, result);
    turn_advance(core);
}
