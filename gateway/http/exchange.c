/* An exchange that waits: suspending its connection, noticing that the client left, and telling its
 * owner. */
#include "gateway/http/internal.h"

static void on_hangup(uv_poll_t *hangup, int status, int events)
{
    (void)status;
    (void)events;
    struct http_exchange *exchange = hangup->data;
    uv_poll_stop(hangup);

    /* A whole request counts even if its client leaves. It is watched again after its turn. */
    if (list_index(&exchange->server->waiting, exchange) != SIZE_MAX)
        return;

    /* A client that has closed only its sending side can still read a finished response. */
    bool finished = exchange->status && exchange->stream.state != HTTP_STREAM_OPEN;
    if (exchange->phase == HTTP_PHASE_BODY)
        http_socket_shut_soon(exchange->connection);
    else if (!finished)
        http_exchange_break(exchange);
}

bool http_exchange_watch(struct http_exchange *exchange)
{
    if (!exchange->hangup.data) {
        if (uv_poll_init(exchange->server->loop, &exchange->hangup, exchange->connection->fd) < 0)
            return false;
        exchange->hangup.data = exchange;
        exchange->references++;
    }
    if (!uv_is_active((uv_handle_t *)&exchange->hangup))
        uv_poll_start(&exchange->hangup, UV_DISCONNECT, on_hangup);
    return true;
}

bool http_exchange_suspend(struct http_exchange *exchange)
{
    if (!http_exchange_watch(exchange))
        return false;
    exchange->suspended = true;
    MHD_suspend_connection(exchange->connection->handle);
    return true;
}

void http_exchange_resume(struct http_exchange *exchange)
{
    if (!exchange->suspended)
        return;
    exchange->suspended = false;
    MHD_resume_connection(exchange->connection->handle);
    http_pass_wake(exchange->server);
}

void http_exchange_break(struct http_exchange *exchange)
{
    if (!exchange->broken)
        http_socket_reset(exchange->connection);
    exchange->broken = true;
    http_exchange_resume(exchange);
}

void http_on_close(struct http_exchange *exchange, void (*closed)(void *context), void *context)
{
    exchange->closed = closed;
    exchange->closed_context = context;
}

void http_exchange_tell_owner(struct http_exchange *exchange)
{
    void (*closed)(void *context) = exchange->closed;
    exchange->closed = NULL;
    if (closed)
        closed(exchange->closed_context);
}
