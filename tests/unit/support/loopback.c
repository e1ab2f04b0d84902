#include "loopback.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "test.h"

struct connection {
    uv_tcp_t socket;
    struct loopback *loopback;
    struct buffer input;
};

struct reply {
    uv_write_t write;
    struct buffer bytes;
    enum loopback_then then;
};

static void free_reply(struct reply *reply)
{
    buffer_free(&reply->bytes);
    free(reply);
}

static void on_closed(uv_handle_t *socket)
{
    struct connection *connection = socket->data;
    connection->loopback->closed_count++;
    list_remove(&connection->loopback->connections, connection);
    buffer_free(&connection->input);
    free(connection);
}

static void hang_up(uv_stream_t *socket)
{
    if (!uv_is_closing((uv_handle_t *)socket))
        uv_close((uv_handle_t *)socket, on_closed);
}

static void on_written(uv_write_t *write, int status)
{
    struct reply *reply = write->data;
    if (status == 0 && reply->then == LOOPBACK_RESET)
        uv_tcp_close_reset((uv_tcp_t *)write->handle, on_closed);
    else if (reply->then != LOOPBACK_KEEP)
        hang_up(write->handle);
    free_reply(reply);
}

static void send_reply(struct connection *connection, struct reply *reply)
{
    uv_buf_t bytes = uv_buf_init(reply->bytes.data, (unsigned)reply->bytes.length);
    reply->write.data = reply;
    assert_int_equal(
        uv_write(&reply->write, (uv_stream_t *)&connection->socket, &bytes, 1, on_written), 0);
}

static bool is_whole_request(const struct buffer *input)
{
    static const char header[] = "\r\nContent-Length:";
    const char *head_end = strstr(input->data, "\r\n\r\n");
    if (!head_end)
        return false;
    const char *length = strcasestr(input->data, header);
    size_t body_bytes = length ? strtoul(length + strlen(header), NULL, 10) : 0;
    return input->length >= (size_t)(head_end + 4 - input->data) + body_bytes;
}

static void on_allocate(uv_handle_t *socket, size_t suggested, uv_buf_t *space)
{
    (void)socket;
    *space = uv_buf_init(memory_allocate(suggested), (unsigned)suggested);
}

static void on_read(uv_stream_t *socket, ssize_t length, const uv_buf_t *space)
{
    struct connection *connection = socket->data;
    struct loopback *loopback = connection->loopback;
    if (length > 0)
        buffer_append(&connection->input, space->base, (size_t)length);
    free(space->base);
    if (length < 0)
        hang_up(socket);
    if (length <= 0 || !is_whole_request(&connection->input))
        return;
    list_append(&loopback->requests, buffer_take(&connection->input));
    if (loopback->replies.count)
        send_reply(connection, list_remove_at(&loopback->replies, 0));
}

static void on_connection(uv_stream_t *listener, int status)
{
    assert_int_equal(status, 0);
    struct loopback *loopback = listener->data;
    struct connection *connection = memory_allocate(sizeof *connection);
    connection->loopback = loopback;
    uv_tcp_init(&loopback->loop, &connection->socket);
    connection->socket.data = connection;
    list_append(&loopback->connections, connection);
    loopback->accepted_count++;
    assert_int_equal(uv_accept(listener, (uv_stream_t *)&connection->socket), 0);
    uv_tcp_nodelay(&connection->socket, 1);
    uv_read_start((uv_stream_t *)&connection->socket, on_allocate, on_read);
}

/* Returns the URL of the port that it got. */
static char *bind_any_port(struct loopback *loopback, uv_tcp_t *socket)
{
    struct sockaddr_in address;
    int size = sizeof address;
    uv_ip4_addr("127.0.0.1", 0, &address);
    uv_tcp_init(&loopback->loop, socket);
    socket->data = loopback;
    assert_int_equal(uv_tcp_bind(socket, (struct sockaddr *)&address, 0), 0);
    uv_tcp_getsockname(socket, (struct sockaddr *)&address, &size);
    return memory_format("http://127.0.0.1:%d", ntohs(address.sin_port));
}

static void on_tick(uv_timer_t *timer)
{
    (void)timer;
}

int loopback_set_up(void **state)
{
    signal(SIGPIPE, SIG_IGN);
    struct loopback *loopback = memory_allocate(sizeof *loopback);
    uv_loop_init(&loopback->loop);
    loopback->http = http_client_create(&loopback->loop);
    loopback->url = bind_any_port(loopback, &loopback->listener);
    loopback->refusing_url = bind_any_port(loopback, &loopback->refuser);
    uv_timer_init(&loopback->loop, &loopback->tick);
    uv_timer_start(&loopback->tick, on_tick, 5, 5);
    *state = loopback;
    return uv_listen((uv_stream_t *)&loopback->listener, SOMAXCONN, on_connection);
}

int loopback_tear_down(void **state)
{
    struct loopback *loopback = *state;
    http_client_free(loopback->http);
    uv_close((uv_handle_t *)&loopback->listener, NULL);
    uv_close((uv_handle_t *)&loopback->refuser, NULL);
    uv_close((uv_handle_t *)&loopback->tick, NULL);
    LIST_EACH (struct connection, connection, &loopback->connections)
        hang_up((uv_stream_t *)&connection->socket);
    uv_run(&loopback->loop, UV_RUN_DEFAULT);
    int status = uv_loop_close(&loopback->loop);

    LIST_EACH (char, request, &loopback->requests)
        free(request);
    LIST_EACH (struct reply, reply, &loopback->replies)
        free_reply(reply);
    list_free(&loopback->requests);
    list_free(&loopback->replies);
    list_free(&loopback->connections);
    free(loopback->url);
    free(loopback->refusing_url);
    free(loopback);
    return status;
}

static struct reply *create_reply(const char *bytes, enum loopback_then then)
{
    struct reply *reply = memory_allocate(sizeof *reply);
    buffer_append_string(&reply->bytes, bytes);
    reply->then = then;
    return reply;
}

void loopback_reply_raw(struct loopback *loopback, const char *bytes, enum loopback_then then)
{
    list_append(&loopback->replies, create_reply(bytes, then));
}

static void queue_response(struct loopback *loopback, int status, const char *header_lines,
                           const char *body, size_t length)
{
    struct reply *reply = create_reply("", LOOPBACK_KEEP);
    buffer_format(&reply->bytes, "HTTP/1.1 %d Status\r\nContent-Length: %zu\r\n%s\r\n", status,
                  length, header_lines);
    buffer_append(&reply->bytes, body, length);
    list_append(&loopback->replies, reply);
}

void loopback_reply(struct loopback *loopback, int status, const char *header_lines,
                    const char *body)
{
    queue_response(loopback, status, header_lines, body, strlen(body));
}

void loopback_reply_bytes(struct loopback *loopback, int status, const char *body, size_t length)
{
    queue_response(loopback, status, "", body, length);
}

void loopback_send(struct loopback *loopback, const char *bytes)
{
    send_reply(list_last(&loopback->connections), create_reply(bytes, LOOPBACK_KEEP));
}

const char *loopback_body(const struct loopback *loopback)
{
    return strstr(list_last(&loopback->requests), "\r\n\r\n") + 4;
}

bool loopback_saw_line(const struct loopback *loopback, const char *line)
{
    const char *cursor = list_last(&loopback->requests);
    for (size_t length; (length = strcspn(cursor, "\r")); cursor += length + 2)
        if (length == strlen(line) && strncmp(cursor, line, length) == 0)
            return true;
    return false;
}
