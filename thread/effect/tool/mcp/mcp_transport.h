/* What carries JSON-RPC messages to an MCP server and back. It has one session at a time. */
#pragma once

#include "base/list.h"
#include "effect/tool/mcp/mcp.h"

struct mcp_outgoing {
    const cJSON *message;
    int64_t ticket;       /* grows with each message, and is a request's id; 0 if no one waits */
    bool opens;           /* it is the first of a new session */
    const cJSON *headers; /* for a transport that has them; may be NULL */
};

/* The messages with these tickets will get no answer, unless they have had it. */
struct mcp_loss {
    int64_t first_ticket;
    int64_t last_ticket;
    struct tool_result result; /* its text may quote a secret */
    bool is_expired;           /* their session had ended, so they were not acted on */
    int64_t code;              /* of a JSON-RPC error that came with the refusal, or 0 */
};

/* These may run inside send(), and may call it and forget(). */
struct mcp_listener {
    void (*received)(void *context, const cJSON *message);
    void (*delivered)(void *context, int64_t ticket); /* a notification */
    void (*lost)(void *context, const struct mcp_loss *loss);
    void *context;
};

/* The first member of a transport's own struct. */
struct mcp_transport {
    void (*send)(struct mcp_transport *transport, const struct mcp_outgoing *outgoing);
    void (*forget)(struct mcp_transport *transport, int64_t ticket); /* NULL if it holds nothing */
    void (*end_session)(struct mcp_transport *transport);

    /* Ends the session and frees the transport, in its own time. The listener hears no more. */
    void (*close)(struct mcp_transport *transport);
};

/* The settings and secrets must last until the loop has ended. */
struct mcp_transport *mcp_http_open(uv_loop_t *loop, const struct mcp_settings *settings,
                                    struct mcp_listener listener);
struct mcp_transport *mcp_stdio_open(uv_loop_t *loop, const struct mcp_settings *settings,
                                     const struct list *secrets, struct mcp_listener listener);
