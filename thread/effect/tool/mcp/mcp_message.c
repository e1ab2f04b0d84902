#include "effect/tool/mcp/mcp_message.h"

#include <stdlib.h>
#include <string.h>

#include <openssl/evp.h>

#include "base/memory.h"
#include "base/text.h"

#define BASE64_START "=?base64?"

enum {
    ERROR_METHOD_NOT_FOUND = -32601
};

/* Those with a handshake. The first is offered. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static cJSON *describe_client(void)
{
    cJSON *client = cJSON_CreateObject();
    json_set_string(client, "name", "agui-gateway");
    json_set_string(client, "version", GATEWAY_VERSION);
    return client;
}

cJSON *mcp_message_greeting(void)
{
    cJSON *parameters = cJSON_CreateObject();
    json_set_string(parameters, "protocolVersion", versions[0]);
    json_set(parameters, "capabilities", cJSON_CreateObject());
    json_set(parameters, "clientInfo", describe_client());
    return parameters;
}

const char *mcp_message_agreed_version(const cJSON *result)
{
    for (size_t index = 0; index < COUNT_OF(versions); index++)
        if (text_equal(versions[index], json_get_string(result, "protocolVersion")))
            return versions[index];
    return NULL;
}

cJSON *mcp_message_call(const struct tool_request *request)
{
    struct error error;
    cJSON *arguments = json_parse_text(request->arguments, &error);
    if (!cJSON_IsObject(arguments)) {
        json_free(arguments);
        return NULL;
    }
    cJSON *meta = cJSON_CreateObject();
    json_set_string(meta, "agui-gateway/idempotencyKey", request->idempotency_key);
    json_set_string(meta, "agui-gateway/threadId", request->thread_id);
    json_set_string(meta, "agui-gateway/userId", request->user_id);
    json_set_string(meta, "traceparent", request->traceparent);
    cJSON *parameters = cJSON_CreateObject();
    json_set_string(parameters, "name", request->remote_name);
    json_set(parameters, "arguments", arguments);
    json_set(parameters, "_meta", meta);
    return parameters;
}

static cJSON *create_message(const char *method)
{
    cJSON *message = cJSON_CreateObject();
    json_set_string(message, "jsonrpc", "2.0");
    json_set_string(message, "method", method);
    return message;
}

cJSON *mcp_message_request(int64_t id, const char *method, const cJSON *parameters,
                           const char *version)
{
    cJSON *message = create_message(method);
    if (!parameters)
        return message;
    cJSON *sent = json_copy(parameters);
    const cJSON *given = json_get(parameters, "_meta");
    cJSON *meta = given ? json_copy(given) : cJSON_CreateObject();
    if (text_equal(method, "tools/call"))
        json_set_integer(meta, "progressToken", id);
    if (text_equal(version, MCP_STATELESS_VERSION)) {
        json_set_string(meta, "io.modelcontextprotocol/protocolVersion", version);
        json_set(meta, "io.modelcontextprotocol/clientInfo", describe_client());
        json_set(meta, "io.modelcontextprotocol/clientCapabilities", cJSON_CreateObject());
    }
    json_set_copy(sent, "_meta", json_is_empty(meta) ? NULL : meta);
    json_free(meta);
    json_set_integer(message, "id", id);
    json_set(message, "params", sent);
    return message;
}

cJSON *mcp_message_cancellation(int64_t id)
{
    cJSON *message = create_message("notifications/cancelled");
    cJSON *parameters = cJSON_CreateObject();
    json_set_integer(parameters, "requestId", id);
    json_set(message, "params", parameters);
    return message;
}

int64_t mcp_message_answer_to(const cJSON *message)
{
    int64_t id = json_get_integer(message, "id", 0);
    return id > 0 && !json_member(message, "method") ? id : 0;
}

int64_t mcp_message_progress_of(const cJSON *notification)
{
    if (!text_equal(json_get_string(notification, "method"), "notifications/progress"))
        return 0;
    return json_get_integer(json_get(notification, "params"), "progressToken", 0);
}

cJSON *mcp_message_response(const cJSON *request)
{
    cJSON *message = create_message(NULL), *body = cJSON_CreateObject();
    json_set_copy(message, "id", json_get(request, "id"));
    bool is_ping = text_equal(json_get_string(request, "method"), "ping");
    if (!is_ping) {
        json_set_integer(body, "code", ERROR_METHOD_NOT_FOUND);
        json_set_string(body, "message", "Method not found");
    }
    json_set(message, is_ping ? "result" : "error", body);
    return message;
}

static bool is_plain(const char *text)
{
    for (const char *cursor = text; *cursor; cursor++)
        if ((unsigned char)*cursor < ' ' || (unsigned char)*cursor > '~' ||
            (*cursor == ' ' && (cursor == text || !cursor[1])))
            return false;
    return strncmp(text, BASE64_START, strlen(BASE64_START)) != 0;
}

static void set_encoded(cJSON *headers, const char *name, const char *text)
{
    if (is_plain(text)) {
        http_headers_set(headers, name, text);
        return;
    }
    struct buffer bytes = {0};
    text_to_bytes(&bytes, text);
    unsigned char *digits = memory_allocate((bytes.length + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(digits, (const unsigned char *)bytes.data, (int)bytes.length);
    char *value = memory_format(BASE64_START "%s?=", (const char *)digits);
    http_headers_set(headers, name, value);
    free(value);
    free(digits);
    buffer_free(&bytes);
}

static void mirror_arguments(cJSON *headers, const cJSON *schema, const cJSON *arguments)
{
    const cJSON *properties = json_get(schema, "properties");
    if (!cJSON_IsObject(properties))
        return;
    JSON_EACH (property, properties) {
        const cJSON *value = json_get(arguments, property->string);
        const char *suffix = json_get_string(property, "x-mcp-header");
        if (cJSON_IsObject(value)) {
            mirror_arguments(headers, property, value);
        } else if (value && suffix && http_headers_name_is_valid(suffix)) {
            char *name = memory_format("Mcp-Param-%s", suffix), *printed = json_print(value);
            set_encoded(headers, name, cJSON_IsString(value) ? value->valuestring : printed);
            free(name);
            free(printed);
        }
    }
}

cJSON *mcp_message_headers(const cJSON *message, const char *version, const cJSON *schema)
{
    cJSON *headers = cJSON_CreateObject();
    json_set_string(headers, "MCP-Protocol-Version", version);
    if (!text_equal(version, MCP_STATELESS_VERSION))
        return headers;
    const cJSON *parameters = json_get(message, "params");
    json_set_string(headers, "Mcp-Method", json_get_string(message, "method"));
    if (json_get_string(parameters, "name"))
        set_encoded(headers, "Mcp-Name", json_get_string(parameters, "name"));
    mirror_arguments(headers, schema, json_get(parameters, "arguments"));
    return headers;
}
