/* The messages that the gateway sends to an MCP server, and their HTTP headers. The caller frees
 * all JSON. A `version` is NULL until one is agreed. */
#pragma once

#include "effect/tool/tool.h"

/* It has no handshake: each request says who asks and in which version. */
#define MCP_STATELESS_VERSION "2026-07-28"

enum {
    MCP_ERROR_HEADER_MISMATCH = -32020,
    MCP_ERROR_UNSUPPORTED_VERSION = -32022,
};

/* The parameters of `initialize`. */
cJSON *mcp_message_greeting(void);

/* The version in the result of `initialize` as a constant, or NULL if it is unknown. */
const char *mcp_message_agreed_version(const cJSON *result);

/* The parameters of `tools/call`, or NULL if the arguments are not a JSON object. */
cJSON *mcp_message_call(const struct tool_request *request);

/* Without parameters it is a notification. */
cJSON *mcp_message_request(int64_t id, const char *method, const cJSON *parameters,
                           const char *version);
cJSON *mcp_message_cancellation(int64_t id);

/* The id of the request that `message` answers, or 0. */
int64_t mcp_message_answer_to(const cJSON *message);

/* The id of the call whose progress it reports, or 0. */
int64_t mcp_message_progress_of(const cJSON *notification);

/* Answers a server's ping, and refuses any other request. */
cJSON *mcp_message_response(const cJSON *request);

/* `schema` is that of a called tool, which may want arguments repeated in headers; or NULL. */
cJSON *mcp_message_headers(const cJSON *message, const char *version, const cJSON *schema);
