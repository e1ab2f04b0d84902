/* Ends a connection through its socket, which libmicrohttpd notices and then closes. */
#include <sys/socket.h>

#include "gateway/http/internal.h"

enum {
    /* To read what a client sent before it closed its side. */
    LAST_BYTES_TIME_MS = 1000,
};

void http_socket_shut(struct http_connection *connection)
{
    connection->is_over = true;
    shutdown(connection->fd, SHUT_RDWR);
}

static void on_last_bytes_due(uv_timer_t *deadline)
{
    http_socket_shut(deadline->data);
}

void http_socket_shut_soon(struct http_connection *connection)
{
    connection->request_began_at_ms = 0; /* no one is there to be told that it is late */
    uv_timer_start(&connection->deadline, on_last_bytes_due, LAST_BYTES_TIME_MS, 0);
}

/* Connecting to AF_UNSPEC resets a socket and leaves its descriptor to the library, which wakes
 * even if it was waiting for room to write. shutdown() would queue behind the unsent bytes. */
void http_socket_reset(const struct http_connection *connection)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    (void)connect(connection->fd, &nowhere, sizeof nowhere);
}
