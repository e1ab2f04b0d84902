#include "core/state/checkpoint.h"

#include <assert.h>
#include <string.h>

#include "base/json/json_build.h"
#include "base/memory.h"
#include "core/state/unsummarised.h"
#include "core/tree/branches.h"

enum {
    RECENT_BYTES_MAX = 16 * 1024
};

enum field_type {
    TYPE_STRING,
    TYPE_JSON,
    TYPE_INTEGER,
    TYPE_BOOLEAN,
};

// clang-format off
#define FIELD(key, type, member) {key, type, offsetof(struct state, member)}
// clang-format on

/* The keys are part of the stored format. A value that is empty, 0 or false is left out. */
static const struct checkpoint_field {
    const char *key;
    enum field_type type;
    size_t offset;
} fields[] = {
    FIELD("offset", TYPE_INTEGER, offset),
    FIELD("journalBytes", TYPE_INTEGER, journal_bytes),
    FIELD("owner", TYPE_STRING, owner),
    FIELD("tenant", TYPE_STRING, tenant),
    FIELD("ownersTenant", TYPE_STRING, owners_tenant),
    FIELD("upstreamThreadId", TYPE_STRING, upstream_thread_id),
    FIELD("asked", TYPE_STRING, asked_agents),
    FIELD("askedSinceMove", TYPE_STRING, asked_since_move),
    FIELD("renewedIds", TYPE_JSON, renewed_ids),
    FIELD("origin", TYPE_JSON, origin),
    FIELD("originOffset", TYPE_INTEGER, origin_offset),
    FIELD("parentId", TYPE_STRING, listing.parent_id),
    FIELD("readOnly", TYPE_BOOLEAN, only_reads),
    FIELD("firstAgent", TYPE_STRING, listing.agent),
    FIELD("name", TYPE_STRING, listing.name),
    FIELD("archived", TYPE_BOOLEAN, listing.archived),
    FIELD("metadata", TYPE_JSON, listing.metadata),
    FIELD("ratings", TYPE_JSON, listing.ratings),
    FIELD("createdAt", TYPE_STRING, listing.created_at),
    FIELD("updatedAt", TYPE_STRING, listing.updated_at),
    FIELD("agent", TYPE_STRING, turn.agent),
    FIELD("client", TYPE_JSON, client),
    FIELD("configuration", TYPE_JSON, configuration),
    FIELD("catalogs", TYPE_JSON, catalogs),
    FIELD("usage", TYPE_JSON, usage),
    FIELD("causationDepth", TYPE_INTEGER, causation_depth),
    FIELD("pauseId", TYPE_STRING, pause_id),
    FIELD("queuedAtMs", TYPE_INTEGER, queued_ms),
    FIELD("restedAtMs", TYPE_INTEGER, rested_ms),
    FIELD("wokenOffset", TYPE_INTEGER, woken_offset),
    FIELD("runId", TYPE_STRING, run_id),
    FIELD("runUsage", TYPE_JSON, run_usage),
    FIELD("turnWasOpen", TYPE_BOOLEAN, turn_was_open),
    FIELD("disordered", TYPE_BOOLEAN, disordered),
    FIELD("wasDisordered", TYPE_BOOLEAN, was_disordered),
    FIELD("hasLostMessages", TYPE_BOOLEAN, has_lost_messages),
    FIELD("hasHadMessages", TYPE_BOOLEAN, history.has_had_messages),
};

/* A member's thread has one turn, so it would gain nothing. */
bool checkpoint_is_possible(const struct state *state)
{
    return state->offset && !state->awake && state_is_tidy(state) && !state->tasks.count &&
           !state->queue.count && !state->questions.count && !state->family.parent.id &&
           !state->omits_shared_state;
}

static void write_field(cJSON *json, const struct checkpoint_field *field, const void *value)
{
    if (field->type == TYPE_STRING)
        json_set_string(json, field->key, *(char *const *)value);
    else if (field->type == TYPE_JSON)
        json_set_copy(json, field->key, *(cJSON *const *)value);
    else if (field->type == TYPE_INTEGER && *(const int64_t *)value)
        json_set_integer(json, field->key, *(const int64_t *)value);
    else if (field->type == TYPE_BOOLEAN && *(const bool *)value)
        json_set_boolean(json, field->key, true);
}

static void read_field(const cJSON *json, const struct checkpoint_field *field, void *value)
{
    if (field->type == TYPE_STRING)
        memory_replace_string(value, json_get_string(json, field->key));
    else if (field->type == TYPE_JSON)
        json_replace(value, json_get(json, field->key));
    else if (field->type == TYPE_INTEGER)
        *(int64_t *)value = json_get_integer(json, field->key, 0);
    else
        *(bool *)value = json_get_boolean(json, field->key, false);
}

