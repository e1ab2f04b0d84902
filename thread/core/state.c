#include "core/state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agui/apply.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/fold.h"

bool state_apply_event(struct state *state, const struct event *event, struct error *error)
{
    if (event->type == EVENT_SUBAGENT_STARTED) {
        table_add(&state->subagent_ids, event->id);
        if (!state->subagents)
            state->subagents = cJSON_CreateArray();
        json_append(state->subagents, cJSON_CreateString(event->id));
    }
    return apply_event(&state->transcript, event, error);
}

bool state_apply(struct state *state, const struct entry *entry)
{
    if (entry->kind == ENTRY_RECORD)
        return state_apply_record(state, entry->json);
    struct error error;
    if (entry->kind == ENTRY_EVENT)
        state_apply_event(state, &entry->event, &error);
    return true;
}

bool state_check_access(const struct state *state, const struct sender *sender, struct error *error)
{
    return sender->is_operator || state->offset == 0 ||
           (state->owner && text_equal(state->owner, sender->user)) ||
           error_set(error, "forbidden", "this thread belongs to someone else");
}

const char *state_status(const struct state *state)
{
    if (state->awake)
        return "running";
    return state_turn_status(state) == TURN_OPEN ? "waiting" : "idle";
}

cJSON *state_row(const struct state *state, const char *thread_id)
{
    cJSON *row = listing_to_json(&state->listing, thread_id);
    json_set_string(row, "status", state_status(state));
    json_set_string(row, "owner", state->owner);
    json_set(row, "interrupts", state_has_open_interrupt(state) ? state_interrupts(state) : NULL);
    return row;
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

const cJSON *state_find_client_tool(const struct state *state, const char *name)
{
    JSON_EACH (tool, json_get(state->turn.client, "tools")) {
        if (text_equal(json_get_string(tool, "name"), name))
            return tool;
    }
    return NULL;
}

bool state_is_client_call(const struct state *state, const char *call_id)
{
    const struct tool_call *call = transcript_find_call(&state->transcript, call_id);
    return call && state_find_client_tool(state, call->name);
}

static struct question *find_question(const struct state *state, const char *key, const char *value)
{
    LIST_EACH (struct question, question, &state->questions) {
        if (!question->abandoned && text_equal(json_get_string(question->interrupt, key), value))
            return question;
    }
    return NULL;
}

struct question *state_find_question(const struct state *state, const char *interrupt_id)
{
    return find_question(state, "id", interrupt_id);
}

struct question *state_find_question_of_call(const struct state *state, const char *call_id)
{
    return find_question(state, "toolCallId", call_id);
}

bool state_has_questions(const struct state *state)
{
    const struct question *first = list_at(&state->questions, 0);
    return first && !first->abandoned;
}

bool state_has_open_interrupt(const struct state *state)
{
    LIST_EACH (const struct question, question, &state->questions) {
        if (!question->answer)
            return true;
    }
    return state_count_calls(state, CALL_AWAITS_APPROVAL) > 0;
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

void state_note_answer(struct state *state, const char *run_id, const char *interrupt_id)
{
    char *key = run_id ? memory_format("%s\xff%s", run_id, interrupt_id) : NULL;
    if (key)
        table_add(&state->deliveries, key);
    free(key);
}

bool state_was_answered(const struct state *state, const char *run_id, const char *interrupt_id)
{
    char *key = run_id ? memory_format("%s\xff%s", run_id, interrupt_id) : NULL;
    bool answered = key && table_get(&state->deliveries, key);
    free(key);
    return answered;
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
    LIST_EACH (const struct question, question, &state->questions) {
        if (!question->answer)
            json_append(interrupts, json_copy(question->interrupt));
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
    json_free(arrival->forwarded);
    free(arrival->traceparent);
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
    json_free(turn->forwarded);
    free(turn->traceparent);
    json_free(turn->result);
    free(turn->upstream_run_id);
    free(turn->answer_id);
    free(turn->reasoning_id);
    *turn = (struct turn){0};
}

void state_clear_questions(struct state *state)
{
    LIST_EACH (struct question, question, &state->questions) {
        json_free(question->interrupt);
        json_free(question->answer);
        free(question->stand_in_id);
        free(question);
    }
    list_free(&state->questions);
    state->answers_delivered = false;
    state->abandoned_turns = 0;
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
    table_free(&state->client_call_ids);
    table_free(&state->run_ids);
    table_free(&state->ended_run_ids);
    table_free(&state->subagent_ids);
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
    listing_free(&state->listing);
    free(state->owner);
    table_free(&state->announced_ids);
    state_clear_questions(state);
    json_free(state->subagents);
    free(state->run_id);
    json_free(state->run_usage);
    json_free(state->usage);
    free_memories(state);
    *state = (struct state){0};
}
