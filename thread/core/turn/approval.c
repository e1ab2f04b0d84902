/* The interrupt that asks a person to approve a call or an answer. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/timestamp.h"
#include "core/internal.h"

static cJSON *make_interrupt(struct core *core, const char *call_id, const char *message)
{
    static const char response_schema[] =
        "{\"type\":\"object\",\"properties\":{\"approved\":{\"type\":\"boolean\"},"
        "\"reason\":{\"type\":\"string\"},\"editedArgs\":{\"type\":\"object\"}},\"required\":["
        "\"approved\"]}";
    struct error error;
    const struct tool_call *call = transcript_find_call(&core->state->transcript, call_id);
    char *question =
        call ? memory_format("Run %s?", call->name) : memory_copy_string("Show the answer?");
    cJSON *schema = json_parse_text(response_schema, &error);
    if (!call)
        json_remove((cJSON *)json_get(schema, "properties"), "editedArgs");

    cJSON *interrupt = cJSON_CreateObject();
    json_set_string(interrupt, "id", core_make_id(core, "int"));
    json_set_string(interrupt, "reason", call ? "tool_call" : "confirmation");
    json_set_string(interrupt, "message", message ? message : question);
    json_set_string(interrupt, "toolCallId", call_id);
    json_set(interrupt, "responseSchema", schema);
    free(question);
    return interrupt;
}

const cJSON *approval_make(struct core *core, const struct agent_tool *policy, const char *call_id,
                           const char *message, bool needs_operator, int64_t *deadline_ms)
{
    cJSON *metadata = core_keep(core, cJSON_CreateObject());
    json_set_string(metadata, "approver", needs_operator ? "operator" : NULL);
    /* Not `expiresAt`: once that has passed, CopilotKit can neither answer nor send. */
    if (policy && policy->approval_timeout_ms) {
        char deadline[TIMESTAMP_BYTES];
        *deadline_ms = core->now_ms + policy->approval_timeout_ms;
        timestamp_format(deadline, *deadline_ms);
        json_set_string(metadata, "deadline", deadline);
    }
    cJSON *interrupt = make_interrupt(core, call_id, message);
    json_set_copy(interrupt, "metadata", json_is_empty(metadata) ? NULL : metadata);
    return core_keep(core, interrupt);
}

const cJSON *approval_reason(const struct state *state, const struct call *call)
{
    const char *id = json_get_string(call->interrupt, "id");
    return json_get(json_get(id ? table_get(&state->history.answers, id) : NULL, "payload"),
                    "reason");
}
