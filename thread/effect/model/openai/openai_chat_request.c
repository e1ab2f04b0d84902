#include "base/memory.h"
#include "base/text.h"
#include "effect/model/content.h"
#include "effect/model/layout.h"
#include "effect/model/openai/openai_chat.h"
#include "effect/model/request.h"

/* Returns {"type": type, type: value}, the API's shape for parts, tools and calls. */
static cJSON *tagged(const char *type, cJSON *value)
{
    cJSON *object = model_request_typed(type);
    json_set(object, type, value);
    return object;
}

static cJSON *build_image(const struct content_part *part)
{
    cJSON *image = cJSON_CreateObject();
    json_set(image, "url", content_url(part));
    return tagged("image_url", image);
}

static cJSON *build_audio(const struct content_part *part)
{
    static const struct {
        const char *mime_type;
        const char *format;
    } formats[] = {
        {"audio/wav", "wav"}, {"audio/x-wav", "wav"}, {"audio/mpeg", "mp3"}, {"audio/mp3", "mp3"}};
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
        if (!text_equal(part->mime_type, formats[index].mime_type))
            continue;
        cJSON *audio = cJSON_CreateObject();
        json_set_string(audio, "data", part->value);
        json_set_string(audio, "format", formats[index].format);
        return tagged("input_audio", audio);
    }
    return NULL;
}

static cJSON *build_document(const struct content_part *part)
{
    if (!part->mime_type)
        return NULL;
    cJSON *file = cJSON_CreateObject();
    json_set_string(file, "filename", "document.pdf");
    json_set(file, "file_data", content_url(part));
    return tagged("file", file);
}

static cJSON *build_part(const struct content_part *part)
{
    if (part->kind == CONTENT_TEXT)
        return tagged("text", cJSON_CreateString(part->value));
    if (part->kind == CONTENT_IMAGE)
        return build_image(part);
    return part->kind == CONTENT_AUDIO ? build_audio(part) : build_document(part);
}

static cJSON *build_text(const struct message *message)
{
    struct buffer text = {0};
    message_append_text(message, &text);
    cJSON *content = cJSON_CreateString(buffer_string(&text));
    buffer_free(&text);
    return content;
}

static cJSON *build_calls(const struct message *message)
{
    cJSON *calls = cJSON_CreateArray();
    LIST_EACH (struct tool_call, call, &message->calls) {
        cJSON *function = cJSON_CreateObject();
        json_set_string(function, "name", call->name);
        json_set_string(function, "arguments", model_request_arguments(call));
        cJSON *entry = tagged("function", function);
        json_set_string(entry, "id", call->id);
        json_set_copy(entry, "extra_content", json_get(call->provider_data, "extra_content"));
        json_append(calls, entry);
    }
    return calls;
}

static cJSON *append_message(cJSON *messages, const char *role, cJSON *content)
{
    cJSON *message = cJSON_CreateObject();
    json_set_string(message, "role", role);
    json_set(message, "content", content);
    json_append(messages, message);
    return message;
}

/* `reasoning` is NULL if it is not to be sent. */
static void append_assistant(cJSON *messages, const struct message *message, const char *reasoning)
{
    bool only_calls = message->calls.count && !message->text.length;
    cJSON *entry = append_message(messages, "assistant",
                                  only_calls ? cJSON_CreateNull() : build_text(message));
    json_set(entry, "reasoning_details", layout_copy_sealed(message, OPENAI_CHAT_NAME));
    if (!message->calls.count)
        return;
    json_set_string(entry, "reasoning_content", reasoning);
    json_set(entry, "tool_calls", build_calls(message));
}

static void append_result(cJSON *messages, const struct message *message)
{
    cJSON *entry = append_message(messages, "tool", content_of_result(message));
    json_set_string(entry, "tool_call_id", message->tool_call_id);
}

static cJSON *build_messages(const struct prompt *prompt, bool send_reasoning)
{
    cJSON *messages = cJSON_CreateArray();
    if (prompt->system.length)
        append_message(messages, "system", cJSON_CreateString(prompt->system.data));
    struct buffer reasoning = {0};
    LIST_EACH (struct message, message, &prompt->messages) {
        if (message->role == ROLE_REASONING) {
            message_append_text(message, &reasoning);
            continue;
        }
        if (message->role == ROLE_ASSISTANT)
            append_assistant(messages, message, send_reasoning ? buffer_string(&reasoning) : NULL);
        else if (message->role == ROLE_TOOL)
            append_result(messages, message);
        else
            append_message(messages, "user", content_or_string(message, build_part));
        buffer_truncate(&reasoning, 0);
    }
    buffer_free(&reasoning);
    return messages;
}

static cJSON *build_tool(const struct prompt_tool *tool)
{
    cJSON *function = cJSON_CreateObject();
    json_set_string(function, "name", tool->name);
    json_set_string(function, "description", tool->description);
    json_set_copy(function, "parameters", tool->parameters);
    return tagged("function", function);
}

static cJSON *build_tool_choice(const struct prompt *prompt)
{
    if (prompt->forbids_tools)
        return cJSON_CreateString("none");
    if (!prompt->forced_tool)
        return NULL;
    cJSON *function = cJSON_CreateObject();
    json_set_string(function, "name", prompt->forced_tool);
    return tagged("function", function);
}

/* Beside tools, some servers refuse a format, and others hold the model to it so that it can call
 * none. */
static cJSON *build_format(const struct prompt *prompt)
{
    if (prompt->tools.count || !model_request_schema_is_plain(prompt->output))
        return NULL;
    cJSON *format = cJSON_CreateObject();
    json_set_string(format, "name", "answer");
    json_set_boolean(format, "strict", true);
    json_set_copy(format, "schema", prompt->output);
    return tagged("json_schema", format);
}

static cJSON *build_request(const struct http_model_settings *settings, const struct prompt *prompt)
{
    cJSON *stream_options = cJSON_CreateObject();
    json_set_boolean(stream_options, "include_usage", true);

    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "model", settings->name);
    json_set(body, "messages", build_messages(prompt, settings->send_reasoning));
    json_set(body, "tools", model_request_tools(prompt, build_tool));
    json_set(body, "response_format", build_format(prompt));
    json_set_boolean(body, "stream", true);
    json_set(body, "stream_options", stream_options);
    model_request_finish(body, settings->options, build_tool_choice(prompt));
    return body;
}

const struct model_api openai_chat_api = {
    .name = OPENAI_CHAT_NAME,
    .endpoint = "/chat/completions",
    .key_header = "Authorization",
    .key_prefix = "Bearer ",
    .call_id_bytes_max = 40,
    .build_request = build_request,
    .build_part = build_part,
    .dialect = &openai_chat_dialect,
};
