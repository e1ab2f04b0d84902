/* A client's connection: its place among limits.connections, and the time that it has to send each
 * request. libmicrohttpd's own timeout starts again with every byte, so it bounds nothing. */
#include <inttypes.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "base/timer.h"
#include "gateway/http/internal.h"

enum {
    /* A connection without a place is kept only to hear that, and others wait behind it. */
    SURPLUS_TIME_MS = 1000,

    /* To read what a client sent before it closed its side. */
    LAST_BYTES_TIME_MS = 1000,
};

static void refuse_as_late(struct http_connection *connection)
{
    struct error error;
    error_set(&error, "request_timeout",
              "the request did not arrive within limits.requestTime, which is %" PRId64 " ms",
              limits.request_ms);
    if (connection->exchange) {
        http_refuse_midway(connection->exchange, MHD_HTTP_REQUEST_TIMEOUT, &error);
        return;
    }
    struct http_record record;
    http_record_open(&record, NULL, NULL, connection->request_began_at_ms);
    http_record_refusal(&record, &error);
    http_record_close(&record, MHD_HTTP_REQUEST_TIMEOUT);
    http_write_error(connection->fd, MHD_HTTP_REQUEST_TIMEOUT, &(struct buffer){0}, &error);
}

static void on_deadline(uv_timer_t *deadline)
{
    struct http_connection *connection = deadline->data;
    if (connection->request_began_at_ms && connection->has_place)
        refuse_as_late(connection);

    /* The library reads the end of the input, and closes the connection. */
    connection->expired = true;
    shutdown(connection->fd, SHUT_RDWR);
}

static void start_clock(struct http_connection *connection)
{
    connection->time_left_ms =
        connection->has_place ? limits.request_ms : MIN(limits.request_ms, SURPLUS_TIME_MS);
    http_connection_run_clock(connection);
}

void http_connection_run_clock(struct http_connection *connection)
{
    uv_timer_start(&connection->deadline, on_deadline, (uint64_t)connection->time_left_ms, 0);
}

void http_connection_stop_clock(struct http_connection *connection)
{
    connection->time_left_ms = (int64_t)uv_timer_get_due_in(&connection->deadline);
    uv_timer_stop(&connection->deadline);
}

void http_connection_hurry(struct http_connection *connection)
{
    connection->request_began_at_ms = 0; /* no one is there to be told that it is late */
    uv_timer_start(&connection->deadline, on_deadline, LAST_BYTES_TIME_MS, 0);
}

static void seek_place(struct http_connection *connection)
{
    if (connection->has_place || connection->server->connection_count >= limits.connections)
        return;
    connection->has_place = true;
    connection->server->connection_count++;
    metrics_add(METRIC_CONNECTIONS, NULL, 1);
}

static struct http_connection *open_connection(struct http_server *server,
                                               struct MHD_Connection *handle)
{
    struct http_connection *connection = memory_allocate(sizeof *connection);
    connection->server = server;
    connection->handle = handle;
    connection->fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    timer_open(&connection->deadline, server->loop, connection);
    seek_place(connection);
    start_clock(connection);
    return connection;
}

static void close_connection(struct http_connection *connection)
{
    if (connection->has_place) {
        connection->server->connection_count--;
        metrics_add(METRIC_CONNECTIONS, NULL, -1);
    }
    /* If the library had stopped accepting, it starts again only in its next run. */
    http_server_wake(connection->server);
    timer_close(&connection->deadline);
}

void http_connection_notify(void *context, struct MHD_Connection *handle, void **slot,
                            enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *slot = open_connection(context, handle);
    else
        close_connection(*slot);
}

struct http_connection *http_connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* The time that a connection has been idle is not taken from its next request. */
void *http_connection_begin_request(void *context, const char *target,
                                    struct MHD_Connection *handle)
{
    (void)context;
    (void)target;
    struct http_connection *connection = http_connection_of(handle);
    connection->request_began_at_ms = clock_steady_ms();
    seek_place(connection);
    start_clock(connection);
    return NULL;
}

void http_connection_end_request(struct http_connection *connection)
{
    connection->exchange = NULL;
    connection->request_began_at_ms = 0;
    start_clock(connection);
}
