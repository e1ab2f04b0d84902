#include "core/need.h"

#include "base/memory.h"
#include "core/record/record.h"
#include "core/state/unsummarised.h"
#include "core/stream/stream_event.h"
#include "core/tree/branches.h"

static void add(struct list *ids, const char *id)
{
    if (id)
        list_append(ids, (char *)id);
}

static void add_each(struct list *ids, const cJSON *array)
{
    JSON_EACH (item, array)
        add(ids, json_get_string(item, "id"));
}

void need_list_record_ids(const struct record *record, struct list *ids)
{
    static const char *const strings[] = {"id", "runId", "messageId", "childId"};
    static const char *const objects[] = {"message", "withheld", "interrupt"};
    const cJSON *payload = record->payload;
    add(ids, json_get_string(record->json, "idempotencyKey"));
    if (record->type == RECORD_APPENDED)
        return;
    for (size_t index = 0; index < COUNT_OF(strings); index++)
        add(ids, json_get_string(payload, strings[index]));
    for (size_t index = 0; index < COUNT_OF(objects); index++)
        add(ids, json_get_string(json_get(payload, objects[index]), "id"));
    add_each(ids, json_get(payload, "messages"));
    add_each(ids, json_get(payload, "interrupts"));
    JSON_EACH (ask, json_get(payload, "asks"))
        add(ids, json_get_string(json_get(ask, "interrupt"), "id"));
}

void need_list_signal_ids(const struct state *state, const struct signal *signal, struct list *ids)
{
    if (signal->mode != RUN_ONLY_CONNECTS) {
        add(ids, signal->id);
        add(ids, signal->run_id);
    }
    add(ids, signal->message_id);
    if (signal->type == SIGNAL_REPORT)
        add(ids, signal->thread_id);
    if (signal->forwarded)
        add(ids, state->pause_id);
    LIST_EACH (const struct answer, answer, &signal->answers)
        add(ids, answer->interrupt_id);
    JSON_EACH (event, signal->events) {
        add(ids, json_get_string(event, "idempotencyKey"));
        add(ids, stream_event_summarized_id(event));
    }
    LIST_EACH (const struct message, message, &signal->messages) {
        if (!table_get(&state->history.message_ids, message->id))
            add(ids, message->id);
    }
}

/* A run with nothing new starts a turn if it holds all but reasoning and activity, which is all
 * that the earlier part may have. */
static bool may_hold_conversation(const struct state *state, const struct signal *signal)
{
    if (signal->mode != RUN_ASKS_FOR_WORK || !state->transcript.unloaded_count)
        return false;
    size_t count = 0;
    LIST_EACH (const struct message, message, &signal->messages) {
        if (!table_get(&state->history.message_ids, message->id))
            return false;
    }
    LIST_EACH (const struct message, message, &state->transcript.messages)
        count += !message_is_aside(message);
    return count <= signal->messages.count;
}

/* The index has no id that a message was given as it lay on a left branch. */
static bool is_of_unloaded_record(const struct state *state, const char *id)
{
    int64_t offset = branches_offset_in_id(id);
    return offset > 0 && offset <= state->history.base_offset;
}

/* A branch with none of the thread's messages starts at its root. */
static bool lacks_branch(const struct state *state, const struct signal *signal)
{
    bool needs_root = signal->names_branch && state->transcript.unloaded_count;
    LIST_EACH (const struct message, message, &signal->messages) {
        if (is_of_unloaded_record(state, message->id))
            return true;
        needs_root &= message_is_aside(message) || message_is_instruction(message) ||
                      !(branches_find(state, message->id) || state_find_queued(state, message->id));
    }
    return needs_root || is_of_unloaded_record(state, signal->message_id);
}

/* No index has the ids of a fork's origin. */
static bool lacks_origin(const struct state *state, const struct signal *signal)
{
    if (!state->origin || !state->history.base_offset || signal_is_internal(signal))
        return false;
    LIST_EACH (const struct message, message, &signal->messages) {
        if (!table_get(&state->history.message_ids, message->id))
            return true;
    }
    JSON_EACH (event, signal->events) {
        if (stream_event_summarized_id(event))
            return true;
    }
    return signal->type == SIGNAL_DETACH ||
           (signal->message_id && !branches_find(state, signal->message_id));
}

/* A state that a client posts is merged from the last message that the client holds whole. */
bool need_is_met_for_signal(const struct state *state, const struct signal *signal)
{
    if (may_hold_conversation(state, signal) || lacks_branch(state, signal) ||
        lacks_origin(state, signal))
        return false;
    if (!state->history.base_offset || signal->mode == RUN_ONLY_CONNECTS ||
        json_is_empty(signal->state))
        return true;
    for (size_t index = signal->messages.count; index-- > 0;) {
        const struct message *held = signal->messages.items[index];
        const struct message *own = transcript_find(&state->transcript, held->id);
        if (own && !own->drafted && !message_is_aside(own) && !message_is_instruction(own) &&
            message_same_content(own, held))
            return true;
    }
    return json_equal(signal->state, state->transcript.state);
}

static bool has_question(const struct list *messages)
{
    for (size_t index = messages->count; index-- > 0;) {
        if (((const struct message *)messages->items[index])->role == ROLE_USER)
            return true;
    }
    return false;
}

bool need_is_met_for_turn(const struct state *state, const struct agent *agent)
{
    if (!state->transcript.unloaded_count || state_turn_status(state) != TURN_OPEN || !agent)
        return true;
    const struct plan *plan = state->turn.plan;
    if (agent->upstream || agent->has_handoff || (plan && plan->hands_off) ||
        (agent->plan && state->family.parent.hands_off))
        return false;
    if (agent->plan || plan)
        return has_question(&state->transcript.messages);
    return unsummarised_are_known(state);
}
