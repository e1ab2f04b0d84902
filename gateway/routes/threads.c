/* What a thread holds now. An unknown thread is an empty one. */
#include "gateway/routes/handlers.h"

static cJSON *messages_from(const struct state *state, size_t first)
{
    struct list messages = {0};
    state_list_messages(state, &messages);
    cJSON *array = cJSON_CreateArray();
    for (size_t index = first; index < messages.count; index++)
        json_append(array, message_to_json(messages.items[index], MESSAGE_SHOWN));
    list_free(&messages);
    return array;
}

static const char *status_of(const struct thread_sight *sight)
{
    if (sight->state->awake)
        return "running";
    return state_turn_status(sight->state) == TURN_OPEN ? "waiting" : "idle";
}

static void send_thread(struct request *request, const struct thread_sight *sight)
{
    const struct state *state = sight->state;
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "threadId", request->thread_id);
    json_set_string(body, "status", status_of(sight));
    json_set(body, "interrupts", state_interrupts(state));
    json_set(body, "pendingToolCallIds", state_pending_call_ids(state));
    json_set(body, "queued", messages_from(state, state->transcript.messages.count));
    json_set(body, "usage", state->usage ? json_copy(state->usage) : cJSON_CreateArray());
    request_respond(request, 200, body);
}

static void send_messages(struct request *request, const struct thread_sight *sight)
{
    cJSON *body = cJSON_CreateObject();
    json_set(body, "messages", messages_from(sight->state, 0));
    request_respond(request, 200, body);
}

static void send_state(struct request *request, const struct thread_sight *sight)
{
    const cJSON *state = sight->state->transcript.state;
    cJSON *body = cJSON_CreateObject();
    json_set(body, "state", state ? json_copy(state) : cJSON_CreateObject());
    request_respond(request, 200, body);
}

void handle_thread(struct request *request)
{
    static const struct request_steps steps = {.seen = send_thread};
    request_visit(request, NULL, NULL, &steps);
}

void handle_messages(struct request *request)
{
    static const struct request_steps steps = {.seen = send_messages};
    request_visit(request, NULL, NULL, &steps);
}

void handle_state(struct request *request)
{
    static const struct request_steps steps = {.seen = send_state};
    request_visit(request, NULL, NULL, &steps);
}
