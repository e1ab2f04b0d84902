#include "agui/event.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define TIMESTAMP_START ",\"timestamp\":"

enum {
    DELTA_MEMBER_COUNT = 3 /* its type, its id and its text */
};

/* For each type, the JSON member that holds each member of struct event. */
static const struct layout {
    const char *name;
    const char *id;
    const char *text;
    const char *owner_id;
    const char *value;
} layouts[] = {
    [EVENT_TEXT_MESSAGE_START] = {"TEXT_MESSAGE_START", "messageId", .text = "role"},
    [EVENT_TEXT_MESSAGE_CONTENT] = {"TEXT_MESSAGE_CONTENT", "messageId", .text = "delta"},
    [EVENT_TEXT_MESSAGE_END] = {"TEXT_MESSAGE_END", .id = "messageId"},
    [EVENT_REASONING_START] = {"REASONING_START", .id = "messageId"},
    [EVENT_REASONING_MESSAGE_START] = {"REASONING_MESSAGE_START", "messageId", .text = "role"},
    [EVENT_REASONING_MESSAGE_CONTENT] = {"REASONING_MESSAGE_CONTENT", "messageId", .text = "delta"},
    [EVENT_REASONING_MESSAGE_END] = {"REASONING_MESSAGE_END", .id = "messageId"},
    [EVENT_REASONING_END] = {"REASONING_END", .id = "messageId"},
    [EVENT_REASONING_ENCRYPTED_VALUE] = {"REASONING_ENCRYPTED_VALUE", "entityId",
                                         .text = "encryptedValue"},
    [EVENT_TOOL_CALL_START] = {"TOOL_CALL_START", "toolCallId", "toolCallName",
                               .owner_id = "parentMessageId"},
    [EVENT_TOOL_CALL_ARGS] = {"TOOL_CALL_ARGS", "toolCallId", .text = "delta"},
    [EVENT_TOOL_CALL_END] = {"TOOL_CALL_END", .id = "toolCallId"},
    [EVENT_TOOL_CALL_RESULT] = {"TOOL_CALL_RESULT", "messageId", "content", "toolCallId",
                                "content"},
    [EVENT_STATE_SNAPSHOT] = {"STATE_SNAPSHOT", .value = "snapshot"},
    [EVENT_STATE_DELTA] = {"STATE_DELTA", .value = "delta"},
    [EVENT_MESSAGES_SNAPSHOT] = {"MESSAGES_SNAPSHOT", .value = "messages"},
    [EVENT_ACTIVITY_SNAPSHOT] = {"ACTIVITY_SNAPSHOT", "messageId", "activityType",
                                 .value = "content"},
    [EVENT_ACTIVITY_DELTA] = {"ACTIVITY_DELTA", "messageId", "activityType", .value = "patch"},
    [EVENT_STEP_STARTED] = {"STEP_STARTED", .id = "stepName"},
    [EVENT_STEP_FINISHED] = {"STEP_FINISHED", .id = "stepName"},
    [EVENT_SUBAGENT_STARTED] = {"SUBAGENT_STARTED", "subagentRunId", .text = "name"},
    [EVENT_SUBAGENT_FINISHED] = {"SUBAGENT_FINISHED", .id = "subagentRunId"},
    [EVENT_SUBAGENT_ERROR] = {"SUBAGENT_ERROR", "subagentRunId", .text = "message"},
    [EVENT_RAW] = {"RAW", .value = "event"},
    [EVENT_CUSTOM] = {"CUSTOM", .text = "name", .value = "value"},
};

bool event_has_raw(const struct event *event)
{
    return event->type == EVENT_RAW || json_get(event->json, "rawEvent");
}

bool event_is_delta(const struct event *event)
{
    return event->type == EVENT_TEXT_MESSAGE_CONTENT || event->type == EVENT_TOOL_CALL_ARGS ||
           event->type == EVENT_REASONING_MESSAGE_CONTENT;
}

