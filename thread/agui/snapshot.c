#include "agui/snapshot.h"

#include "agui/json_diff.h"
#include "base/text.h"

static const char *const state_keys[] = {"type", "snapshot", "patch", NULL};

struct incoming {
    struct list messages;
    struct table by_id;
    bool has_reasoning;
    bool has_activity;
};

/* Deltas go on into a message that is overwritten while it is open. */
static void keep_open(struct message *message, const struct message *old)
{
    message->open = old->open && message->role != ROLE_ACTIVITY;
    LIST_EACH (const struct tool_call, old_call, &old->calls) {
        LIST_EACH (struct tool_call, call, &message->calls)
            call->open |= old_call->open && text_equal(call->id, old_call->id);
    }
}

static void parse(struct incoming *incoming, const struct transcript *transcript,
                  const cJSON *messages)
{
    JSON_EACH (json, messages) {
        struct error error;
        struct message *message = message_parse(json, MESSAGE_SHOWN, &error);
        if (!message || table_get(&incoming->by_id, message->id)) {
            message_free(message);
            continue;
        }
        struct message *old = transcript_find(transcript, message->id);
        /* An agent that repeats a cut answer drops its metadata, and it is no more whole for that.
         */
        if (old && message_same_content(old, message))
            message_set_cut(message, message_cut(old));
        /* Agents repeat the whole conversation, and only what differs should be journaled. */
        if (old && message_equal(old, message)) {
            message_free(message);
            message = old;
        }
        list_append(&incoming->messages, message);
        table_put(&incoming->by_id, message->id, message);
        incoming->has_reasoning |= message->role == ROLE_REASONING;
        incoming->has_activity |= message->role == ROLE_ACTIVITY;
    }
}

static void merge(struct list *merged, const struct transcript *transcript,
                  const struct incoming *incoming)
{
    LIST_EACH (struct message, old, &transcript->messages) {
        struct message *message = table_get(&incoming->by_id, old->id);
        if (message)
            list_append(merged, message);
        else if (old->role == ROLE_REASONING
                     ? !incoming->has_reasoning
                     : old->role == ROLE_ACTIVITY && !incoming->has_activity)
            list_append(merged, old);
    }
    LIST_EACH (struct message, message, &incoming->messages) {
        if (!transcript_find(transcript, message->id))
            list_append(merged, message);
    }
}

/* Behind the caller's other results, but before the reasoning of whatever comes next. */
static void move_result(struct list *messages, struct message *result, const struct message *caller)
{
    list_remove(messages, result);
    size_t place = SIZE_MAX;
    size_t index = list_index(messages, caller) + 1;
    for (const struct message *next; (next = list_at(messages, index)); index++) {
        if (next->role == ROLE_TOOL)
            place = SIZE_MAX;
        else if (!message_is_aside(next))
            break;
        else if (next->role == ROLE_REASONING && place == SIZE_MAX)
            place = index;
    }
    list_insert(messages, place == SIZE_MAX ? index : place, result);
}

static void gather_results(struct list *messages)
{
    struct table callers = {0};
    struct table answered = {0};
    struct list strays = {0};
    const struct message *latest = NULL;
    LIST_EACH (struct message, message, messages) {
        LIST_EACH (const struct tool_call, call, &message->calls)
            table_put(&callers, call->id, message);
        if (message->role != ROLE_TOOL)
            latest = message_is_aside(message) ? latest : message;
        else if (latest && table_get(&callers, message->tool_call_id) == latest)
            table_add(&answered, message->tool_call_id);
        else
            list_append(&strays, message);
    }
    LIST_EACH (struct message, result, &strays) {
        const struct message *caller = table_get(&callers, result->tool_call_id);
        if (caller && table_add(&answered, result->tool_call_id))
            move_result(messages, result, caller);
    }
    list_free(&strays);
    table_free(&answered);
    table_free(&callers);
}

/* Returns how many messages stay in front of `tail`, whose own are the transcript's or new. */
static size_t read_whole(struct list *tail, const struct transcript *transcript,
                         const cJSON *messages)
{
    struct incoming incoming = {0};
    struct list merged = {0};
    parse(&incoming, transcript, messages);
    merge(&merged, transcript, &incoming);
    gather_results(&merged);
    size_t keep_count = transcript_find_tail(transcript, &merged, tail);
    list_free(&merged);
    list_free(&incoming.messages);
    table_free(&incoming.by_id);
    return keep_count;
}

static size_t read_reduced(struct list *tail, const struct transcript *transcript,
                           const struct event *event)
{
    JSON_EACH (json, event->value) {
        struct error error;
        struct message *message = cJSON_IsString(json)
                                      ? transcript_find(transcript, json->valuestring)
                                      : message_parse(json, MESSAGE_SHOWN, &error);
        if (message)
            list_append(tail, message);
    }
    return (size_t)json_get_integer(event->json, "keeps", 0);
}

void snapshot_apply_messages(struct transcript *transcript, const struct event *event)
{
    struct list tail = {0};
    size_t keep_count = json_get(event->json, "keeps")
                            ? read_reduced(&tail, transcript, event)
                            : read_whole(&tail, transcript, event->value);
    LIST_EACH (struct message, message, &tail) {
        const struct message *old = transcript_find(transcript, message->id);
        if (old && old != message)
            keep_open(message, old);
    }
    transcript_replace_tail(transcript, keep_count, &tail);
    list_free(&tail);
}

bool snapshot_apply_state(struct transcript *transcript, const struct event *event,
                          struct error *error)
{
    if (!event->value)
        return transcript_patch_state(transcript, json_get(event->json, "patch"), error);
    transcript_set_state(transcript, json_copy(event->value));
    return true;
}

static cJSON *reduce_messages(const struct transcript *transcript, const struct event *event)
{
    struct list tail = {0};
    cJSON *reduced = cJSON_CreateObject();
    json_set_string(reduced, "type", "MESSAGES_SNAPSHOT");
    json_set_integer(reduced, "keeps", (int64_t)read_whole(&tail, transcript, event->value));
    cJSON *messages = cJSON_AddArrayToObject(reduced, "messages");
    LIST_EACH (struct message, message, &tail) {
        bool is_held = transcript_find(transcript, message->id) == message;
        json_append(messages, is_held ? cJSON_CreateString(message->id)
                                      : message_to_json(message, MESSAGE_SHOWN));
        if (!is_held)
            message_free(message);
    }
    list_free(&tail);
    return reduced;
}

cJSON *snapshot_reduce(const struct transcript *transcript, const struct event *event)
{
    if (event->type == EVENT_MESSAGES_SNAPSHOT)
        return reduce_messages(transcript, event);
    if (event->type != EVENT_STATE_SNAPSHOT)
        return NULL;
    cJSON *reduced = json_borrow_without(event->json, state_keys);
    json_set_string(reduced, "type", "STATE_SNAPSHOT");
    json_set(reduced, "patch", json_diff(transcript->state, event->value));
    return reduced;
}

void snapshot_write_state(struct buffer *output, const struct transcript *transcript,
                          const struct event *event)
{
    buffer_append_string(output, "{\"type\":\"STATE_SNAPSHOT\",\"snapshot\":");
    json_write(output, transcript->state);
    JSON_EACH (member, event->json) {
        if (!text_is_among(member->string, state_keys))
            json_write_member(output, member->string, member);
    }
    buffer_append_byte(output, '}');
}
