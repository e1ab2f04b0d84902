#include "server.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void server_listen(uv_connection_cb on_connection)
{
    static uv_tcp_t listener;
    struct sockaddr_in address;
    int size = sizeof address;
    uv_ip4_addr("127.0.0.1", 0, &address);
    uv_tcp_init(uv_default_loop(), &listener);
    if (uv_tcp_bind(&listener, (struct sockaddr *)&address, 0) < 0 ||
        uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_connection) < 0 ||
        uv_tcp_getsockname(&listener, (struct sockaddr *)&address, &size) < 0) {
        fputs("cannot listen on loopback\n", stderr);
        exit(EXIT_FAILURE);
    }
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
}

void server_lend(uv_handle_t *handle, size_t suggested, uv_buf_t *piece)
{
    static char bytes[64 * 1024];
    (void)handle;
    (void)suggested;
    *piece = uv_buf_init(bytes, sizeof bytes);
}

const char *server_find_body(const struct buffer *request)
{
    const char *gap = strstr(request->data, "\r\n\r\n");
    const char *size = gap ? strcasestr(request->data, "content-length:") : NULL;
    if (!size)
        return NULL;
    const char *body = gap + strlen("\r\n\r\n");
    size_t body_bytes = request->length - (size_t)(body - request->data);
    return body_bytes < strtoull(size + strlen("content-length:"), NULL, 10) ? NULL : body;
}
