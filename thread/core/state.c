#include "core/state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

bool state_apply(struct state *state, const struct entry *entry)
{
    if (entry->kind == ENTRY_RECORD)
        return state_apply_record(state, entry->json);
    if (entry->kind == ENTRY_EVENT)
        transcript_apply(&state->transcript, &entry->event);
    return true;
}

enum turn_status state_turn_status(const struct state *state)
{
    return state->turn.outcome ? state->turn.outcome->status : TURN_NONE;
}

struct call *state_find_call(const struct state *state, const char *id)
{
    LIST_EACH (struct call, call, &state->turn.calls) {
        if (text_equal(call->id, id))
            return call;
    }
    return NULL;
}

struct message *state_find_queued(const struct state *state, const char *id)
{
    LIST_EACH (const struct arrival, arrival, &state->queue) {
        LIST_EACH (struct message, message, &arrival->messages) {
            if (text_equal(message->id, id))
                return message;
        }
    }
    return NULL;
}

size_t state_count_calls(const struct state *state, enum call_status status)
{
    size_t count = 0;
    LIST_EACH (const struct call, call, &state->turn.calls)
        count += call->status == status;
    return count;
}

bool state_has_running_attempt(const struct state *state)
{
    LIST_EACH (const struct call, call, &state->turn.calls) {
        if (call->attempts.running_offset)
            return true;
    }
    return state->turn.model.running_offset != 0;
}

/* The content goes in as its FNV-1a hash, so that the set stays small. */
static char *delivery_key(const char *run_id, const struct message *message)
{
    struct buffer content = {0};
    buffer_append_string(&content, buffer_string(&message->text));
    json_write(&content, message->parts);
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t index = 0; index < content.length; index++)
        hash = (hash ^ (unsigned char)content.data[index]) * 0x100000001b3;
    buffer_free(&content);
    return memory_format("%" PRIx64 "\xff%s\xff%s", hash, run_id, message->id);
}

void state_note_delivery(struct state *state, const char *run_id, const struct message *message)
{
    char *key = delivery_key(run_id, message);
    table_add(&state->deliveries, key);
    free(key);
}

bool state_was_delivered(const struct state *state, const char *run_id,
                         const struct message *message)
{
    char *key = delivery_key(run_id, message);
    bool delivered = table_get(&state->deliveries, key) != NULL;
    free(key);
    return delivered;
}

void state_list_messages(const struct state *state, struct list *messages)
{
    LIST_EACH (struct message, message, &state->transcript.messages)
        list_append(messages, message);
    LIST_EACH (const struct arrival, arrival, &state->queue) {
        LIST_EACH (struct message, message, &arrival->messages)
            list_append(messages, message);
    }
}

cJSON *state_interrupts(const struct state *state)
{
    cJSON *interrupts = cJSON_CreateArray();
    LIST_EACH (const struct call, call, &state->turn.calls) {
        if (call->status == CALL_AWAITS_APPROVAL)
            json_append(interrupts, json_copy(call->interrupt));
    }
    return interrupts;
}

cJSON *state_pending_call_ids(const struct state *state)
{
    cJSON *ids = cJSON_CreateArray();
    LIST_EACH (const struct call, call, &state->turn.calls) {
        if (call->status == CALL_AWAITS_CLIENT)
            json_append(ids, cJSON_CreateString(call->id));
    }
    return ids;
}

int64_t state_settled_offset(const struct state *state)
{
    return state->turn.model.running_offset ? state->turn.model.running_offset : state->offset;
}

void state_free_arrival(struct arrival *arrival)
{
    message_list_free(&arrival->messages);
    free(arrival->agent);
    free(arrival->run_id);
    json_free(arrival->client);
    free(arrival);
}

void state_clear_calls(struct turn *turn)
{
    LIST_EACH (struct call, call, &turn->calls) {
        free(call->id);
        json_free(call->interrupt);
        free(call->idempotency_key);
        free(call);
    }
    list_free(&turn->calls);
}

void state_clear_turn(struct turn *turn)
{
    state_clear_calls(turn);
    LIST_EACH (char, run_id, &turn->run_ids)
        free(run_id);
    list_free(&turn->run_ids);
    free(turn->agent);
    json_free(turn->client);
    free(turn->answer_id);
    free(turn->reasoning_id);
    *turn = (struct turn){0};
}

static void free_memories(struct state *state)
{
    LIST_EACH (struct outcome, outcome, &state->outcomes) {
        free(outcome->code);
        free(outcome->message);
        free(outcome);
    }
    list_free(&state->outcomes);

    struct list values = {0};
    table_values(&state->signals, &values);
    LIST_EACH (char, message_id, &values)
        free(message_id);
    list_free(&values);
    table_values(&state->answers, &values);
    LIST_EACH (cJSON, answer, &values)
        json_free(answer);
    list_free(&values);

    table_free(&state->outcome_of_message);
    table_free(&state->message_ids);
    table_free(&state->call_ids);
    table_free(&state->ended_run_ids);
    table_free(&state->deliveries);
    table_free(&state->signals);
    table_free(&state->answers);
}

void state_free(struct state *state)
{
    transcript_free(&state->transcript);
    LIST_EACH (struct arrival, arrival, &state->queue)
        state_free_arrival(arrival);
    list_free(&state->queue);
    state_clear_turn(&state->turn);
    json_free(state->client);
    free(state->run_id);
    json_free(state->run_usage);
    json_free(state->usage);
    free_memories(state);
    *state = (struct state){0};
}