void event_write(struct buffer *output, const struct event *event)
{
    if (event->json) {
        json_write(output, event->json);
        return;
    }
    const struct layout *layout = &layouts[event->type];
    buffer_append_string(output, "{\"type\":");
    json_write_string(output, layout->name);
    json_write_string_member(output, layout->id, event->id);
    json_write_string_member(output, layout->owner_id, event->owner_id);
    json_write_string_member(output, layout->text, event->text);
    json_write_member(output, layout->value, event->value);
    event_write_end(output, event->timestamp);
}

void event_write_end(struct buffer *output, int64_t timestamp)
{
    if (timestamp) {
        buffer_append_string(output, TIMESTAMP_START);
        buffer_append_integer(output, timestamp);
    }
    buffer_append_byte(output, '}');
}

bool event_read(struct event *event, const cJSON *json)
{
    const char *name = json_get_string(json, "type");
    size_t type = 0;
    while (type < COUNT_OF(layouts) && !text_equal(name, layouts[type].name))
        type++;
    if (type == COUNT_OF(layouts))
        return false;

    const struct layout *layout = &layouts[type];
    *event = (struct event){
        .type = (enum event_type)type,
        .id = layout->id ? json_get_string(json, layout->id) : NULL,
        .owner_id = layout->owner_id ? json_get_string(json, layout->owner_id) : NULL,
        .text = layout->text ? json_get_string(json, layout->text) : NULL,
        .value = layout->value ? json_member(json, layout->value) : NULL,
    };
    int member_count = event_is_delta(event) ? cJSON_GetArraySize(json) : 0;
    int64_t timestamp =
        member_count == DELTA_MEMBER_COUNT + 1 ? json_get_integer(json, "timestamp", 0) : 0;
    event->timestamp = timestamp > 0 ? timestamp : 0;
    bool is_bare_delta = member_count == DELTA_MEMBER_COUNT || event->timestamp;
    if (!is_bare_delta)
        event->json = json;
    return (!layout->id || event->id) && (event->owner_id || type != EVENT_TOOL_CALL_RESULT) &&
           (!layout->text || event->text || type == EVENT_TOOL_CALL_RESULT);
}

/* Returns what follows `start`, or NULL if the bytes start otherwise or `cursor` is NULL. */
static inline const char *skip(const char *cursor, const char *end, const char *start)
{
    size_t length = strlen(start);
    bool is_there = cursor && (size_t)(end - cursor) >= length && !memcmp(cursor, start, length);
    return is_there ? cursor + length : NULL;
}

bool event_read_bare_delta(struct event *event, const char *bytes, size_t length, char *strings,
                           size_t capacity)
{
    const char *end = bytes + length, *name = skip(bytes, end, "{\"type\":\""), *cursor;
    enum event_type type;
    if ((cursor = skip(name, end, "TEXT_MESSAGE_CONTENT\",\"messageId\":")))
        type = EVENT_TEXT_MESSAGE_CONTENT;
    else if ((cursor = skip(name, end, "REASONING_MESSAGE_CONTENT\",\"messageId\":")))
        type = EVENT_REASONING_MESSAGE_CONTENT;
    else if ((cursor = skip(name, end, "TOOL_CALL_ARGS\",\"toolCallId\":")))
        type = EVENT_TOOL_CALL_ARGS;
    else
        return false;

    cursor = skip(json_read_string(cursor, end, strings, capacity), end, ",\"delta\":");
    if (!cursor)
        return false;
    size_t id_bytes = strlen(strings) + 1;
    cursor = json_read_string(cursor, end, strings + id_bytes, capacity - id_bytes);
    const char *digits = skip(cursor, end, TIMESTAMP_START);
    int64_t timestamp = 0;
    if (digits)
        cursor = json_read_count(digits, end, &timestamp);
    if (skip(cursor, end, "}") != end || (digits && !timestamp))
        return false;
    *event = (struct event){type, strings, .text = strings + id_bytes, .timestamp = timestamp};
    return true;
}

cJSON *event_to_json(const struct event *event)
{
    struct buffer text = {0};
    struct error error;
    event_write(&text, event);
    cJSON *json = json_parse_stored(text.data, text.length, &error);
    buffer_free(&text);
    return json;
}

cJSON *event_make_notice(const char *code, const char *message)
{
    cJSON *notice = cJSON_CreateObject();
    json_set_string(notice, "code", code);
    json_set_string(notice, "message", message);
    return notice;
}
