/* What the records of signals and messages do to the state. */
#include "core/state/fold.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agui/json_diff.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/state/forwarded.h"
#include "core/state/record.h"

struct message *fold_take_message(struct state *state, const cJSON *json)
{
    struct error error;
    struct message *message = message_parse(json, MESSAGE_STORED, &error);
    if (!message)
        return NULL;
    state->history.has_had_messages = true;
    table_add(&state->history.message_ids, message->id);
    if (!transcript_find(&state->transcript, message->id))
        versions_note_message(&state->history.versions, message->id);
    LIST_EACH (const struct tool_call, call, &message->calls)
        table_add(&state->history.call_ids, call->id);
    return message;
}

void fold_put_message(struct state *state, struct message *message)
{
    const struct list *messages = &state->transcript.messages;
    transcript_put(&state->transcript, message);
    if (message->role != ROLE_TOOL || list_last(messages) == message)
        return;
    /* A result goes in front of reasoning if it comes as an event, but behind it in a snapshot. */
    const struct message *next = list_at(messages, list_index(messages, message) + 1);
    if (next->role == ROLE_REASONING) {
        state->was_disordered = true;
        state->disordered |= !state->awake;
    }
}

bool fold_messages(struct state *state, const cJSON *payload)
{
    JSON_EACH (json, json_get(payload, "messages")) {
        struct message *message = fold_take_message(state, json);
        if (!message)
            return false;
        fold_put_message(state, message);
    }
    return true;
}

static bool fold_thread_created(struct state *state, const cJSON *payload)
{
    memory_replace_string(&state->owner, json_get_string(payload, "owner"));
    memory_replace_string(&state->upstream_thread_id, json_get_string(payload, "upstreamThreadId"));
    fold_parent(state, json_get(payload, "parent"));
    return state->offset == 1;
}

/* Returns whether the record's run brought any. Older journals have them in the record itself. */
static bool take_forwarded(struct state *state, const cJSON *payload)
{
    const cJSON *props = json_get(payload, "forwardedProps");
    forwarded_add(state, state->offset, props);
    return props || json_get_boolean(payload, "forwards", false);
}

static bool fold_messages_queued(struct state *state, const cJSON *payload)
{
    struct arrival *arrival = memory_allocate(sizeof *arrival);
    list_append(&state->queue, arrival);
    arrival->agent = memory_copy_string(json_get_string(payload, "agent"));
    arrival->run_id = memory_copy_string(json_get_string(payload, "runId"));
    arrival->parent_run_id = memory_copy_string(json_get_string(payload, "parentRunId"));
    arrival->client = arrival->run_id ? json_copy(state->client) : NULL;
    arrival->offset = state->offset;
    take_forwarded(state, payload);
    arrival->traceparent = memory_copy_string(json_get_string(payload, "traceparent"));
    arrival->held = json_get_boolean(payload, "held", false);
    arrival->steers = json_get_boolean(payload, "steers", false);
    state->queued_ms = json_get_integer(payload, "atMs", state->queued_ms);
    JSON_EACH (json, json_get(payload, "messages")) {
        struct message *message = fold_take_message(state, json);
        if (!message)
            return false;
        list_append(&arrival->messages, message);
        if (arrival->run_id)
            state_note_delivery(state, arrival->run_id, message);
    }
    return arrival->agent != NULL;
}

static void unqueue(struct state *state, struct message *message)
{
    LIST_EACH (struct arrival, arrival, &state->queue) {
        if (list_index(&arrival->messages, message) == SIZE_MAX)
            continue;
        list_remove(&arrival->messages, message);
        bool asks = false;
        LIST_EACH (const struct message, other, &arrival->messages)
            asks |= other->role == ROLE_USER;
        arrival->held |= !asks;
        if (arrival->messages.count == 0) {
            list_remove(&state->queue, arrival);
            state_free_arrival(arrival);
        }
        break;
    }
    message_free(message);
}

/* One whose last message is not loaded ends before any that is. */
static void drop_summaries_from(struct state *state, const char *message_id)
{
    const struct transcript *transcript = &state->transcript;
    size_t first = list_index(&transcript->messages, transcript_find(transcript, message_id));
    for (size_t index = state->history.summaries.count; index-- > 0;) {
        const struct summary *summary = state->history.summaries.items[index];
        const struct message *last = transcript_find(transcript, summary->through_id);
        if (last && list_index(&transcript->messages, last) < first)
            break;
        if (last)
            history_drop_summary(&state->history, index);
    }
}