/* With these a turn needs no record from before the summary, however large. Of the summary's last
 * message only the id matters. Notices of omissions are not carried, and would be given again. */
static cJSON *list_recent(const struct state *state)
{
    struct list messages = {0};
    const struct summary *summary = unsummarised_list(state, &messages);
    bool is_carried = summary && !state->history.omissions.count;
    cJSON *recent = is_carried
                        ? json_build("[{id: %s, role: user, content: %s}]", summary->through_id, "")
                        : NULL;
    for (size_t index = 0, bytes = 0; recent && index < messages.count; index++) {
        cJSON *json = message_to_json(messages.items[index], MESSAGE_STORED);
        bytes += json_size(json);
        json_append(recent, json);
        if (bytes > RECENT_BYTES_MAX)
            json_replace(&recent, NULL);
    }
    list_free(&messages);
    return recent;
}

/* What a prompt needs of the time before it. */
static void write_context(cJSON *json, const struct state *state)
{
    json_set(json, "recent", list_recent(state));
    cJSON *instructions = cJSON_AddArrayToObject(json, "instructions");
    struct list messages = {0};
    state_list_instructions(state, &messages);
    LIST_EACH (const struct message, message, &messages)
        json_append(instructions, message_to_json(message, MESSAGE_STORED));
    list_free(&messages);
    cJSON *contexts = cJSON_AddArrayToObject(json, "contexts");
    LIST_EACH (const char, text, &state->contexts)
        json_append(contexts, cJSON_CreateString(text));
    const struct summary *summary = list_last(&state->history.summaries);
    json_set_string(json, "summary", summary ? summary->text : NULL);
    json_set_string(json, "summaryThroughId", summary ? summary->through_id : NULL);
}

static bool read_messages(const cJSON *array, struct list *messages)
{
    JSON_EACH (item, array) {
        struct error error;
        struct message *message = message_parse(item, MESSAGE_STORED, &error);
        if (!message)
            return false;
        list_append(messages, message);
    }
    return true;
}

static bool read_context(struct state *state, const cJSON *json)
{
    if (!read_messages(json_get(json, "instructions"), &state->history.instructions) ||
        !read_messages(json_get(json, "recent"), &state->history.recent))
        return false;
    JSON_EACH (text, json_get(json, "contexts")) {
        if (!cJSON_IsString(text))
            return false;
        list_append(&state->contexts, memory_copy_string(text->valuestring));
    }
    const char *summary = json_get_string(json, "summary");
    state->history.inherits_summary = summary != NULL;
    if (summary)
        history_add_summary(&state->history, json_get_string(json, "summaryThroughId"), summary);
    return true;
}

void checkpoint_write(struct buffer *output, const struct state *state)
{
    assert(checkpoint_is_possible(state));
    const struct transcript *transcript = &state->transcript;
    cJSON *json = cJSON_CreateObject();
    json_set_boolean(json, "hasState", transcript->state != NULL);
    for (size_t index = 0; index < COUNT_OF(fields); index++)
        write_field(json, &fields[index], (const char *)state + fields[index].offset);
    json_set_string(json, "recordTime", state->record_time);
    json_set_boolean(json, "hasRested", state->update == UPDATE_REST);
    json_set_integer(json, "messageCount",
                     (int64_t)(transcript->unloaded_count + transcript->messages.count));
    json_set_integer(
        json, "descendantCount",
        (int64_t)(state->history.unloaded_descendant_count + state->family.descendant_ids.count));
    json_set(json, "lastTurn", outcome_to_json(state->turn.outcome));
    write_context(json, state);
    json_write(output, json);
    json_free(json);
}

bool checkpoint_has_shared_state(const struct buffer *json)
{
    static const char start[] = "{\"hasState\":true";
    return strncmp(buffer_string(json), start, strlen(start)) == 0;
}

static void read_last_turn(struct state *state, const cJSON *json)
{
    struct outcome *outcome = memory_allocate(sizeof *outcome);
    *outcome = (struct outcome){outcome_status_parse(json_get_string(json, "status")),
                                memory_copy_string(json_get_string(json, "code")),
                                .message = memory_copy_string(json_get_string(json, "message"))};
    list_append(&state->history.outcomes, outcome);
    state->turn.outcome = outcome;
    state->history.lacks_turn = true;
}

