/* A message as JSON: as a tree, and as text, which is several times quicker for a long list. */
#include <string.h>

#include "agui/message.h"

static const char *text_of(const struct message *message, enum message_form form)
{
    return message->open && form == MESSAGE_BLANKED ? "" : buffer_string(&message->text);
}

static const char *arguments_of(const struct tool_call *call, enum message_form form)
{
    bool blank = call->open && !call->restarted && form == MESSAGE_BLANKED;
    return blank ? "" : buffer_string(&call->arguments);
}

static void copy_members(cJSON *json, const cJSON *extra)
{
    JSON_EACH (member, extra)
        json_set_copy(json, member->string, member);
}

static cJSON *call_to_json(const struct tool_call *call, enum message_form form)
{
    cJSON *function = cJSON_CreateObject();
    json_set_string(function, "name", call->name);
    json_set_string(function, "arguments", arguments_of(call, form));

    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "id", call->id);
    json_set_string(json, "type", "function");
    json_set(json, "function", function);
    copy_members(json, call->extra);
    if (form == MESSAGE_STORED)
        json_set_copy(json, "providerData", call->provider_data);
    return json;
}

cJSON *message_to_json(const struct message *message, enum message_form form)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "id", message->id);
    json_set_string(json, "role", message_role_name(message->role));
    if (message->has_text)
        json_set_string(json, "content", text_of(message, form));
    else
        json_set_copy(json, "content", message->parts);
    json_set_string(json, "toolCallId", message->tool_call_id);
    if (message->calls.count) {
        cJSON *calls = cJSON_CreateArray();
        LIST_EACH (const struct tool_call, call, &message->calls)
            json_append(calls, call_to_json(call, form));
        json_set(json, "toolCalls", calls);
    }
    copy_members(json, message->extra);
    if (form == MESSAGE_STORED)
        json_set_copy(json, "providerData", message->provider_data);
    return json;
}

static void write_members(struct buffer *output, const cJSON *extra)
{
    JSON_EACH (member, extra)
        json_write_member(output, member->string, member);
}

static void write_call(struct buffer *output, const struct tool_call *call, enum message_form form)
{
    buffer_append_string(output, "{\"id\":");
    json_write_string(output, call->id);
    buffer_append_string(output, ",\"type\":\"function\",\"function\":{\"name\":");
    json_write_string(output, call->name);
    json_write_string_member(output, "arguments", arguments_of(call, form));
    buffer_append_byte(output, '}');
    write_members(output, call->extra);
    json_write_member(output, "providerData", form == MESSAGE_STORED ? call->provider_data : NULL);
    buffer_append_byte(output, '}');
}

void message_write_pieces(struct list *pieces, struct buffer *output, const struct message *message,
                          enum message_form form)
{
    buffer_append_string(output, "{\"id\":");
    json_write_string(output, message->id);
    json_write_string_member(output, "role", message_role_name(message->role));
    if (message->has_text) {
        json_write_string_member(output, "content", text_of(message, form));
    } else if (message->parts) {
        buffer_append_string(output, ",\"content\":");
        json_write_pieces(pieces, output, message->parts);
    }
    json_write_string_member(output, "toolCallId", message->tool_call_id);
    for (size_t index = 0; index < message->calls.count; index++) {
        buffer_append_string(output, index ? "," : ",\"toolCalls\":[");
        write_call(output, message->calls.items[index], form);
    }
    if (message->calls.count)
        buffer_append_byte(output, ']');
    write_members(output, message->extra);
    json_write_member(output, "providerData",
                      form == MESSAGE_STORED ? message->provider_data : NULL);
    buffer_append_byte(output, '}');
}

void message_write(struct buffer *output, const struct message *message, enum message_form form)
{
    message_write_pieces(NULL, output, message, form);
}

void message_write_dated(struct buffer *output, const struct message *message,
                         const char *latest_time)
{
    message_write(output, message, MESSAGE_SHOWN);
    buffer_truncate(output, output->length - strlen("}"));
    json_write_string_member(output, "createdAt",
                             message->created_at[0] ? message->created_at : latest_time);
    buffer_append_byte(output, '}');
}

void message_list_write(struct buffer *output, const struct list *messages, enum message_form form)
{
    buffer_append_byte(output, '[');
    for (size_t index = 0; index < messages->count; index++) {
        buffer_append_string(output, index ? "," : "");
        message_write(output, messages->items[index], form);
    }
    buffer_append_byte(output, ']');
}

size_t message_estimate_bytes(const struct message *message)
{
    size_t bytes = strlen("{'id':'','role':'user'}") + strlen(message->id) + message->text.length +
                   json_estimate_bytes(message->parts) + json_estimate_bytes(message->extra);
    LIST_EACH (const struct tool_call, call, &message->calls)
        bytes += strlen("{'id':'','type':'function','function':{'name':'','arguments':''}}") +
                 strlen(call->id) + strlen(call->name) + call->arguments.length +
                 json_estimate_bytes(call->extra);
    return bytes;
}
