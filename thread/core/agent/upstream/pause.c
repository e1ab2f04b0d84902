#include "core/agent/upstream/pause.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

#define VALUES_KEY "agui-gateway.values"

enum {
    MESSAGE_BYTES_MAX = 1000
};

/* The adapters write a value as JSON text, unless it is text. The caller frees the result. */
static cJSON *unwrap(const cJSON *value)
{
    struct error error;
    cJSON *parsed = cJSON_IsString(value) ? json_parse_text(value->valuestring, &error) : NULL;
    return parsed ? parsed : json_copy(value);
}

static char *make_message(const cJSON *value)
{
    cJSON *plain = unwrap(value);
    const char *own = json_get_string(plain, "message");
    char *message = own ? memory_copy_string(own) : json_print_bare(plain);
    message[text_fit(message, MESSAGE_BYTES_MAX)] = '\0';
    json_free(plain);
    return message;
}

cJSON *pause_make_interrupt(const char *id, const cJSON *events)
{
    cJSON *values = cJSON_CreateArray();
    JSON_EACH (event, events)
        json_append(values, json_copy(json_member(event, "value")));
    char *message = make_message(json_first(values));
    cJSON *interrupt = cJSON_CreateObject();
    json_set_string(interrupt, "id", id);
    json_set_string(interrupt, "reason", PAUSE_EVENT_NAME);
    json_set_string(interrupt, "message", message);
    json_set(cJSON_AddObjectToObject(interrupt, "metadata"), VALUES_KEY, values);
    free(message);
    return interrupt;
}

const cJSON *pause_values(const cJSON *interrupt)
{
    const cJSON *values = json_get(json_get(interrupt, "metadata"), VALUES_KEY);
    return cJSON_IsArray(values) ? values : NULL;
}

static const cJSON *answer_of(const struct signal *signal)
{
    return signal->type == SIGNAL_RUN ? json_get(json_get(signal->forwarded, "command"), "resume")
                                      : NULL;
}

bool pause_has_answer(const struct signal *signal)
{
    return answer_of(signal) != NULL;
}

const cJSON *pause_answer(const struct state *state, const struct signal *signal)
{
    return state->pause_id ? answer_of(signal) : NULL;
}

static bool has_value(const cJSON *values, const cJSON *wanted)
{
    cJSON *plain = unwrap(wanted);
    bool has = false;
    JSON_EACH (value, values) {
        cJSON *candidate = unwrap(value);
        has |= json_equal(candidate, plain);
        json_free(candidate);
    }
    json_free(plain);
    return has;
}

/* Whether the request has messages, but not the thread's latest. A client's own tools may give
 * results that the agent has replaced, so those do not count. */
static bool is_behind(const struct state *state, const struct signal *signal)
{
    const struct list *messages = &state->transcript.messages;
    for (size_t index = messages->count; signal->messages.count && index-- > 0;) {
        const struct message *latest = messages->items[index];
        if (latest->role == ROLE_USER || latest->role == ROLE_ASSISTANT)
            return !message_list_find(&signal->messages, latest->id);
    }
    return false;
}

/* The answer has no id, and a late one must not be taken for that of the agent's next question. */
char *pause_find(const struct state *state, const struct signal *signal)
{
    bool is_repeat = table_get(&state->history.run_ids, signal->run_id) && !state->turn.set_back;
    if (is_repeat || is_behind(state, signal))
        return NULL;
    const cJSON *shown = json_get(json_get(signal->forwarded, "command"), "interruptEvent");
    cJSON *interrupts = state_interrupts(state);
    char *id = NULL;
    /* CopilotKit shows the last. */
    JSON_EACH (interrupt, interrupts) {
        if (pause_values(interrupt) && (!shown || has_value(pause_values(interrupt), shown)))
            memory_replace_string(&id, json_get_string(interrupt, "id"));
    }
    json_free(interrupts);
    return id;
}

cJSON *pause_set_answer(const cJSON *forwarded, const cJSON *answer)
{
    const cJSON *given = json_get(forwarded, "command");
    if (!answer && !json_member(given, "resume"))
        return json_copy(forwarded);
    cJSON *props = cJSON_IsObject(forwarded) ? json_copy(forwarded) : cJSON_CreateObject();
    cJSON *command = cJSON_IsObject(given) ? json_copy(given) : cJSON_CreateObject();
    json_remove(command, "resume");
    json_set_copy(command, "resume", answer);
    json_set(props, "command", command);
    return props;
}
