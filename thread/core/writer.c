/* How the parts of the core add to a step's output. What they add is applied to the state at once.
 */
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "agui/items.h"
#include "agui/snapshot.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "core/agent/overrides.h"
#include "core/internal.h"
#include "core/record/record_files.h"
#include "core/trace/attribution.h"

cJSON *core_keep(struct core *core, cJSON *json)
{
    if (json)
        list_append(&core->kept_json, json);
    return json;
}

const char *core_keep_text(struct core *core, char *text)
{
    if (text)
        list_append(&core->kept_texts, text);
    return text;
}

void core_choose_agent(struct core *core)
{
    const struct agent *agent = agent_find(core->agents, core->state->turn.agent);
    core->agent = overrides_apply(&core->overridden, agent, core->agents, core->state);
}

/* Takes `json` over. The state gets it as readers will, by reading it back. */
static void add_record(struct core *core, enum record_type type, cJSON *json)
{
    int64_t depth = state_is_turn_record(type) ? core->turn_depth : core->signal_depth;
    char created_at[TIMESTAMP_BYTES];
    timestamp_format(created_at, core->now_ms);
    if (depth)
        json_set_integer(json, "causationDepth", depth);
    json_set_integer(json, "offset", core->state->offset + 1);
    json_set_string(json, "createdAt", created_at);

    size_t size_bytes = batch_add(&core->output->batch, ENTRY_RECORD, json);
    cJSON *outline = batch_last_outline(&core->output->batch);
    struct record record;
    bool is_applied = record_read(&record, json, size_bytes);
    attribution_add(outline, &record, core->state, core->agent, core->tracer);
    if (!core->state->family.parent.id) /* a member has only copies, which go with its root */
        json_set(outline, "files", record_files_list(&record));
    is_applied = is_applied && state_apply_record(core->state, &record);
    assert(is_applied);
    (void)is_applied;
    if (type == RECORD_TURN_STARTED || type == RECORD_APPENDED)
        core_choose_agent(core);
    json_set(outline, "spans", tracer_follow(core->tracer, core->agent, core->input, &record));
    json_free(json);
}

void core_record(struct core *core, const struct record *record)
{
    add_record(core, record->type, record_to_json(record));
}

void core_record_event(struct core *core, const cJSON *event)
{
    add_record(core, RECORD_APPENDED, json_copy(event));
}

void core_add_effect(struct core *core, struct effect effect)
{
    struct effect *copy = memory_allocate(sizeof *copy);
    *copy = effect;
    list_append(&core->output->effects, copy);
}

void core_start_effect(struct core *core, struct effect effect)
{
    int64_t *offset = memory_allocate(sizeof *offset);
    *offset = effect.id;
    list_append(&core->running_offsets, offset);
    core_add_effect(core, effect);
}

void core_end_effect(struct core *core, int64_t id)
{
    LIST_EACH (int64_t, offset, &core->running_offsets) {
        if (*offset == id) {
            core_add_effect(core, (struct effect){id, .is_over = true});
            list_remove(&core->running_offsets, offset);
            free(offset);
            return;
        }
    }
}

void core_start_attempt(struct core *core, const struct record *record)
{
    core_record(core, record);
    int64_t offset = core->state->offset;
    bool asks_agent = record->type == RECORD_MODEL_STARTED;
    bool spends =
        asks_agent || (record->type == RECORD_TASK_STARTED &&
                       text_equal(record->task_started.task, task_kind_name(TASK_COMPACT)));
    core_start_effect(core, (struct effect){offset, .intent_offset = offset,
                                            .may_act = !asks_agent || record->model_started.run_id,
                                            .asks_agent = asks_agent, .spends = spends});
}

int64_t core_retry_ms(const struct core *core, const struct retry_policy *policy,
                      const struct attempts *attempts, int64_t retry_after_ms)
{
    return retry_next_ms(policy, attempts->count, attempts->first_started_ms, core->now_ms,
                         retry_after_ms);
}

void core_event(struct core *core, const struct event *event)
{
    struct event stored = *event;
    cJSON *reduced = snapshot_reduce(&core->state->transcript, event);
    if (reduced)
        event_read(&stored, reduced);
    batch_add_event(&core->output->batch, &stored);
    struct error error;
    state_apply_event(core->state, &stored, &error);
    json_free(reduced);
}

void core_open_splice(struct core *core, const struct event *delta, size_t room_bytes)
{
    const struct input *input = core->input;
    struct spliced_input *spliced = &core->output->spliced;
    *spliced = (struct spliced_input){input->kind, .effect_id = input->effect_id};
    if (input->kind == INPUT_MODEL_OUTPUT) {
        spliced->output_kind = input->model_output->kind;
        spliced->call = input->model_output->call;
    }
    splice_open(&core->output->splice, &core->state->transcript, delta, room_bytes);
}

void core_notice(struct core *core, const char *code, const char *message)
{
    cJSON *value = event_make_notice(code, message);
    core_event(core, &(struct event){EVENT_CUSTOM, .text = EVENT_NOTICE_NAME, .value = value});
    json_free(value);
}

static void send_text_edge(struct core *core, enum event_type type, const struct message *message,
                           const cJSON *cut)
{
    struct event event = {type, message->id,
                          .text = type == EVENT_TEXT_MESSAGE_START ? "assistant" : NULL};
    cJSON *json = event_to_json(&event);
    json_set_copy(json, "subagentRunId", json_get(message->extra, "subagentRunId"));
    if (cut)
        json_set_copy(cJSON_AddObjectToObject(json, "metadata"), MESSAGE_CUT_KEY, cut);
    event_read(&event, json);
    core_event(core, &event);
    json_free(json);
}

void core_show_text(struct core *core, const struct message *answer)
{
    send_text_edge(core, EVENT_TEXT_MESSAGE_START, answer, NULL);
    core_event(core, &(struct event){EVENT_TEXT_MESSAGE_CONTENT, answer->id,
                                     .text = buffer_string(&answer->text)});
    send_text_edge(core, EVENT_TEXT_MESSAGE_END, answer, message_cut(answer));
}

/* Only an event of an open message can add to its metadata. */
void core_mark_cut(struct core *core, const char *message_id, const cJSON *cut)
{
    const struct message *message = transcript_find(&core->state->transcript, message_id);
    if (!cut || !message || message->role != ROLE_ASSISTANT || !message->text.length)
        return;
    if (!items_has_text(&core->state->transcript, message_id))
        send_text_edge(core, EVENT_TEXT_MESSAGE_START, message, NULL);
    send_text_edge(core, EVENT_TEXT_MESSAGE_END, message, cut);
}

void core_wake(struct core *core, const char *type)
{
    if (!core->state->awake)
        core_record(core, &(struct record){RECORD_SIGNAL_ACCEPTED, .signal_accepted.type = type});
}

const cJSON *core_usage_entries(struct core *core, const struct usage *usage,
                                const struct agent_model *model)
{
    cJSON *entry = usage_to_json(usage, model->api, model->name);
    cJSON *entries = entry ? cJSON_CreateArray() : NULL;
    if (entry)
        json_append(entries, entry);
    return core_keep(core, entries);
}

const char *core_make_id(struct core *core, const char *prefix)
{
    /* A client that has seen one id can guess the next, and may have taken it. */
    const struct state *state = core->state;
    const char *id;
    do
        id = core_keep_text(core,
                            memory_format("%s_%s_%" PRId64, prefix, core->token, ++core->id_count));
    while (table_get(&state->history.message_ids, id) || table_get(&state->history.call_ids, id) ||
           table_get(&state->history.answers, id) || transcript_find(&state->transcript, id));
    return id;
}
