#include "model/openai_chat_request.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* Returns {"type": type, type: value}, the API's shape for parts, tools and calls. */
static cJSON *tagged(const char *type, cJSON *value)
{
    cJSON *object = cJSON_CreateObject();
    json_set_string(object, "type", type);
    json_set(object, type, value);
    return object;
}

static void set_data_url(cJSON *object, const char *key, const char *mime_type, const char *base64)
{
    char *url = memory_format("data:%s;base64,%s", mime_type, base64);
    json_set_string(object, key, url);
    free(url);
}

struct source {
    const char *type;
    const char *value;
    const char *mime_type; /* NULL unless the bytes are inline */
};

static cJSON *build_image(const struct source *source)
{
    if (!source->mime_type && !text_equal(source->type, "url"))
        return NULL;
    cJSON *image = cJSON_CreateObject();
    if (source->mime_type)
        set_data_url(image, "url", source->mime_type, source->value);
    else
        json_set_string(image, "url", source->value);
    return tagged("image_url", image);
}

static cJSON *build_audio(const struct source *source)
{
    static const struct {
        const char *mime_type;
        const char *format;
    } formats[] = {
        {"audio/wav", "wav"}, {"audio/x-wav", "wav"}, {"audio/mpeg", "mp3"}, {"audio/mp3", "mp3"}};
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
        if (!text_equal(source->mime_type, formats[index].mime_type))
            continue;
        cJSON *audio = cJSON_CreateObject();
        json_set_string(audio, "data", source->value);
        json_set_string(audio, "format", formats[index].format);
        return tagged("input_audio", audio);
    }
    return NULL;
}

static cJSON *build_document(const struct source *source)
{
    if (!text_equal(source->mime_type, "application/pdf"))
        return NULL;
    cJSON *file = cJSON_CreateObject();
    json_set_string(file, "filename", "document.pdf");
    set_data_url(file, "file_data", source->mime_type, source->value);
    return tagged("file", file);
}

/* Returns NULL for a part that this API cannot take. */
static cJSON *build_part(const cJSON *part)
{
    const char *type = json_get_string(part, "type");
    const char *text = json_get_string(part, "text");
    if (text_equal(type, "text"))
        return text && text[0] ? tagged("text", cJSON_CreateString(text)) : NULL;

    const cJSON *given = json_get(part, "source");
    struct source source = {json_get_string(given, "type"), json_get_string(given, "value"), NULL};
    if (text_equal(source.type, "data"))
        source.mime_type = json_get_string(given, "mimeType");
    if (!source.value || !source.value[0])
        return NULL;
    if (text_equal(type, "image"))
        return build_image(&source);
    if (text_equal(type, "audio"))
        return build_audio(&source);
    return text_equal(type, "document") ? build_document(&source) : NULL;
}

static cJSON *build_text(const struct message *message)
{
    struct buffer text = {0};
    message_append_text(message, &text);
    cJSON *content = cJSON_CreateString(buffer_string(&text));
    buffer_free(&text);
    return content;
}

/* Text alone goes as a string, which servers without vision accept too. */
static cJSON *build_user_content(const struct message *message)
{
    cJSON *parts = cJSON_CreateArray();
    bool has_media = false;
    JSON_EACH (given, message->parts) {
        cJSON *part = build_part(given);
        if (!part)
            continue;
        has_media = has_media || !json_member(part, "text");
        json_append(parts, part);
    }
    if (has_media)
        return parts;
    json_free(parts);
    return build_text(message);
}

/* Many servers parse the arguments of earlier calls, and refuse the whole history if they cannot.
 * The call's result has already told the model what was wrong with them. */
static const char *acceptable_arguments(const struct tool_call *call)
{
    struct error error;
    cJSON *parsed = json_parse_text(buffer_string(&call->arguments), &error);
    bool acceptable = cJSON_IsObject(parsed);
    json_free(parsed);
    return acceptable ? buffer_string(&call->arguments) : "{}";
}

