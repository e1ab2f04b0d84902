/* What the events that were appended from outside do to the state. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/fold/fold.h"
#include "core/stream/stream_event.h"

static void configure(struct state *state, const cJSON *payload)
{
    static const char *const keys[] = {"model", "instructions", "tools"};
    if (!state->configuration)
        state->configuration = cJSON_CreateObject();
    for (size_t index = 0; index < COUNT_OF(keys); index++)
        json_set_copy(state->configuration, keys[index], json_member(payload, keys[index]));
}

bool fold_appended(struct state *state, const struct record *appended)
{
    const cJSON *record = appended->json;
    const char *type = json_get_string(record, "type");
    const char *key = json_get_string(record, "idempotencyKey");
    if (key && !table_get(&state->history.event_offsets, key)) {
        int64_t *offset = memory_allocate(sizeof *offset);
        *offset = state->offset;
        table_put(&state->history.event_offsets, key, offset);
    }
    const char *text = cJSON_GetStringValue(stream_event_text(record, "text"));
    if (text && text_equal(type, STREAM_EVENT_CONTEXT))
        list_append(&state->contexts, memory_copy_string(text));
    else if (text_equal(type, STREAM_EVENT_CONFIGURE))
        configure(state, appended->payload);
    return true;
}

bool fold_tool_changed(struct state *state, const struct record *record)
{
    if (!state->configuration)
        state->configuration = cJSON_CreateObject();
    cJSON *tools = (cJSON *)state_added_tools(state);
    if (!tools)
        tools = cJSON_AddObjectToObject(state->configuration, STATE_ADDED_TOOLS_KEY);
    bool differs =
        !json_equal(json_get(tools, record->tool_changed.name), record->tool_changed.tool);
    LIST_EACH (struct call, call, &state->turn.calls) {
        const struct tool_call *asked = transcript_find_call(&state->transcript, call->id);
        call->is_outdated |= differs && asked && text_equal(asked->name, record->tool_changed.name);
    }
    if (record->tool_changed.tool)
        json_set_copy(tools, record->tool_changed.name, record->tool_changed.tool);
    else
        json_remove(tools, record->tool_changed.name);
    return true;
}

bool fold_summary_added(struct state *state, const struct record *record)
{
    history_add_summary(&state->history, record->summary_added.through_id,
                        record->summary_added.text);
    state->history.summary_offset = record->offset;
    return true;
}

void fold_drop_used_contexts(struct state *state)
{
    for (; state->used_context_count > 0; state->used_context_count--)
        free(list_remove_at(&state->contexts, 0));
}

void fold_free_events(struct state *state)
{
    list_free_all(&state->contexts);
    json_free(state->configuration);
}
