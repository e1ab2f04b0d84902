/* What storing tokens costs on libcurl and libuv alone. It passes each request on to the
 * source, stores the bytes of all responses with one XADD a millisecond, and then writes them to
 * their clients. It parses no event, and has no threads, turns or leases.
 *
 * It takes the ports of the source and of Redis, prints its own, and serves until it is killed. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/http/http_poller.h"
#include "base/memory.h"
#include "server.h"

enum {
    FRAME_MS = 1,
    REPLY_LINES = 2, /* of XADD */
};

struct client {
    uv_tcp_t socket;
    struct buffer request;
};

/* A client's part of a frame. An empty one ends its response. */
struct piece {
    struct client *client;
    size_t length;
};

struct frame {
    struct buffer bytes;
    struct buffer pieces;
};

static struct {
    char *url;
    CURLM *multi;
    uv_tcp_t redis;
    uv_timer_t timer;
    uint64_t next_frame_ms;
    int awaited_lines;
    struct frame open, sent;
} proxy;

static void require(bool holds, const char *failure)
{
    if (holds)
        return;
    fprintf(stderr, "%s\n", failure);
    exit(EXIT_FAILURE);
}

/* Returns whether the kernel has taken all. If a client misses some, its stream is not whole. */
static bool send_bytes(uv_tcp_t *socket, char *bytes, size_t length)
{
    uv_os_fd_t descriptor;
    uv_fileno((uv_handle_t *)socket, &descriptor);
    return send(descriptor, bytes, length, 0) == (ssize_t)length;
}

static void store_frame(uv_timer_t *timer)
{
    static struct buffer command;
    struct frame emptied = proxy.sent;
    proxy.sent = proxy.open;
    proxy.open = emptied;
    proxy.awaited_lines = REPLY_LINES;
    proxy.next_frame_ms = uv_now(timer->loop) + FRAME_MS;
    buffer_truncate(&command, 0);
    buffer_format(&command, "*5\r\n$4\r\nXADD\r\n$6\r\nframes\r\n$1\r\n*\r\n$1\r\nf\r\n$%zu\r\n",
                  proxy.sent.bytes.length);
    buffer_append(&command, proxy.sent.bytes.data, proxy.sent.bytes.length);
    buffer_append_string(&command, "\r\n");
    require(send_bytes(&proxy.redis, command.data, command.length), "Redis does not keep up");
}

static void schedule_frame(void)
{
    uint64_t now_ms = uv_now(proxy.timer.loop);
    if (proxy.open.pieces.length && !proxy.awaited_lines &&
        !uv_is_active((uv_handle_t *)&proxy.timer))
        uv_timer_start(&proxy.timer, store_frame,
                       proxy.next_frame_ms > now_ms ? proxy.next_frame_ms - now_ms : 0, 0);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *client)
{
    struct piece piece = {client, size * count};
    buffer_append(&proxy.open.bytes, bytes, piece.length);
    buffer_append(&proxy.open.pieces, &piece, sizeof piece);
    schedule_frame();
    return piece.length;
}

static void on_advanced(void *context)
{
    (void)context;
    int count;
    for (const CURLMsg *message; (message = curl_multi_info_read(proxy.multi, &count));) {
        CURL *easy = message->easy_handle;
        char *client;
        require(message->data.result == CURLE_OK, "the source has failed");
        curl_easy_getinfo(easy, CURLINFO_PRIVATE, &client);
        on_body("", 0, 0, client);
        curl_multi_remove_handle(proxy.multi, easy);
        curl_easy_cleanup(easy);
    }
}

static void free_client(uv_handle_t *socket)
{
    free(socket->data);
}

static void show_frame(struct frame *frame)
{
    static struct buffer chunk;
    const char *bytes = frame->bytes.data;
    for (size_t offset = 0; offset < frame->pieces.length; offset += sizeof(struct piece)) {
        struct piece piece;
        memcpy(&piece, frame->pieces.data + offset, sizeof piece);
        buffer_truncate(&chunk, 0);
        buffer_append_hexadecimal(&chunk, piece.length);
        buffer_append_string(&chunk, "\r\n");
        buffer_append(&chunk, bytes, piece.length);
        buffer_append_string(&chunk, "\r\n");
        send_bytes(&piece.client->socket, chunk.data, chunk.length);
        bytes += piece.length;
        if (!piece.length)
            uv_close((uv_handle_t *)&piece.client->socket, free_client);
    }
    buffer_truncate(&frame->bytes, 0);
    buffer_truncate(&frame->pieces, 0);
}

static void on_reply(uv_stream_t *redis, ssize_t length, const uv_buf_t *piece)
{
    (void)redis;
    bool begins = length > 0 && proxy.awaited_lines == REPLY_LINES;
    require(length >= 0 && !(begins && piece->base[0] == '-'), "Redis has failed");
    for (ssize_t index = 0; index < length; index++)
        proxy.awaited_lines -= piece->base[index] == '\n';
    if (proxy.awaited_lines)
        return;
    show_frame(&proxy.sent);
    schedule_frame();
}

/* The buffers are as small as the gateway's. */
static void pass_on(struct client *client, const char *body)
{
    CURL *easy = memory_require(curl_easy_init());
    curl_easy_setopt(easy, CURLOPT_URL, proxy.url);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 2 * 1024L);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, 16 * 1024L);
    curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, client);
    curl_multi_add_handle(proxy.multi, easy);
}

static void on_request(uv_stream_t *socket, ssize_t length, const uv_buf_t *piece)
{
    struct client *client = socket->data;
    require(length >= 0, "a client has left before its request was whole");
    buffer_append(&client->request, piece->base, (size_t)length);
    const char *body = server_find_body(&client->request);
    if (!body)
        return;
    uv_read_stop(socket);
    send_bytes(&client->socket, SERVER_STREAM_HEAD, strlen(SERVER_STREAM_HEAD));
    pass_on(client, body);
    buffer_free(&client->request);
}

static void on_connection(uv_stream_t *listener, int status)
{
    require(status == 0, "cannot accept");
    struct client *client = memory_allocate(sizeof *client);
    uv_tcp_init(listener->loop, &client->socket);
    client->socket.data = client;
    uv_accept(listener, (uv_stream_t *)&client->socket);
    uv_tcp_nodelay(&client->socket, 1);
    uv_read_start((uv_stream_t *)&client->socket, server_lend, on_request);
}

static void on_connected(uv_connect_t *connecting, int status)
{
    require(status == 0, "cannot connect to Redis");
    uv_tcp_nodelay(&proxy.redis, 1);
    uv_read_start(connecting->handle, server_lend, on_reply);
    server_listen(on_connection);
}

int main(int argument_count, char **arguments)
{
    require(argument_count == 3, "usage: bench_bare_proxy SOURCE_PORT REDIS_PORT");
    uv_loop_t *loop = uv_default_loop();
    signal(SIGPIPE, SIG_IGN);
    require(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK, "cannot start libcurl");
    proxy.url = memory_format("http://127.0.0.1:%s/agui", arguments[1]);
    proxy.multi = memory_require(curl_multi_init());
    http_poller_create(loop, proxy.multi, on_advanced, NULL);
    uv_timer_init(loop, &proxy.timer);

    uv_connect_t connecting;
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", (int)strtol(arguments[2], NULL, 10), &address);
    uv_tcp_init(loop, &proxy.redis);
    uv_tcp_connect(&connecting, &proxy.redis, (struct sockaddr *)&address, on_connected);
    return uv_run(loop, UV_RUN_DEFAULT);
}