static bool fold_rewound(struct state *state, const cJSON *payload)
{
    const char *id = json_get_string(payload, "messageId");
    struct message *queued = state_find_queued(state, id);
    /* Clients keep an edited message where it was, but it may come back behind others. */
    state->disordered |= queued || json_get_boolean(payload, "reorders", false);
    if (queued) {
        unqueue(state, queued);
        return true;
    }
    if (!transcript_find(&state->transcript, id))
        return false;
    drop_summaries_from(state, id);
    transcript_rewind(&state->transcript, id);
    state->has_lost_messages = true;
    table_remove(&state->history.outcome_of_message, id);
    while (state->queue.count)
        state_free_arrival(list_remove_at(&state->queue, 0));
    return true;
}

static bool fold_message_removed(struct state *state, const cJSON *payload)
{
    transcript_remove(&state->transcript, json_get_string(payload, "messageId"));
    state->update = UPDATE_SNAPSHOT;
    return true;
}

/* A record has a state whole, or as a patch of the settled one. Returns it as a patch for the
 * caller to free, or NULL if it has neither. */
static cJSON *read_state(const struct state *state, const cJSON *object, const char *key,
                         const char *patch_key)
{
    if (state->omits_shared_state)
        return NULL;
    const cJSON *whole = json_member(object, key);
    return whole ? json_diff(transcript_settled_state(&state->transcript), whole)
                 : json_copy(json_get(object, patch_key));
}

bool fold_shared_state(struct state *state, const cJSON *payload)
{
    cJSON *patch = read_state(state, payload, "state", "statePatch");
    cJSON *undo = cJSON_CreateArray();
    bool is_valid = !patch || transcript_settle_state(&state->transcript, patch, undo);
    if (patch && is_valid)
        versions_add(&state->history.versions, undo);
    json_free(undo);
    json_free(patch);
    return is_valid;
}

static bool fold_state_replaced(struct state *state, const cJSON *payload)
{
    if (!fold_shared_state(state, payload))
        return false;
    const cJSON *client = json_get(payload, "fromClient");
    cJSON *posted = read_state(state, client, "posted", "postedPatch");
    if (client)
        versions_add_posted(&state->history.versions, posted,
                            json_get_boolean(client, "hasHistory", false));
    json_free(posted);
    if (json_get_boolean(payload, "fromParent", false))
        json_replace(&state->family.parent.given_state,
                     transcript_settled_state(&state->transcript));
    return true;
}

static bool fold_client_declared(struct state *state, const cJSON *payload)
{
    json_replace(&state->client, payload);
    return true;
}

static bool fold_signal_accepted(struct state *state, const cJSON *payload)
{
    const char *type = json_get_string(payload, "type");
    const char *id = json_get_string(payload, "id");
    const char *message_id = json_get_string(payload, "messageId");
    const char *run_id = json_get_string(payload, "runId");
    if (id && !table_get(&state->history.signals, id))
        table_put(&state->history.signals, id, memory_copy_string(message_id ? message_id : ""));
    if (run_id)
        table_add(&state->history.run_ids, run_id);
    /* A run that took an earlier message up again is no edit when it is retried after one. */
    const struct message *question = transcript_find(&state->transcript, message_id);
    if (!question)
        question = state_find_queued(state, message_id);
    if (run_id && question)
        state_note_delivery(state, run_id, question);
    if (json_get_boolean(payload, "joinsTurn", false)) {
        fold_join_turn(state, run_id, json_get_string(payload, "parentRunId"));
        /* A guard still needs those that the turn began with. */
        if (take_forwarded(state, payload) || state->turn.upstream_run_id)
            state->turn.forwarded_offset = state->offset;
    }
    if (json_get_boolean(payload, "replacesClient", false))
        json_replace(&state->turn.client, state->client);
    if (json_get(payload, "traceparent"))
        memory_replace_string(&state->turn.traceparent, json_get_string(payload, "traceparent"));
    versions_end_run(&state->history.versions);
    state->turn.set_back = false;
    if (state->family.parent.id && id)
        memory_replace_string(&state->family.parent.heard_id, id);

    if (!state->awake) {
        state->awake = true;
        state->update = UPDATE_WAKE;
        state->woken_offset = state->offset;
        state->turn_was_open = state_turn_status(state) == TURN_OPEN;
        memory_replace_string(&state->run_id, run_id);
        json_replace(&state->run_usage, NULL);
        table_free(&state->subagent_ids);
    } else if (!text_equal(type, "stop") && (message_id || !text_equal(type, "append"))) {
        state->update = UPDATE_SNAPSHOT;
    }
    return true;
}

