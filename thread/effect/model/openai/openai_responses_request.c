#include "effect/model/content.h"
#include "effect/model/layout.h"
#include "effect/model/openai/openai_responses.h"
#include "effect/model/request.h"

static cJSON *build_part(const struct content_part *part)
{
    cJSON *built = NULL;
    if (part->kind == CONTENT_TEXT) {
        built = model_request_typed("input_text");
        json_set_string(built, "text", part->value);
    } else if (part->kind == CONTENT_IMAGE) {
        built = model_request_typed("input_image");
        json_set(built, "image_url", content_url(part));
        json_set_string(built, "detail", "auto");
    } else if (part->kind == CONTENT_PDF) {
        built = model_request_typed("input_file");
        json_set_string(built, "filename", part->mime_type ? "document.pdf" : NULL);
        json_set(built, part->mime_type ? "file_data" : "file_url", content_url(part));
    }
    return built;
}

static cJSON *build_message(const char *role, cJSON *content)
{
    cJSON *item = model_request_typed("message");
    json_set_string(item, "role", role);
    json_set(item, "content", content);
    return item;
}

static cJSON *build_answer(const char *text, const char *phase)
{
    cJSON *item = build_message("assistant", cJSON_CreateString(text));
    json_set_string(item, "phase", phase);
    return item;
}

static cJSON *build_call(const struct tool_call *call)
{
    cJSON *item = model_request_typed("function_call");
    json_set_string(item, "call_id", call->id);
    json_set_string(item, "name", call->name);
    json_set_string(item, "arguments", model_request_arguments(call));
    return item;
}

static cJSON *build_result(const struct message *message)
{
    cJSON *item = model_request_typed("function_call_output");
    json_set_string(item, "call_id", message->tool_call_id);
    json_set(item, "output", content_of_result(message));
    return item;
}

static cJSON *build_input(const struct prompt *prompt)
{
    const struct layout_builder builder = {OPENAI_RESPONSES_NAME, build_answer, build_call};
    cJSON *input = cJSON_CreateArray();
    LIST_EACH (const struct message, message, &prompt->messages) {
        if (message->role == ROLE_ASSISTANT)
            layout_append(input, message, &builder);
        else if (message->role == ROLE_TOOL)
            json_append(input, build_result(message));
        else if (message->role != ROLE_REASONING)
            json_append(input, build_message("user", content_or_string(message, build_part)));
    }
    return input;
}

static cJSON *build_tool(const struct prompt_tool *tool)
{
    cJSON *entry = model_request_typed("function");
    json_set_string(entry, "name", tool->name);
    json_set_string(entry, "description", tool->description);
    json_set_copy(entry, "parameters", tool->parameters);
    /* Here the default is strict, which has no optional parameters. */
    json_set_boolean(entry, "strict", false);
    return entry;
}

static cJSON *build_tool_choice(const struct prompt *prompt)
{
    if (prompt->forbids_tools)
        return cJSON_CreateString("none");
    if (!prompt->forced_tool)
        return NULL;
    cJSON *choice = model_request_typed("function");
    json_set_string(choice, "name", prompt->forced_tool);
    return choice;
}

static cJSON *build_text_settings(const struct prompt *prompt)
{
    if (!model_request_schema_is_plain(prompt->output))
        return NULL;
    cJSON *format = model_request_typed("json_schema");
    json_set_string(format, "name", "answer");
    json_set_boolean(format, "strict", true);
    json_set_copy(format, "schema", prompt->output);
    cJSON *settings = cJSON_CreateObject();
    json_set(settings, "format", format);
    return settings;
}

static cJSON *build_request(const struct http_model_settings *settings, const struct prompt *prompt)
{
    cJSON *include = cJSON_CreateArray();
    json_append(include, cJSON_CreateString("reasoning.encrypted_content"));

    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "model", settings->name);
    json_set_string(body, "instructions", prompt->system.length ? prompt->system.data : NULL);
    json_set(body, "input", build_input(prompt));
    json_set(body, "tools", model_request_tools(prompt, build_tool));
    json_set(body, "text", build_text_settings(prompt));
    json_set_boolean(body, "stream", true);
    json_set_boolean(body, "store", false);
    json_set(body, "include", include);
    model_request_finish(body, settings->options, build_tool_choice(prompt));
    return body;
}

const struct model_api openai_responses_api = {
    .name = OPENAI_RESPONSES_NAME,
    .endpoint = "/responses",
    .key_header = "Authorization",
    .key_prefix = "Bearer ",
    .call_id_bytes_max = 64,
    .call_id_is_word = true,
    .build_request = build_request,
    .build_part = build_part,
    .dialect = &openai_responses_dialect,
};
