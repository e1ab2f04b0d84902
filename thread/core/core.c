#include "core/core.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agui/items.h"
#include "agui/snapshot.h"
#include "base/memory.h"
#include "base/timestamp.h"
#include "core/agent/overrides.h"
#include "core/need.h"
#include "core/step.h"

static void choose_agent(struct core *core)
{
    const struct agent *agent = agent_find(core->agents, core->state->turn.agent);
    core->agent = overrides_apply(&core->overridden, agent, core->agents, core->state);
}

struct core *core_create(struct state *state, struct position position, const struct list *agents,
                         const char *token, int64_t now_ms)
{
    assert(position.offset == state->offset);
    struct core *core = memory_allocate(sizeof *core);
    core->state = state;
    core->agents = agents;
    core->batch.position = position;
    core->token = memory_copy_string(token);
    core->now_ms = now_ms;
    core->signal_depth = core->turn_depth = state->causation_depth;
    /* The root keeps the deadlines of its members' approvals, and is due only once it has heard of
     * one. Format 1 has journals in which it never did. */
    core->reminds_parent = expiry_earliest_ms(state) != CORE_NO_DEADLINE;
    choose_agent(core);
    if (state->turn.model.running_offset && state->turn.upstream_run_id)
        upstream_recover(core);
    else if (state->turn.model.running_offset)
        answer_recover(core);
    calls_recover(core);
    tasks_recover(core);
    core_tick(core, now_ms);
    return core;
}

void core_free(struct core *core)
{
    upstream_forget(core);
    overrides_release(&core->overridden);
    batch_free(&core->batch);
    free(core->token);
    free(core->announced_id);
    json_free(core->answer_data);
    buffer_free(&core->withheld_text);
    free(core);
}

struct batch *core_batch(struct core *core)
{
    return &core->batch;
}

void core_tick(struct core *core, int64_t now_ms)
{
    core->now_ms = now_ms;
    turn_advance(core);
}

bool core_needs_history(const struct core *core)
{
    const struct state *state = core->state;
    return (state->awake || state->family.outbox.count) &&
           !need_is_met_for_turn(state, core->agent);
}

void core_pause(struct core *core)
{
    core->paused = true;
}

void core_withdraw(struct core *core)
{
    assert(core->paused && core->state->turn.model.running_offset);
    core_close_items(core);
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "code", "withdrawn");
    json_set_boolean(payload, "unsent", true);
    core_record(core, RECORD_MODEL_FAILED, payload);
}

void core_consider_deadline(int64_t *deadline_ms, bool applies, int64_t time_ms)
{
    if (applies && (*deadline_ms == CORE_NO_DEADLINE || time_ms < *deadline_ms))
        *deadline_ms = time_ms;
}

static bool awaits_retry(const struct attempts *attempts)
{
    return attempts->count > 0 && !attempts->running_offset;
}

int64_t core_deadline_ms(const struct core *core)
{
    const struct turn *turn = &core->state->turn;
    int64_t deadline_ms = CORE_NO_DEADLINE;
    if (core_needs_history(core))
        return deadline_ms;
    LIST_EACH (const struct task, task, &core->state->tasks)
        core_consider_deadline(&deadline_ms, !core->paused && awaits_retry(&task->attempts),
                               task->attempts.next_ms);
    if (core->paused || state_turn_status(core->state) != TURN_OPEN)
        return deadline_ms;
    int64_t announce_ms = announce_deadline_ms(core), quiet_ms = turn_deadline_ms(core);
    core_consider_deadline(&deadline_ms, announce_ms != CORE_NO_DEADLINE, announce_ms);
    core_consider_deadline(&deadline_ms, quiet_ms != CORE_NO_DEADLINE, quiet_ms);
    core_consider_deadline(&deadline_ms, awaits_retry(&turn->model), turn->model.next_ms);
    int64_t expiry_ms = core_expiry_ms(core);
    core_consider_deadline(&deadline_ms, expiry_ms != CORE_NO_DEADLINE, expiry_ms);
    LIST_EACH (const struct call, call, &turn->calls)
        core_consider_deadline(&deadline_ms,
                               call->status == CALL_ALLOWED && awaits_retry(&call->attempts),
                               call->attempts.next_ms);
    return deadline_ms;
}

/* Takes `record` over. */
static void add_record(struct core *core, cJSON *record)
{
    int64_t depth = state_is_turn_record(json_get_string(record, "type")) ? core->turn_depth
                                                                          : core->signal_depth;
    char created_at[TIMESTAMP_BYTES];
    timestamp_format(created_at, core->now_ms);
    if (depth)
        json_set_integer(record, "causationDepth", depth);
    json_set_integer(record, "offset", core->state->offset + 1);
    json_set_string(record, "createdAt", created_at);

    batch_add(&core->batch, ENTRY_RECORD, record);
    bool applied = state_apply_record(core->state, record);
    assert(applied);
    (void)applied;
    json_free(record);
}

void core_record(struct core *core, const char *type, cJSON *payload)
{
    cJSON *record = cJSON_CreateObject();
    json_set_string(record, "type", type);
    json_set(record, "payload", payload);
    add_record(core, record);
    if (strcmp(type, RECORD_TURN_STARTED) == 0)
        choose_agent(core);
}

void core_record_event(struct core *core, const cJSON *event)
{
    add_record(core, json_copy(event));
    choose_agent(core);
}

void core_event(struct core *core, const struct event *event)
{
    struct event stored = *event;
    cJSON *reduced = snapshot_reduce(&core->state->transcript, event);
    if (reduced)
        event_read(&stored, reduced);
    batch_add_event(&core->batch, &stored);
    struct error error;
    state_apply_event(core->state, &stored, &error);
    json_free(reduced);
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
    if (core->state->awake)
        return;
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "type", type);
    core_record(core, RECORD_SIGNAL_ACCEPTED, payload);
}

cJSON *core_usage_entries(const struct usage *usage, const struct agent_model *model)
{
    cJSON *entry = usage_to_json(usage, model->api, model->name);
    cJSON *entries = entry ? cJSON_CreateArray() : NULL;
    if (entry)
        json_append(entries, entry);
    return entries;
}

char *core_make_id(struct core *core, const char *prefix)
{
    /* A client that has seen one id can guess the next, and may have taken it. */
    for (;;) {
        char *id = memory_format("%s_%s_%" PRId64, prefix, core->token, ++core->id_count);
        const struct state *state = core->state;
        if (!table_get(&state->history.message_ids, id) &&
            !table_get(&state->history.call_ids, id) && !table_get(&state->history.answers, id) &&
            !transcript_find(&state->transcript, id))
            return id;
        free(id);
    }
}

const struct agent *core_agent(const struct core *core)
{
    return core->agent;
}
