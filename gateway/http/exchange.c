/* The life of an exchange: suspending its connection, noticing that the client left, and freeing
 * it once neither libmicrohttpd nor libuv can call back. */
#include <stdlib.h>

#include "base/memory.h"
#include "gateway/http/internal.h"

struct http_exchange *http_exchange_create(struct http_connection *connection, const char *method,
                                           const char *path, const char *version)
{
    struct http_exchange *exchange = memory_allocate(sizeof *exchange);
    exchange->server = connection->server;
    exchange->connection = connection;
    exchange->method = method;
    exchange->path = path;
    exchange->version = version;
    exchange->query = connection->query;
    connection->query = NULL;
    exchange->references = 1;
    http_record_open(&exchange->record, method, path, connection->request_began_at_ms);
    connection->exchange = exchange;
    list_remove(&exchange->server->heads, connection);
    list_append(&exchange->server->exchanges, exchange);
    return exchange;
}

static void release(struct http_exchange *exchange)
{
    if (--exchange->references == 0)
        free(exchange);
}

static void on_handle_closed(uv_handle_t *handle)
{
    release(handle->data);
}

static void close_if_initialised(uv_handle_t *handle)
{
    if (handle->data)
        uv_close(handle, on_handle_closed);
}

void http_exchange_complete(struct http_exchange *exchange)
{
    struct http_server *server = exchange->server;
    exchange->broken = true;
    http_exchange_tell_owner(exchange);
    list_remove(&server->exchanges, exchange);
    http_record_close(&exchange->record, exchange->status);
    http_connection_end_request(exchange->connection);

    close_if_initialised((uv_handle_t *)&exchange->hangup);
    close_if_initialised((uv_handle_t *)&exchange->stream.heartbeat);
    close_if_initialised((uv_handle_t *)&exchange->caller.timer);

    if (exchange->response)
        MHD_destroy_response(exchange->response);
    http_request_free(exchange);
    buffer_free(&exchange->headers);
    http_stream_free(&exchange->stream);
    release(exchange);
}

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
        http_connection_hurry(exchange->connection);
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
    http_server_wake(exchange->server);
}

void http_exchange_break(struct http_exchange *exchange)
{
    if (!exchange->broken)
        http_connection_reset(exchange->connection);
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
