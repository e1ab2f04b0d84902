/* The tool with which the model edits the thread's state. It acts on nothing else, so it needs no
 * attempts. */
#include "agui/json_patch.h"
#include "base/limits.h"
#include "base/text.h"
#include "core/internal.h"

static bool check(const struct core *core, const cJSON *patched, struct error *error)
{
    if (!schema_check(core->agent->state_schema, patched, error))
        return error_prefix(error, "The state would not fit its schema: ");
    return (int64_t)json_size(patched) <= limits.tool_result_bytes ||
           error_set(error, "", "The state would be too large (limits.toolResultSize).");
}

/* Clients refuse an operation with a member that it does not define, such as a null `from`. */
static cJSON *clean_patch(const cJSON *patch)
{
    cJSON *clean = cJSON_CreateArray();
    JSON_EACH (operation, patch) {
        const char *name = json_get_string(operation, "op");
        bool has_source = text_equal(name, "move") || text_equal(name, "copy");
        cJSON *copy = cJSON_CreateObject();
        json_set_string(copy, "op", name);
        json_set_copy(copy, "path", json_get(operation, "path"));
        if (has_source)
            json_set_copy(copy, "from", json_get(operation, "from"));
        else if (!text_equal(name, "remove"))
            json_set_copy(copy, "value", json_member(operation, "value"));
        json_append(clean, copy);
    }
    return clean;
}

void state_tool_run(struct core *core, const struct call *call)
{
    const struct transcript *transcript = &core->state->transcript;
    struct error error;
    cJSON *arguments =
        json_parse_text(message_call_arguments(transcript_find_call(transcript, call->id)), &error);
    cJSON *patch = clean_patch(json_get(arguments, "patch"));
    cJSON *patched = json_copy(transcript->state);
    if (json_patch_apply(&patched, patch, NULL, &error) && check(core, patched, &error)) {
        core_event(core, &(struct event){EVENT_STATE_DELTA, .value = patch});
        struct record record = {.type = RECORD_STATE_REPLACED};
        shared_state_describe(core, patched, &record.state_replaced.state,
                              &record.state_replaced.state_patch);
        core_record(core, &record);
        calls_finish_with_text(core, call, "{\"status\":\"ok\"}");
    } else {
        calls_finish_with_status(core, call, "error", "invalid_arguments", error.message);
    }
    json_free(patched);
    json_free(patch);
    json_free(arguments);
}