static bool fold_rested(struct state *state, const cJSON *payload)
{
    state->rested_ms = json_get_integer(payload, "atMs", 0);
    state->listing.changed_offset = state->offset;
    state->awake = false;
    state->update = UPDATE_REST;
    return true;
}

static const struct {
    const char *type;
    bool (*fold)(struct state *state, const cJSON *payload);
} folds[] = {
    {RECORD_THREAD_CREATED, fold_thread_created},
    {RECORD_HISTORY_ADDED, fold_messages},
    {RECORD_MESSAGES_QUEUED, fold_messages_queued},
    {RECORD_REWOUND, fold_rewound},
    {RECORD_MESSAGE_REMOVED, fold_message_removed},
    {RECORD_STATE_REPLACED, fold_state_replaced},
    {RECORD_CLIENT_DECLARED, fold_client_declared},
    {RECORD_SIGNAL_ACCEPTED, fold_signal_accepted},
    {RECORD_TURN_STARTED, fold_turn_started},
    {RECORD_TURN_RESUMED, fold_turn_resumed},
    {RECORD_TURN_STEERED, fold_turn_steered},
    {RECORD_TURN_CLOSING, fold_turn_closing},
    {RECORD_TURN_ENDED, fold_turn_ended},
    {RECORD_MODEL_STARTED, fold_model_started},
    {RECORD_MODEL_FAILED, fold_model_failed},
    {RECORD_MODEL_FINISHED, fold_model_finished},
    {RECORD_OMITTED, fold_omitted},
    {RECORD_ANSWER_ACCEPTED, fold_answer_accepted},
    {RECORD_ANSWER_REJECTED, fold_answer_rejected},
    {RECORD_TASK_STARTED, fold_task_started},
    {RECORD_TASK_FAILED, fold_task_failed},
    {RECORD_TASK_FINISHED, fold_task_finished},
    {RECORD_CALL_PLANNED, fold_call_planned},
    {RECORD_CALL_ANSWERED, fold_call_answered},
    {RECORD_CALL_STARTED, fold_call_started},
    {RECORD_CALL_FAILED, fold_call_failed},
    {RECORD_CALL_FINISHED, fold_call_finished},
    {RECORD_INTERRUPT_ANSWERED, fold_interrupt_answered},
    {RECORD_ANSWERS_DELIVERED, fold_answers_delivered},
    {RECORD_ANNOUNCED, fold_announced},
    {RECORD_ANNOUNCEMENT_FAILED, fold_announcement_failed},
    {RECORD_RESTED, fold_rested},
    {RECORD_PLAN_STARTED, fold_plan_started},
    {RECORD_PLAN_FINISHED, fold_plan_finished},
    {RECORD_CHILD_STARTED, fold_child_started},
    {RECORD_CHILD_ORDERED, fold_child_ordered},
    {RECORD_CHILD_REPORTED, fold_child_reported},
    {RECORD_REPORTED, fold_reported},
};

static void touch_listing(struct state *state, const cJSON *record)
{
    struct list messages = {0};
    if (!state->listing.name)
        state_list_messages(state, &messages);
    listing_touch(&state->listing, record, &messages);
    list_free(&messages);
}

bool state_apply_record(struct state *state, const cJSON *record)
{
    const char *type = json_get_string(record, "type");
    if (!type || json_get_integer(record, "offset", 0) != state->offset + 1)
        return false;
    state->offset++;
    const char *time = json_get_string(record, "createdAt");
    snprintf(state->record_time, sizeof state->record_time, "%s", time ? time : "");
    if (state_is_turn_record(type))
        state->causation_depth = json_get_integer(record, "causationDepth", 0);
    state->was_disordered |= state->disordered;
    if (state->update == UPDATE_REST)
        state->disordered = false;
    state->update = UPDATE_NONE;

    if (text_equal(type, RECORD_THREAD_DESCRIBED)) {
        listing_describe(&state->listing, record);
        state->rested_ms = json_get_integer(json_get(record, "payload"), "atMs", 0);
        return true;
    }
    if (text_equal(type, RECORD_SIGNAL_ACCEPTED))
        touch_listing(state, record);
    /* Skipping one of the core's own types, written by a later release, would be a guess. */
    size_t prefix_length = strlen(RECORD_PREFIX);
    if (strncmp(type, RECORD_PREFIX, prefix_length) != 0) {
        fold_event(state, record);
        return true;
    }
    for (size_t index = 0; index < COUNT_OF(folds); index++) {
        if (type[prefix_length] == folds[index].type[prefix_length] &&
            text_equal(type, folds[index].type))
            return folds[index].fold(state, json_get(record, "payload"));
    }
    return false;
}
