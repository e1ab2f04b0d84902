/* A message in and its answer out, for callers that do not read streams. */
#include <string.h>

#include "agui/fields.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/system/random.h"
#include "core/tree/branches.h"
#include "gateway/routes/handlers.h"

static const struct field body_fields[] = {
    {"message", FIELD_CONTENT, true}, {"threadId", FIELD_ID, false}, {"id", FIELD_ID, false}, {0}};

/* The last text that the assistant wrote in the turn of this message. */
static const char *output_of(const struct state *state, const char *message_id)
{
    const struct list *messages = &state->transcript.messages;
    const char *output = "";
    struct list left = {0};
    size_t index = list_index(messages, transcript_find(&state->transcript, message_id)) + 1;
    if (index == 0) {
        branches_list_answer(state, message_id, &left);
        messages = &left;
    }
    for (const struct message *message; (message = list_at(messages, index)); index++) {
        const struct outcome *outcome = table_get(&state->history.outcome_of_message, message->id);
        if (outcome && outcome != table_get(&state->history.outcome_of_message, message_id))
            break;
        if (message->role == ROLE_ASSISTANT && message->text.length)
            output = message->text.data;
    }
    list_free(&left);
    return output;
}

static void respond_with_failure(struct request *request, const struct outcome *outcome)
{
    cJSON *error = cJSON_CreateObject();
    json_set_string(error, "code", outcome->code);
    json_set_string(error, "message", outcome->message);
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "threadId", request->thread_id);
    json_set(body, "error", error);
    request_respond(request, 502, body);
}

static void respond_if_settled(struct request *request, const struct state *state)
{
    const char *message_id = request->data;
    const struct outcome *outcome = table_get(&state->history.outcome_of_message, message_id);
    enum turn_status status = outcome ? outcome->status : TURN_CANCELLED;
    if (state_find_queued(state, message_id))
        status = state->awake || state_turn_status(state) == TURN_OPEN ? TURN_OPEN : TURN_CANCELLED;
    if (status == TURN_OPEN && state->awake)
        return;
    if (status == TURN_FAILED) {
        respond_with_failure(request, outcome);
        return;
    }

    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "threadId", request->thread_id);
    json_set_string(body, "status", status == TURN_OPEN ? "waiting" : outcome_status_name(status));
    if (status == TURN_COMPLETED && outcome->output)
        json_set_copy(body, "output", outcome->output);
    else
        json_set_string(body, "output", output_of(state, message_id));
    if (status == TURN_OPEN)
        json_set(body, "interrupts", state_interrupts(state));
    request_respond(request, 200, body);
}

static void on_judged(struct request *request, const struct thread_reading *reading,
                      const struct signal *signal, const struct verdict *verdict)
{
    (void)signal;
    if (verdict->message_id) {
        request->data = memory_copy_string(verdict->message_id);
        request_watch_credentials(request);
        respond_if_settled(request, reading->state);
        return;
    }
    struct error error;
    error_set(&error, "invalid_request", "id: was used for a signal that was not a message");
    request_fail(request, &error);
}

static void on_entry(struct request *request, const struct thread_reading *reading,
                     const struct entry *entry)
{
    if (entry->kind == ENTRY_RECORD)
        respond_if_settled(request, reading->state);
}

/* An `id` counts once in its thread, so a retry must come to the same one. */
static char *choose_thread_id(const struct request *request, const cJSON *body,
                              const struct agent *agent)
{
    if (json_get(body, "threadId"))
        return memory_copy_string(json_get_string(body, "threadId"));
    if (json_get(body, "id"))
        return request_derive_thread_id(request, agent, json_get_string(body, "id"));
    char token[RANDOM_TOKEN_BYTES];
    random_token(token);
    return memory_copy_string(token);
}

static struct signal *parse_question(struct request *request, const cJSON *body,
                                     const struct agent *agent, struct error *error)
{
    if (!fields_check(body, body_fields, error)) {
        fields_root_error(error);
        return NULL;
    }
    if (!input_check_members(body, "message, threadId, id", error))
        return NULL;
    request->thread_id = choose_thread_id(request, body, agent);
    if ((int64_t)strlen(request->thread_id) > limits.id_bytes) {
        error_set(error, "invalid_request", "id: is too long to name a thread; give a threadId");
        return NULL;
    }

    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "type", "message");
    json_set_copy(json, "id", json_get(body, "id"));
    json_set_string(json, "agent", agent->name);
    json_set_copy(json, "content", json_get(body, "message"));
    return signal_parse(json, error);
}

void handle_ask(struct request *request)
{
    static const struct request_steps steps = {.judged = on_judged, .entry = on_entry};
    struct error error;
    const struct agent *agent = request_agent(request, &error);
    cJSON *body = agent ? input_parse_body(request, &error) : NULL;
    struct signal *signal = body ? parse_question(request, body, agent, &error) : NULL;
    json_free(body);
    if (signal)
        request_open_thread(request, signal, NULL, &steps);
    else
        request_fail(request, &error);
}
