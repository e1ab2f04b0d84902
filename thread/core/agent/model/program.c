/* Code mode. A program is a call whose attempts go to the code host. Each attempt runs it from its
 * start against the results so far, and ends in more calls or in its own result. */
#include <stdlib.h>
#include <string.h>

#include "base/json/json_build.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/internal.h"

enum {
    CALLS_MAX = 256,
    RECORDED_BYTES_MAX = 8 * 1024 * 1024,
    REPORTED_BYTES_MAX = 200, /* of each call's arguments and result */
};

static bool is_made_by(const struct call *call, const struct call *program)
{
    return text_equal(call->program_id, program->id);
}

bool program_waits(const struct state *state, const struct call *program)
{
    LIST_EACH (const struct call, call, &state->turn.calls) {
        if (is_made_by(call, program) && call->status != CALL_FINISHED)
            return true;
    }
    return false;
}

static const char *result_of(const struct state *state, const struct call *call)
{
    const struct message *result = transcript_find(&state->transcript, call->result_id);
    return result ? buffer_string(&result->text) : "";
}

static cJSON *list_calls(const struct state *state, const struct call *program)
{
    cJSON *calls = cJSON_CreateArray();
    LIST_EACH (const struct call, call, &state->turn.calls) {
        if (!is_made_by(call, program))
            continue;
        const struct tool_call *asked = transcript_find_call(&state->transcript, call->id);
        cJSON *json = json_build("{name: %s, arguments: %s, result: %s}", asked->name,
                                 call->asked_arguments ? call->asked_arguments
                                                       : buffer_string(&asked->arguments),
                                 result_of(state, call));
        json_set_boolean(json, "failed", call->has_failed);
        json_set_integer(json, "finishedAtMs", call->finished_ms);
        json_append(calls, json);
    }
    return calls;
}

void program_make_request(const struct core *core, const struct call *program,
                          struct effect_request *request)
{
    const struct state *state = core->state;
    struct error error;
    cJSON *arguments = json_parse_text(
        message_call_arguments(transcript_find_call(&state->transcript, program->id)), &error);
    cJSON *body =
        json_build("{code: %s, seed: %s, tools: [], calls: %p}", json_get_string(arguments, "code"),
                   program->idempotency_key, list_calls(state, program));
    json_set_integer(body, "startedAtMs", program->planned_ms);
    cJSON *names = (cJSON *)json_get(body, "tools");
    struct list tools = {0};
    toolbox_list(state, core->agent, &tools);
    LIST_EACH (const struct toolbox_tool, tool, &tools)
        json_append(names, cJSON_CreateString(tool->name));
    /* One that it has called stays, even if an event has removed it since. */
    JSON_EACH (call, json_get(body, "calls")) {
        struct toolbox_tool tool;
        if (!toolbox_find(&tool, state, core->agent, json_get_string(call, "name")))
            json_append(names, json_copy(json_get(call, "name")));
    }
    json_write(&request->body, body);
    request->remote_name = "run";
    if (request->body.length > RECORDED_BYTES_MAX)
        request->refusal = "The program's calls and their results are above 8 MiB together.";
    list_free_all(&tools);
    json_free(body);
    json_free(arguments);
}

static cJSON *make_start(const char *text)
{
    size_t length = text_fit(text, REPORTED_BYTES_MAX);
    char *start = memory_format("%.*s%s", (int)length, text, text[length] ? "..." : "");
    cJSON *json = cJSON_CreateString(start);
    free(start);
    return json;
}

cJSON *program_report_calls(const struct state *state, const struct call *program)
{
    cJSON *calls = NULL;
    LIST_EACH (const struct call, call, &state->turn.calls) {
        if (!is_made_by(call, program))
            continue;
        const struct tool_call *asked = transcript_find_call(&state->transcript, call->id);
        calls = calls ? calls : cJSON_CreateArray();
        json_append(calls, json_build("{name: %s, arguments: %p, result: %p}", asked->name,
                                      make_start(buffer_string(&asked->arguments)),
                                      make_start(result_of(state, call))));
    }
    return calls;
}

static char *find_fault_in_calls(const struct state *state, const struct call *program,
                                 const cJSON *calls)
{
    int count = cJSON_GetArraySize(calls);
    LIST_EACH (const struct call, call, &state->turn.calls)
        count += is_made_by(call, program);
    JSON_EACH (call, calls) {
        if (!json_get_filled(call, "name") || !json_get_string(call, "arguments"))
            return memory_copy_string("The code host gave a malformed call.");
    }
    return count > CALLS_MAX ? memory_format("A program may make %d calls.", CALLS_MAX) : NULL;
}

static char *describe_failure(const cJSON *answer)
{
    struct buffer message = {0};
    const char *fault = json_get_string(answer, "error");
    buffer_append_string(&message, fault ? fault : "The code host's answer is malformed.");
    JSON_EACH (line, json_get(answer, "logs"))
        buffer_format(&message, "\nLogged: %s", cJSON_IsString(line) ? line->valuestring : "");
    return buffer_take(&message);
}

struct program_answer program_read_answer(struct core *core, const struct call *program,
                                          const char *text)
{
    struct error error;
    const cJSON *answer = core_keep(core, json_parse_text(text, &error));
    const cJSON *calls = json_get(answer, "calls");
    if (!answer || json_get(answer, "error"))
        return (struct program_answer){.fault = describe_failure(answer)};
    if (!json_first(calls))
        return (struct program_answer){0};
    return (struct program_answer){find_fault_in_calls(core->state, program, calls), calls};
}

const cJSON *program_record_calls(struct core *core, const struct call *program, const cJSON *calls)
{
    const char *answer_id = core->state->turn.answer_id;
    cJSON *made = core_keep(core, cJSON_CreateArray());
    JSON_EACH (call, calls) {
        const char *id = core_make_id(core, PROMPT_INNER_CALL_PREFIX);
        const char *name = json_get_string(call, "name");
        const char *arguments = json_get_string(call, "arguments");
        core_event(core, &(struct event){EVENT_TOOL_CALL_START, id, answer_id, .text = name});
        core_event(core, &(struct event){EVENT_TOOL_CALL_ARGS, id, .text = arguments});
        core_event(core, &(struct event){EVENT_TOOL_CALL_END, .id = id});
        json_append(made, json_build("{id: %s, name: %s, arguments: %s}", id, name, arguments));
    }
    core_record(core,
                &(struct record){RECORD_PROGRAM_CALLED, .program_called = {program->id, made}});
    return made;
}
