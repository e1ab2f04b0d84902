#include "replica.h"

#include <stdlib.h>

#include "agui/json_patch.h"
#include "sim.h"

static cJSON *find_message(const struct list *messages, const char *id)
{
    LIST_EACH (cJSON, message, messages) {
        if (sim_is(message, "id", id))
            return message;
    }
    return NULL;
}

static cJSON *find_call(const struct list *messages, const char *id, size_t *caller_index)
{
    for (size_t index = messages->count; id && index-- > 0;) {
        JSON_EACH (call, json_get(messages->items[index], "toolCalls")) {
            *caller_index = index;
            if (sim_is(call, "id", id))
                return (cJSON *)call;
        }
    }
    return NULL;
}

static bool has_role(const cJSON *message, const char *role)
{
    return sim_is(message, "role", role);
}

static bool is_aside(const cJSON *message)
{
    return has_role(message, "reasoning") || has_role(message, "activity");
}

static cJSON *add_message(struct replica *replica, const char *id, const char *role)
{
    cJSON *message = cJSON_CreateObject();
    json_set_string(message, "id", id);
    json_set_string(message, "role", role);
    list_append(&replica->messages, message);
    return message;
}

static cJSON *target_of(const struct replica *replica, const cJSON *event)
{
    return find_message(&replica->messages, json_get_string(event, "messageId"));
}

static void append_delta(cJSON *object, const char *key, const cJSON *event)
{
    const char *before = json_get_string(object, key);
    char *text = memory_format("%s%s", before ? before : "", json_get_string(event, "delta"));
    json_set_string(object, key, text);
    free(text);
}

static void start_message(struct replica *replica, const cJSON *event)
{
    if (!target_of(replica, event))
        json_set_string(add_message(replica, json_get_string(event, "messageId"),
                                    json_get_string(event, "role")),
                        "content", "");
}

static void continue_message(struct replica *replica, const cJSON *event)
{
    cJSON *message = target_of(replica, event);
    if (message)
        append_delta(message, "content", event);
}

static void end_message(struct replica *replica, const cJSON *event)
{
    cJSON *message = target_of(replica, event);
    if (message)
        json_set_copy(message, "metadata", json_get(event, "metadata"));
}

static void start_call(struct replica *replica, const cJSON *event)
{
    const char *id = json_get_string(event, "toolCallId");
    size_t index;
    cJSON *call = find_call(&replica->messages, id, &index);
    if (call) {
        table_add(&replica->restarted_call_ids, id);
    } else {
        const char *parent_id = json_get_string(event, "parentMessageId");
        cJSON *caller = find_message(&replica->messages, parent_id);
        if (!has_role(caller, "assistant"))
            caller = add_message(replica, parent_id && !caller ? parent_id : id, "assistant");
        if (!json_get(caller, "toolCalls"))
            json_set(caller, "toolCalls", cJSON_CreateArray());
        call = sim_json("{'id':'%s','type':'function','function':{'arguments':''}}", id);
        json_append((cJSON *)json_get(caller, "toolCalls"), call);
    }
    json_set_copy((cJSON *)json_get(call, "function"), "name", json_get(event, "toolCallName"));
}

static void end_call(struct replica *replica, const cJSON *event)
{
    table_remove(&replica->restarted_call_ids, json_get_string(event, "toolCallId"));
}

static void continue_call(struct replica *replica, const cJSON *event)
{
    const char *id = json_get_string(event, "toolCallId");
    size_t index;
    cJSON *function = (cJSON *)json_get(find_call(&replica->messages, id, &index), "function");
    if (function && table_get(&replica->restarted_call_ids, id))
        json_set_string(function, "arguments", "");
    if (function)
        append_delta(function, "arguments", event);
    end_call(replica, event);
}

static void put_result(struct replica *replica, const cJSON *event)
{
    struct list *messages = &replica->messages;
    const char *call_id = json_get_string(event, "toolCallId");
    cJSON *result = target_of(replica, event);
    size_t index;
    if (!sim_is(result, "toolCallId", call_id)) {
        result = add_message(replica, json_get_string(event, "messageId"), "tool");
        if (find_call(messages, call_id, &index)) {
            list_remove(messages, result);
            do
                index++;
            while (has_role(list_at(messages, index), "tool") ||
                   has_role(list_at(messages, index), "activity"));
            list_insert(messages, index, result);
        }
    }
    json_set_string(result, "toolCallId", call_id);
    json_set_copy(result, "content", json_get(event, "content"));
}

/* The end of the results and asides behind a caller. */
static size_t end_of_group(const struct list *messages, size_t index)
{
    do
        index++;
    while (has_role(list_at(messages, index), "tool") || is_aside(list_at(messages, index)));
    return index;
}

static bool is_answered_in_place(const struct list *messages, size_t caller, const char *call_id)
{
    for (size_t index = end_of_group(messages, caller); --index > caller;) {
        if (sim_is(messages->items[index], "toolCallId", call_id))
            return true;
    }
    return false;
}