bool checkpoint_read(struct state *state, const cJSON *json, cJSON *shared_state)
{
    for (size_t index = 0; index < COUNT_OF(fields); index++)
        read_field(json, &fields[index], (char *)state + fields[index].offset);
    const char *time = json_get_string(json, "recordTime");
    *stpncpy(state->record_time, time ? time : "", sizeof state->record_time - 1) = '\0';
    state->update = json_get_boolean(json, "hasRested", false) ? UPDATE_REST : UPDATE_NONE;
    state->history.base_offset = state->offset;
    state->history.unloaded_descendant_count = (size_t)json_get_integer(json, "descendantCount", 0);
    state->transcript.unloaded_count = (size_t)json_get_integer(json, "messageCount", 0);
    versions_start(&state->history.versions, shared_state);
    transcript_set_state(&state->transcript, shared_state);
    if (json_get(json, "lastTurn"))
        read_last_turn(state, json_get(json, "lastTurn"));
    return state->offset > 0 && read_context(state, json);
}

static bool has_message(const struct state *state, const char *id)
{
    return transcript_find(&state->transcript, id) || state_find_queued(state, id);
}

static bool has_loaded_what_changes(const struct state *state, const struct settlement *settlement)
{
    return !settlement->keeps.is_set ||
           (size_t)settlement->keeps.value >= state->transcript.unloaded_count;
}

static bool can_apply_record(const struct state *state, const struct record *record)
{
    const struct transcript *transcript = &state->transcript;
    const cJSON *stand_in;
    switch (record->type) {
    case RECORD_ORIGIN_COPIED:
        return state->history.base_offset == state->origin_offset;
    case RECORD_MESSAGES_QUEUED:
        return !record->messages_queued.question_id ||
               has_message(state, record->messages_queued.question_id);
    case RECORD_HEAD_MOVED:
        return branches_find(state, record->head_moved.message_id);
    case RECORD_REWOUND:
        return has_message(state, record->rewound.message_id);
    case RECORD_MESSAGE_REMOVED:
        return has_message(state, record->message_removed.message_id);
    case RECORD_SIGNAL_ACCEPTED:
        return !record->signal_accepted.message_id || !record->signal_accepted.run_id ||
               has_message(state, record->signal_accepted.message_id);
    case RECORD_MODEL_FINISHED:
        return has_loaded_what_changes(state, &record->model_finished.settlement);
    case RECORD_MODEL_FAILED:
        return has_loaded_what_changes(state, &record->model_failed.settlement);
    case RECORD_CALL_PLANNED:
        return transcript_find_call(transcript, record->call_planned.call_id);
    case RECORD_PROGRAM_CALLED:
        return transcript_find_call(transcript, record->program_called.call_id);
    case RECORD_CALL_FINISHED:
        return transcript_find_call(transcript, record->call_finished.call_id);
    case RECORD_INTERRUPT_ANSWERED:
        stand_in = json_first(record->interrupt_answered.messages);
        return !stand_in ||
               transcript_find_call(transcript, json_get_string(stand_in, "toolCallId"));
    case RECORD_CHILD_ORDERED:
        return family_find_child(&state->family, record->child_ordered.child_id);
    case RECORD_CHILD_REPORTED:
        return family_find_child(&state->family, record->child_reported.child_id);
    case RECORD_TURN_RESUMED:
        return !state->history.lacks_turn;
    default:
        return true;
    }
}

bool checkpoint_can_apply(const struct state *state, const struct entry *entry)
{
    if (!state->history.base_offset)
        return true;
    if (entry->kind == ENTRY_RECORD)
        return can_apply_record(state, &entry->record);
    /* An upstream agent is sent the whole conversation, and its events may change any of it. A
     * cursor says that more may come, at once if the reader takes the run over. */
    return entry->kind == ENTRY_VERDICT || !state->turn.model.running_offset ||
           !state->turn.upstream_run_id || !state->transcript.unloaded_count;
}

/* No record since the checkpoint has changed the turn, or that record could not have been applied.
 */
static void take_turn(struct state *state, struct state *earlier)
{
    struct turn stub = state->turn;
    state->turn = earlier->turn;
    earlier->turn = stub;
    list_prepend(&state->family.children, &earlier->family.children);
}

void checkpoint_prepend(struct state *state, struct state *earlier)
{
    assert(earlier->offset == state->history.base_offset);
    size_t added_count = earlier->transcript.messages.count;
    if (state->history.lacks_turn) {
        take_turn(state, earlier);
    } else {
        state->turn.first_position += added_count;
        LIST_EACH (struct rejection, rejection, &state->turn.rejections)
            rejection->position += added_count;
    }
    branches_join(state, earlier);
    transcript_prepend(&state->transcript, &earlier->transcript);
    history_prepend(&state->history, &earlier->history, added_count);
    list_prepend(&state->family.descendant_ids, &earlier->family.descendant_ids);
    table_merge(&state->family.descendants, &earlier->family.descendants, NULL);
}