static cJSON *build_calls(const struct message *message)
{
    cJSON *calls = cJSON_CreateArray();
    LIST_EACH (struct tool_call, call, &message->calls) {
        cJSON *function = cJSON_CreateObject();
        json_set_string(function, "name", call->name);
        json_set_string(function, "arguments", acceptable_arguments(call));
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
    if (!message->calls.count)
        return;
    json_set_string(entry, "reasoning_content", reasoning);
    json_set(entry, "tool_calls", build_calls(message));
}

/* A client's tool may report its failure in `error` and leave the content empty. */
static void append_result(cJSON *messages, const struct message *message)
{
    struct buffer text = {0};
    message_append_text(message, &text);
    const char *failure = json_get_string(message->extra, "error");
    if (failure && !text.length)
        buffer_format(&text, "Error: %s", failure);
    cJSON *entry = append_message(messages, "tool", cJSON_CreateString(buffer_string(&text)));
    json_set_string(entry, "tool_call_id", message->tool_call_id);
    buffer_free(&text);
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
            append_message(messages, "user", build_user_content(message));
        buffer_truncate(&reasoning, 0);
    }
    buffer_free(&reasoning);
    return messages;
}

/* Returns NULL if there are none, because an empty array is refused. */
static cJSON *build_tools(const struct prompt *prompt)
{
    cJSON *tools = prompt->tools.count ? cJSON_CreateArray() : NULL;
    LIST_EACH (struct prompt_tool, tool, &prompt->tools) {
        cJSON *function = cJSON_CreateObject();
        json_set_string(function, "name", tool->name);
        json_set_string(function, "description", tool->description);
        json_set_copy(function, "parameters", tool->parameters);
        json_append(tools, tagged("function", function));
    }
    return tools;
}

/* Providers refuse JSON that holds half of a surrogate pair, so one such message would break its
 * thread for good. A round trip through UTF-8 replaces those and keeps all else. */
static void replace_lone_surrogates(cJSON *value)
{
    for (cJSON *child = value->child; child; child = child->next)
        replace_lone_surrogates(child);
    if (!cJSON_IsString(value) || !strchr(value->valuestring, '\xED'))
        return;
    struct buffer bytes = {0};
    struct buffer text = {0};
    text_to_bytes(&bytes, value->valuestring);
    text_from_bytes(&text, bytes.data, bytes.length);
    cJSON_SetValuestring(value, buffer_string(&text));
    buffer_free(&bytes);
    buffer_free(&text);
}

static void apply_options(cJSON *body, const cJSON *options)
{
    JSON_EACH (option, options) {
        if (cJSON_IsNull(option))
            json_remove(body, option->string);
        else
            json_set_copy(body, option->string, option);
    }
    /* OpenAI refuses each of these without the member that it qualifies. */
    if (!json_get_boolean(body, "stream", false))
        json_remove(body, "stream_options");
    if (!json_member(body, "tools")) {
        json_remove(body, "tool_choice");
        json_remove(body, "parallel_tool_calls");
    }
}

static cJSON *build_tool_choice(const struct prompt *prompt)
{
    if (!prompt->forced_tool)
        return NULL;
    cJSON *function = cJSON_CreateObject();
    json_set_string(function, "name", prompt->forced_tool);
    cJSON *choice = cJSON_CreateObject();
    json_set_string(choice, "type", "function");
    json_set(choice, "function", function);
    return choice;
}

cJSON *openai_chat_request_build(const struct openai_chat_settings *settings,
                                 const struct prompt *prompt)
{
    cJSON *stream_options = cJSON_CreateObject();
    json_set_boolean(stream_options, "include_usage", true);

    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "model", settings->name);
    json_set(body, "messages", build_messages(prompt, settings->send_reasoning));
    json_set(body, "tools", build_tools(prompt));
    json_set(body, "tool_choice", build_tool_choice(prompt));
    json_set_boolean(body, "stream", true);
    json_set(body, "stream_options", stream_options);
    apply_options(body, settings->options);
    replace_lone_surrogates(body);
    return body;
}
