/* A run that outlives its holder. With its events go the agent's id for the last of them, and what
 * the holder knows of the run that no event shows. The next holder reads on from there. */
#include <stdlib.h>

#include "base/json/json_build.h"
#include "base/memory.h"
#include "core/agent/upstream/upstream_input.h"
#include "core/internal.h"

enum {
    /* In case it is the run that brings its holders down. */
    RESUMES_MAX = 20
};

/* The keys are part of the stored format. */
static const struct {
    const char *key;
    size_t offset;
} kept_members[] = {
    {"ending", offsetof(struct upstream_attempt, ending)},
    {"usage", offsetof(struct upstream_attempt, usage)},
    {"metadata", offsetof(struct upstream_attempt, metadata)},
    {"baseState", offsetof(struct upstream_attempt, base_state)},
    {"ownState", offsetof(struct upstream_attempt, own_state)},
    {"pauseEvents", offsetof(struct upstream_attempt, pause_events)},
};

static cJSON **kept_member(struct core *core, size_t index)
{
    return (cJSON **)((char *)&core->upstream + kept_members[index].offset);
}

static void add_changed_members(struct core *core, cJSON *cursor)
{
    for (size_t index = 0; index < COUNT_OF(kept_members); index++) {
        const char *key = kept_members[index].key;
        const cJSON *value = *kept_member(core, index);
        if (!json_equal(value, json_get(core->state->turn.cursor, key)))
            json_set(cursor, key, value ? json_copy(value) : cJSON_CreateNull());
    }
}

static void add_cursor(struct core *core, const char *event_id, const cJSON *reading)
{
    cJSON *cursor = json_build("{cursor: %p, reading: %p}",
                               event_id ? cJSON_CreateString(event_id) : cJSON_CreateNull(),
                               json_copy(reading));
    if (core->upstream.has_changed)
        add_changed_members(core, cursor);
    core->upstream.has_changed = false;
    if (cursor->child->next)
        core->upstream.bytes += json_size(cursor);
    state_apply_cursor(core->state, cursor);
    batch_add_cursor(&core->output->batch, cursor);
}

static const char *last_event_id(const struct core *core)
{
    return json_get_string(core->state->turn.cursor, "cursor");
}

void upstream_take_cursor(struct core *core, const struct upstream_cursor *cursor)
{
    add_cursor(core, cursor->event_id, cursor->reading);
    if (core->paused)
        upstream_hand_over(core);
}

void upstream_open_splice(struct core *core, const struct event *delta, size_t room_bytes)
{
    core_open_splice(core, delta, room_bytes);
    if (!core->paused && !core->upstream.has_changed)
        core->output->spliced.cursor = core->state->turn.cursor;
}

/* With no line before it, a cursor would be written at once, and the next delta merged into it. */
bool upstream_splice_cursor(struct core_output *output, const struct upstream_cursor *cursor)
{
    if (!output->spliced.cursor || !cursor->event_id || cursor->reading ||
        !output->batch.lines.length)
        return false;
    cJSON *entry = cJSON_CreateObject();
    json_set_string(entry, "cursor", cursor->event_id);
    json_set_string(output->spliced.cursor, "cursor", cursor->event_id);
    batch_add_cursor(&output->batch, entry);
    return true;
}

void upstream_note_change(struct core *core)
{
    core->upstream.has_changed = true;
    if (last_event_id(core))
        add_cursor(core, last_event_id(core), NULL);
}

static bool can_resume(const struct core *core)
{
    const struct turn *turn = &core->state->turn;
    return last_event_id(core) && turn->resume_count < RESUMES_MAX && core->agent &&
           core->agent->upstream &&
           (core->agent->upstream_resumes || json_get(json_get(turn->cursor, "reading"), "relay"));
}

bool upstream_resume(struct core *core)
{
    const struct turn *turn = &core->state->turn;
    for (size_t index = 0; index < COUNT_OF(kept_members); index++)
        json_replace(kept_member(core, index), json_get(turn->cursor, kept_members[index].key));
    if (!can_resume(core))
        return false;
    core_record(core, &(struct record){.type = RECORD_MODEL_RESUMED});
    core_start_effect(core,
                      (struct effect){turn->model.running_offset,
                                      .intent_offset = core->state->offset, .asks_agent = true});
    return true;
}

void upstream_hand_over(struct core *core)
{
    if (can_resume(core) && !core->upstream.ending)
        core_end_effect(core, core->state->turn.model.running_offset);
}

/* The request is the one that began the run, so it leaves out what that has written. */
void upstream_make_resumption(const struct core *core, struct effect_request *request)
{
    const struct transcript *transcript = &core->state->transcript;
    const struct draft *draft = &transcript->draft;
    struct state before = *core->state;
    struct list *messages = &before.transcript.messages;
    *messages = (struct list){0};
    size_t count = draft->changes_messages ? draft->untouched_count : transcript->messages.count;
    for (size_t index = 0; index < count; index++)
        list_append(messages, transcript->messages.items[index]);
    LIST_EACH (struct message, message, &draft->displaced)
        list_append(messages, message);
    before.transcript.state = (cJSON *)transcript_settled_state(transcript);
    upstream_input_write(&request->pieces, &request->body, &before, core->thread_id);
    list_free(messages);
    request->cursor = (struct upstream_cursor){last_event_id(core),
                                               json_get(core->state->turn.cursor, "reading")};
}
