/* Reads what an MCP server sends over HTTP in answer to one message, which is JSON or a stream of
 * events that may take several responses, and judges why a request got no answer. */
#pragma once

#include "effect/tool/mcp/mcp_transport.h"

struct mcp_response;

/* `listener` is borrowed, and gets each message. `ticket` is that of the message that was sent. */
struct mcp_response *mcp_response_create(const struct mcp_listener *listener, int64_t ticket);
void mcp_response_free(struct mcp_response *response);

/* Call it before the first bytes of each HTTP response. Takes `media_type`, or NULL, over. */
void mcp_response_begin(struct mcp_response *response, int status, char *media_type);

/* Returns false if the message is too large, and the rest of no use. */
bool mcp_response_feed(struct mcp_response *response, const char *bytes, size_t length);

/* Call it when an HTTP response has ended. Returns how long to wait before asking for the rest of
 * the stream, or RETRY_NONE if there is no more to ask for. */
int64_t mcp_response_end(struct mcp_response *response, const struct http_result *result);

bool mcp_response_is_answered(const struct mcp_response *response);

/* Where to resume: a valid header value, borrowed until the next bytes. */
const char *mcp_response_last_event_id(const struct mcp_response *response);

/* Why the request is not answered. The loss borrows `text`, to which its words are appended. */
struct mcp_loss mcp_response_judge(const struct mcp_response *response,
                                   const struct http_result *result, bool had_session,
                                   struct buffer *text);