/* A result that has strayed goes back behind its call, but not between reasoning and its answer. */
static void pair_results(struct list *messages)
{
    for (size_t index = 0; index < messages->count; index++) {
        cJSON *result = messages->items[index];
        const char *call_id = json_get_string(result, "toolCallId");
        size_t caller;
        if (!find_call(messages, call_id, &caller) ||
            is_answered_in_place(messages, caller, call_id))
            continue;
        list_remove_at(messages, index);
        if (index < caller) {
            caller--;
            index--;
        }
        size_t place = end_of_group(messages, caller);
        for (size_t before = place - 1; is_aside(messages->items[before]); before--) {
            if (has_role(messages->items[before], "reasoning"))
                place = before;
        }
        list_insert(messages, place, result);
    }
}

static void take_snapshot(struct replica *replica, const cJSON *event)
{
    struct list incoming = {0};
    bool has_reasoning = false;
    bool has_activity = false;
    JSON_EACH (message, json_get(event, "messages")) {
        list_append(&incoming, json_copy(message));
        has_reasoning |= has_role(message, "reasoning");
        has_activity |= has_role(message, "activity");
    }
    struct list merged = {0};
    LIST_EACH (cJSON, old, &replica->messages) {
        cJSON *message = find_message(&incoming, json_get_string(old, "id"));
        bool survives = !message && (has_role(old, "reasoning") ? !has_reasoning
                                                                : is_aside(old) && !has_activity);
        if (message || survives)
            list_append(&merged, message ? message : old);
        if (!survives)
            json_free(old);
        list_remove(&incoming, message);
    }
    LIST_EACH (cJSON, message, &incoming)
        list_append(&merged, message);
    pair_results(&merged);
    list_free(&incoming);
    list_free(&replica->messages);
    replica->messages = merged;
}

static void put_activity(struct replica *replica, const cJSON *event)
{
    cJSON *message = target_of(replica, event);
    if (!message)
        message = add_message(replica, json_get_string(event, "messageId"), "activity");
    json_set_copy(message, "activityType", json_get(event, "activityType"));
    json_set_copy(message, "content", json_get(event, "content"));
}

static void patch_activity(struct replica *replica, const cJSON *event)
{
    struct error error;
    cJSON *message = target_of(replica, event);
    cJSON *content = json_copy(json_get(message, "content"));
    if (message && json_patch_apply(&content, json_get(event, "patch"), NULL, &error))
        json_set_copy(message, "content", content);
    json_free(content);
}

static void put_state(struct replica *replica, const cJSON *event)
{
    json_replace(&replica->state, json_get(event, "snapshot"));
}

static void patch_state(struct replica *replica, const cJSON *event)
{
    struct error error;
    if (!replica->state)
        replica->state = cJSON_CreateObject();
    json_patch_apply(&replica->state, json_get(event, "delta"), NULL, &error);
}

static void start_run(struct replica *replica, const cJSON *event)
{
    (void)event;
    table_free(&replica->restarted_call_ids);
}

static void finish_run(struct replica *replica, const cJSON *event)
{
    json_replace(&replica->outcome, json_get(event, "outcome"));
}

static const struct {
    const char *type;
    void (*apply)(struct replica *replica, const cJSON *event);
} rules[] = {
    {"TEXT_MESSAGE_START", start_message},
    {"TEXT_MESSAGE_CONTENT", continue_message},
    {"TEXT_MESSAGE_END", end_message},
    {"REASONING_MESSAGE_START", start_message},
    {"REASONING_MESSAGE_CONTENT", continue_message},
    {"TOOL_CALL_START", start_call},
    {"TOOL_CALL_ARGS", continue_call},
    {"TOOL_CALL_END", end_call},
    {"TOOL_CALL_RESULT", put_result},
    {"MESSAGES_SNAPSHOT", take_snapshot},
    {"ACTIVITY_SNAPSHOT", put_activity},
    {"ACTIVITY_DELTA", patch_activity},
    {"STATE_SNAPSHOT", put_state},
    {"STATE_DELTA", patch_state},
    {"RUN_STARTED", start_run},
    {"RUN_FINISHED", finish_run},
};

void replica_apply(struct replica *replica, const cJSON *event)
{
    const char *type = json_get_string(event, "type");
    for (size_t index = 0; index < COUNT_OF(rules); index++) {
        if (text_equal(type, rules[index].type))
            rules[index].apply(replica, event);
    }
}

cJSON *replica_request_messages(const struct replica *replica)
{
    struct list messages = {0};
    LIST_EACH (const cJSON, message, &replica->messages) {
        if (!has_role(message, "activity"))
            list_append(&messages, json_copy(message));
    }
    pair_results(&messages);
    cJSON *array = cJSON_CreateArray();
    LIST_EACH (cJSON, message, &messages)
        json_append(array, message);
    list_free(&messages);
    return array;
}

void replica_truncate(struct replica *replica, size_t count)
{
    while (replica->messages.count > count)
        json_free(list_remove_at(&replica->messages, replica->messages.count - 1));
}

void replica_free(struct replica *replica)
{
    replica_truncate(replica, 0);
    list_free(&replica->messages);
    json_free(replica->state);
    json_free(replica->outcome);
    table_free(&replica->restarted_call_ids);
    *replica = (struct replica){0};
}
