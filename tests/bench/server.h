/* What the benchmark's servers share: just enough HTTP for its own load, on loopback. */
#pragma once

#include <uv.h>

#include "base/buffer.h"

#define SERVER_STREAM_HEAD                                                                         \
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"

/* Listens on a free port with the default loop, and prints the port. Exits if it cannot. */
void server_listen(uv_connection_cb on_connection);

/* For uv_read_start(). All reads share one buffer. */
void server_lend(uv_handle_t *handle, size_t suggested, uv_buf_t *piece);

/* Returns the body within `request`, or NULL until all of its Content-Length has come. */
const char *server_find_body(const struct buffer *request);
