/* What each record does to the state. A record that settles what events have streamed carries all
 * of it, so the result is the same with or without those events. */
#include <stdlib.h>
#include <string.h>

#include "agui/usage.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/record.h"
#include "core/state.h"

/* Parses a stored message, and remembers its ids for the life of the thread. */
static struct message *take_message(struct state *state, const cJSON *json)
{
    struct error error;
    struct message *message = message_parse(json, MESSAGE_STORED, &error);
    if (!message)
        return NULL;
    table_add(&state->message_ids, message->id);
    LIST_EACH (const struct tool_call, call, &message->calls)
        table_add(&state->call_ids, call->id);
    return message;
}

static bool put_messages(struct state *state, const cJSON *payload)
{
    JSON_EACH (json, json_get(payload, "messages")) {
        struct message *message = take_message(state, json);
        if (!message)
            return false;
        transcript_put(&state->transcript, message);
    }
    return true;
}

static bool fold_messages_queued(struct state *state, const cJSON *payload)
{
    struct arrival *arrival = memory_allocate(sizeof *arrival);
    list_append(&state->queue, arrival);
    arrival->agent = memory_copy_string(json_get_string(payload, "agent"));
    arrival->run_id = memory_copy_string(json_get_string(payload, "runId"));
    arrival->client = arrival->run_id ? json_copy(state->client) : NULL;
    arrival->held = json_get_boolean(payload, "held", false);
    JSON_EACH (json, json_get(payload, "messages")) {
        struct message *message = take_message(state, json);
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
    transcript_rewind(&state->transcript, id);
    table_remove(&state->outcome_of_message, id);
    while (state->queue.count)
        state_free_arrival(list_remove_at(&state->queue, 0));
    return true;
}

static bool fold_state_replaced(struct state *state, const cJSON *payload)
{
    json_replace(&state->transcript.state, json_member(payload, "state"));
    return true;
}

static bool fold_client_declared(struct state *state, const cJSON *payload)
{
    json_replace(&state->client, payload);
    return true;
}

static void join_turn(struct state *state, const char *run_id)
{
    if (!run_id)
        return;
    list_append(&state->turn.run_ids, memory_copy_string(run_id));
    table_remove(&state->ended_run_ids, run_id);
}

static bool fold_signal_accepted(struct state *state, const cJSON *payload)
{
    const char *id = json_get_string(payload, "id");
    const char *message_id = json_get_string(payload, "messageId");
    const char *run_id = json_get_string(payload, "runId");
    if (id && !table_get(&state->signals, id))
        table_put(&state->signals, id, memory_copy_string(message_id ? message_id : ""));
    if (json_get_boolean(payload, "joinsTurn", false))
        join_turn(state, run_id);
    if (json_get_boolean(payload, "replacesClient", false))
        json_replace(&state->turn.client, state->client);

    if (!state->awake) {
        state->awake = true;
        state->cue = CUE_WAKE;
        state->woken_offset = state->offset;
        state->turn_was_open = state_turn_status(state) == TURN_OPEN;
        memory_replace_string(&state->run_id, run_id);
        json_replace(&state->run_usage, NULL);
    } else if (!text_equal(json_get_string(payload, "type"), "stop")) {
        state->cue = CUE_SNAPSHOT;
    }
    return true;
}

static bool fold_turn_started(struct state *state, const cJSON *payload)
{
    size_t count = (size_t)json_get_integer(payload, "arrivals", 0);
    if (count > state->queue.count || state_turn_status(state) == TURN_OPEN)
        return false;
    struct turn *turn = &state->turn;
    state_clear_turn(turn);
    turn->agent = memory_copy_string(json_get_string(payload, "agent"));
    turn->outcome = memory_allocate(sizeof *turn->outcome);
    turn->outcome->status = TURN_OPEN;
    list_append(&state->outcomes, turn->outcome);
    state->turn_was_open = true;

    for (; count > 0; count--) {
        struct arrival *arrival = list_remove_at(&state->queue, 0);
        LIST_EACH (struct message, message, &arrival->messages) {
            table_put(&state->outcome_of_message, message->id, turn->outcome);
            transcript_put(&state->transcript, message);
        }
        list_free(&arrival->messages);
        json_replace(&turn->client, arrival->client);
        if (!arrival->held)
            join_turn(state, arrival->run_id);
        state_free_arrival(arrival);
    }
    if (state->disordered)
        state->cue = CUE_REORDER;
    state->disordered = false;
    return turn->agent != NULL;
}

static bool fold_turn_resumed(struct state *state, const cJSON *payload)
{
    (void)payload;
    if (state_turn_status(state) != TURN_FAILED)
        return false;
    state->turn.outcome->status = TURN_OPEN;
    state->turn.model = (struct attempts){0};
    return true;
}

static bool fold_turn_ended(struct state *state, const cJSON *payload)
{
    if (state_turn_status(state) != TURN_OPEN)
        return false;
    const char *name = json_get_string(payload, "outcome");
    struct outcome *outcome = state->turn.outcome;
    outcome->status = text_equal(name, "completed") ? TURN_COMPLETED
                      : text_equal(name, "failed")  ? TURN_FAILED
                                                    : TURN_CANCELLED;
    memory_replace_string(&outcome->code, json_get_string(payload, "code"));
    memory_replace_string(&outcome->message, json_get_string(payload, "message"));

    state_clear_calls(&state->turn);
    LIST_EACH (const char, run_id, &state->turn.run_ids)
        table_add(&state->ended_run_ids, run_id);
    if (json_get_boolean(payload, "holdsQueue", false)) {
        LIST_EACH (struct arrival, arrival, &state->queue) {
            arrival->held = true;
            if (arrival->run_id)
                table_add(&state->ended_run_ids, arrival->run_id);
        }
    }
    return true;
}

static void start_attempt(struct attempts *attempts, const struct state *state,
                          const cJSON *payload)
{
    if (attempts->count++ == 0)
        attempts->first_started_ms = json_get_integer(payload, "startedAtMs", 0);
    attempts->running_offset = state->offset;
}

static void fail_attempt(struct attempts *attempts, const cJSON *payload)
{
    attempts->running_offset = 0;
    attempts->next_ms = json_get_integer(payload, "retryAtMs", 0);
}

static bool fold_model_started(struct state *state, const cJSON *payload)
{
    struct turn *turn = &state->turn;
    state_clear_calls(turn);
    start_attempt(&turn->model, state, payload);
    memory_replace_string(&turn->answer_id, json_get_string(payload, "messageId"));
    memory_replace_string(&turn->reasoning_id, json_get_string(payload, "reasoningId"));
    if (!turn->answer_id || !turn->reasoning_id)
        return false;
    table_add(&state->message_ids, turn->answer_id);
    table_add(&state->message_ids, turn->reasoning_id);
    return true;
}

/* The record's messages take the place of whatever the attempt streamed. */
static bool settle_attempt(struct state *state, const cJSON *payload)
{
    const cJSON *usage = json_get(payload, "usage");
    if (usage) {
        usage_add(&state->usage, usage);
        usage_add(&state->run_usage, usage);
    }
    state->disordered |= state->queue.count > 0;
    transcript_remove(&state->transcript, state->turn.answer_id);
    transcript_remove(&state->transcript, state->turn.reasoning_id);
    return put_messages(state, payload);
}

static bool fold_model_failed(struct state *state, const cJSON *payload)
{
    fail_attempt(&state->turn.model, payload);
    if (json_get_boolean(payload, "retracts", false))
        state->cue = CUE_SNAPSHOT;
    return settle_attempt(state, payload);
}

static bool fold_model_finished(struct state *state, const cJSON *payload)
{
    state->turn.model = (struct attempts){0};
    state->turn.steps++;
    return settle_attempt(state, payload);
}

static bool fold_call_planned(struct state *state, const cJSON *payload)
{
    const char *id = json_get_string(payload, "toolCallId");
    if (!transcript_find_call(&state->transcript, id))
        return false;
    struct call *call = memory_allocate(sizeof *call);
    list_append(&state->turn.calls, call);
    call->id = memory_copy_string(id);
    call->idempotency_key = memory_copy_string(json_get_string(payload, "idempotencyKey"));
    call->interrupt = json_copy(json_get(payload, "interrupt"));
    call->status = json_get_boolean(payload, "client", false) ? CALL_AWAITS_CLIENT : CALL_ALLOWED;
    if (!call->interrupt)
        return true;

    const char *interrupt_id = json_get_string(call->interrupt, "id");
    if (!interrupt_id || table_get(&state->answers, interrupt_id))
        return false;
    call->status = CALL_AWAITS_APPROVAL;
    table_put(&state->answers, interrupt_id, cJSON_CreateObject());
    return true;
}

static struct call *call_of(const struct state *state, const cJSON *payload)
{
    return state_find_call(state, json_get_string(payload, "toolCallId"));
}

static bool fold_call_answered(struct state *state, const cJSON *payload)
{
    struct call *call = call_of(state, payload);
    if (!call || call->status != CALL_AWAITS_APPROVAL)
        return false;
    call->status = json_get_boolean(payload, "approved", false) ? CALL_ALLOWED : CALL_DENIED;
    cJSON *answer = table_get(&state->answers, json_get_string(call->interrupt, "id"));
    json_set_copy(answer, "status", json_get(payload, "status"));
    json_set_copy(answer, "payload", json_get(payload, "payload"));

    const char *edited = json_get_string(payload, "arguments");
    if (edited) {
        struct buffer *arguments = &transcript_find_call(&state->transcript, call->id)->arguments;
        buffer_truncate(arguments, 0);
        buffer_append_string(arguments, edited);
    }
    return true;
}

static bool fold_call_started(struct state *state, const cJSON *payload)
{
    struct call *call = call_of(state, payload);
    if (!call || call->status != CALL_ALLOWED || !call->idempotency_key)
        return false;
    start_attempt(&call->attempts, state, payload);
    return true;
}

static bool fold_call_failed(struct state *state, const cJSON *payload)
{
    struct call *call = call_of(state, payload);
    if (!call)
        return false;
    fail_attempt(&call->attempts, payload);
    call->maybe_ran |= json_get_boolean(payload, "unanswered", false);
    return true;
}

static bool fold_call_finished(struct state *state, const cJSON *payload)
{
    struct call *call = call_of(state, payload);
    if (!call || call->status == CALL_FINISHED)
        return false;
    struct message *result = take_message(state, json_get(payload, "message"));
    if (!result)
        return false;
    call->status = CALL_FINISHED;
    call->attempts.running_offset = 0;
    transcript_put(&state->transcript, result);
    return true;
}

static bool fold_rested(struct state *state, const cJSON *payload)
{
    (void)payload;
    state->awake = false;
    state->cue = CUE_REST;
    return true;
}

static const struct {
    const char *type;
    bool (*fold)(struct state *state, const cJSON *payload);
} folds[] = {
    {RECORD_HISTORY_ADDED, put_messages},
    {RECORD_MESSAGES_QUEUED, fold_messages_queued},
    {RECORD_REWOUND, fold_rewound},
    {RECORD_STATE_REPLACED, fold_state_replaced},
    {RECORD_CLIENT_DECLARED, fold_client_declared},
    {RECORD_SIGNAL_ACCEPTED, fold_signal_accepted},
    {RECORD_TURN_STARTED, fold_turn_started},
    {RECORD_TURN_RESUMED, fold_turn_resumed},
    {RECORD_TURN_ENDED, fold_turn_ended},
    {RECORD_MODEL_STARTED, fold_model_started},
    {RECORD_MODEL_FAILED, fold_model_failed},
    {RECORD_MODEL_FINISHED, fold_model_finished},
    {RECORD_CALL_PLANNED, fold_call_planned},
    {RECORD_CALL_ANSWERED, fold_call_answered},
    {RECORD_CALL_STARTED, fold_call_started},
    {RECORD_CALL_FAILED, fold_call_failed},
    {RECORD_CALL_FINISHED, fold_call_finished},
    {RECORD_RESTED, fold_rested},
};

bool state_apply_record(struct state *state, const cJSON *record)
{
    const char *type = json_get_string(record, "type");
    if (!type || json_get_integer(record, "offset", 0) != state->offset + 1)
        return false;
    state->offset++;
    state->was_disordered |= state->disordered;
    if (state->cue == CUE_REST)
        state->disordered = false;
    state->cue = CUE_NONE;

    for (size_t index = 0; index < COUNT_OF(folds); index++) {
        if (text_equal(type, folds[index].type))
            return folds[index].fold(state, json_get(record, "payload"));
    }
    /* Skipping one of the core's own types, written by a later release, would be a guess. */
    return strncmp(type, RECORD_PREFIX, strlen(RECORD_PREFIX)) != 0;
}
