#include "redis/redis_socket.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/memory.h"
#include "redis/redis_tls.h"

enum {
    READ_BYTES = 16 * 1024, /* a whole TLS record, so that none waits where no poll sees it */
    KEPT_OUTPUT_BYTES_MAX = 256 * 1024,

    /* A round trip costs both sides as much as dozens of small commands. So those that may wait
     * start one only this often, and the others join them. */
    GROUP_MS = 1,

    /* So that a flood of replies, or a large value, cannot starve the rest of the loop. */
    READS_PER_PASS_MAX = 64,
    WRITTEN_BYTES_PER_PASS_MAX = READS_PER_PASS_MAX * READ_BYTES,
};

struct redis_socket {
    const struct redis_address *address;
    const struct redis_endpoint *endpoint;
    unsigned choice;
    struct redis_socket_listener listener;

    /* An active idle handle keeps the loop from sleeping, whichever phase started it, and runs once
     * per pass. That gathers a pass's commands without delaying them. */
    uv_idle_t soon;
    uv_timer_t group_timer;
    uint64_t next_group_ms;
    bool is_grouping;      /* the output is a group that is due */
    bool has_new_commands; /* since the last pass */
    uv_getaddrinfo_t lookup;
    uv_poll_t poll;        /* initialised together with `hiredis` */
    redisContext *hiredis; /* NULL until opened */
    SSL *tls;
    struct buffer output;
    size_t sent_bytes; /* of that */

    int references; /* one for each of the four that libuv holds */
    bool resolving;
    bool backlogged; /* the rest of the output waits until the socket is writable */
    bool progressed;
    bool closed;
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void release(struct redis_socket *socket)
{
    if (--socket->references == 0)
        free(socket);
}

static void on_handle_closed(uv_handle_t *handle)
{
    release(handle->data);
}

static void fail(struct redis_socket *socket, const char *cause)
{
    /* Closing frees the context, which is where hiredis keeps its message. */
    char copy[256];
    snprintf(copy, sizeof copy, "%s", cause);
    socket->listener.failed(socket->listener.context, copy);
    assert(socket->closed);
}

/* What one read or write came to. With no bytes and no cause, the socket has to be polled. */
struct transfer {
    size_t length;
    bool needs_room;
    char cause[160];
};

static void explain_system(struct transfer *result)
{
    snprintf(result->cause, sizeof result->cause, "%s",
             errno ? strerror(errno) : "Server closed the connection");
}

static void transfer_securely(SSL *tls, struct transfer *result, char *bytes, size_t length,
                              bool writes)
{
    ERR_clear_error();
    int status = writes ? SSL_write_ex(tls, bytes, length, &result->length)
                        : SSL_read_ex(tls, bytes, length, &result->length);
    int problem = SSL_get_error(tls, status);
    result->needs_room = problem == SSL_ERROR_WANT_WRITE;
    if (problem == SSL_ERROR_SSL)
        redis_tls_explain(tls, result->cause, sizeof result->cause);
    else if (problem == SSL_ERROR_SYSCALL || problem == SSL_ERROR_ZERO_RETURN)
        explain_system(result);
}

static struct transfer transfer(const struct redis_socket *socket, char *bytes, size_t length,
                                bool writes)
{
    struct transfer result = {0};
    int descriptor = socket->hiredis->fd;
    errno = 0;
    if (socket->tls) {
        transfer_securely(socket->tls, &result, bytes, length, writes);
        return result;
    }
    ssize_t count = writes ? write(descriptor, bytes, length) : read(descriptor, bytes, length);
    if (count > 0)
        result.length = (size_t)count;
    else if (errno == EAGAIN)
        result.needs_room = writes;
    else
        explain_system(&result);
    return result;
}

static struct transfer send_output(struct redis_socket *socket)
{
    struct buffer *output = &socket->output;
    struct transfer result = {0};
    size_t enough_bytes = socket->sent_bytes + WRITTEN_BYTES_PER_PASS_MAX;
    while (socket->sent_bytes < output->length) {
        if (socket->sent_bytes >= enough_bytes) {
            result.needs_room = true;
            break;
        }
        result = transfer(socket, output->data + socket->sent_bytes,
                          output->length - socket->sent_bytes, true);
        if (result.length == 0)
            break;
        socket->sent_bytes += result.length;
    }
    if (socket->sent_bytes > output->length / 2) {
        buffer_consume(output, socket->sent_bytes);
        socket->sent_bytes = 0;
    }
    if (output->length == 0 && output->capacity > KEPT_OUTPUT_BYTES_MAX)
        buffer_free(output);
    return result;
}

static void flush(struct redis_socket *socket)
{
    struct transfer result = send_output(socket);
    if (result.cause[0]) {
        fail(socket, result.cause);
    } else if (socket->backlogged != result.needs_room) {
        socket->backlogged = result.needs_room;
        uv_poll_start(&socket->poll, UV_READABLE | (socket->backlogged ? UV_WRITABLE : 0), on_poll);
    }
}

static void deliver_replies(struct redis_socket *socket)
{
    while (!socket->closed) {
        void *reply = NULL;
        if (redisGetReplyFromReader(socket->hiredis, &reply) != REDIS_OK)
            fail(socket, socket->hiredis->errstr);
        if (!reply)
            return;
        socket->listener.replied(socket->listener.context, reply);
        freeReplyObject(reply);
    }
}

static void receive(struct redis_socket *socket)
{
    for (int count = 0; count < READS_PER_PASS_MAX && !socket->closed; count++) {
        char bytes[READ_BYTES];
        struct transfer result = transfer(socket, bytes, sizeof bytes, false);
        if (result.cause[0]) {
            fail(socket, result.cause);
            return;
        }
        if (redisReaderFeed(socket->hiredis->reader, bytes, result.length) != REDIS_OK)
            memory_require(NULL);
        deliver_replies(socket);
        if (result.length < sizeof bytes)
            return;
    }
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct redis_socket *socket = poll->data;
    socket->progressed = true;

    /* libuv gives one code for every socket error. Reading finds the real one. */
    if (status < 0 || (events & UV_READABLE))
        receive(socket);
    if (socket->closed)
        return;
    if (status < 0)
        fail(socket, "Connection broken");
    else if (socket->backlogged || socket->tls) /* whose handshake makes writes wait for reads */
        flush(socket);
}

static void adopt(struct redis_socket *socket, redisContext *hiredis)
{
    memory_require(hiredis);
    int status = hiredis->err ? 0 : uv_poll_init(socket->soon.loop, &socket->poll, hiredis->fd);
    if (hiredis->err || status < 0) {
        fail(socket, hiredis->err ? hiredis->errstr : uv_strerror(status));
        redisFree(hiredis);
        return;
    }
    fcntl(hiredis->fd, F_SETFD, FD_CLOEXEC);
    socket->hiredis = hiredis;
    if (socket->address->tls)
        socket->tls = redis_tls_begin(socket->address->tls, hiredis->fd, socket->endpoint->host);
    socket->references++;
    socket->poll.data = socket;
    uv_poll_start(&socket->poll, UV_READABLE, on_poll);
    socket->listener.opened(socket->listener.context);
}

static void connect_to_one_of(struct redis_socket *socket, const struct addrinfo *results)
{
    unsigned count = 1;
    for (const struct addrinfo *result = results; result->ai_next; result = result->ai_next)
        count++;
    for (unsigned skip = socket->choice % count; skip > 0 && results->ai_next; skip--)
        results = results->ai_next;

    /* hiredis resolves what it is given, and only a numeric host does that without blocking. */
    char host[NI_MAXHOST];
    int status = getnameinfo(results->ai_addr, results->ai_addrlen, host, sizeof host, NULL, 0,
                             NI_NUMERICHOST);
    if (status != 0)
        fail(socket, gai_strerror(status));
    else
        adopt(socket, redisConnectNonBlock(host, socket->endpoint->port));
}

static void on_resolved(uv_getaddrinfo_t *lookup, int status, struct addrinfo *results)
{
    struct redis_socket *socket = lookup->data;
    socket->resolving = false;
    if (!socket->closed) {
        if (status < 0)
            fail(socket, "Its host name does not resolve");
        else
            connect_to_one_of(socket, results);
    }
    uv_freeaddrinfo(results);
    release(socket);
}

static void resolve(struct redis_socket *socket)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    socket->lookup.data = socket;
    int status = uv_getaddrinfo(socket->soon.loop, &socket->lookup, on_resolved,
                                socket->endpoint->host, NULL, &hints);
    if (status < 0) {
        fail(socket, uv_strerror(status));
        return;
    }
    socket->resolving = true;
    socket->references++;
}

/* Tokens come in bursts, and the rest of one would wait for the next group. */
static bool is_group_growing(struct redis_socket *socket)
{
    bool has_grown = socket->has_new_commands;
    socket->has_new_commands = false;
    return socket->is_grouping && has_grown && uv_now(socket->soon.loop) < socket->next_group_ms;
}

static void on_soon(uv_idle_t *soon)
{
    struct redis_socket *socket = soon->data;
    if (is_group_growing(socket))
        return;
    socket->is_grouping = false;
    uv_idle_stop(soon);
    if (socket->hiredis)
        flush(socket);
    else if (socket->endpoint)
        resolve(socket);
    else
        adopt(socket, redisConnectUnixNonBlock(socket->address->socket_path));
}

struct redis_socket *redis_socket_open(uv_loop_t *loop, const struct redis_address *address,
                                       const struct redis_endpoint *endpoint, unsigned choice,
                                       struct redis_socket_listener listener)
{
    /* OpenSSL writes without MSG_NOSIGNAL. */
    signal(SIGPIPE, SIG_IGN);

    struct redis_socket *socket = memory_allocate(sizeof *socket);
    socket->address = address;
    socket->endpoint = endpoint;
    socket->choice = choice;
    socket->listener = listener;
    socket->references = 2;
    uv_timer_init(loop, &socket->group_timer);
    socket->group_timer.data = socket;
    uv_idle_init(loop, &socket->soon);
    socket->soon.data = socket;
    uv_idle_start(&socket->soon, on_soon);
    return socket;
}

void redis_socket_close(struct redis_socket *socket)
{
    socket->closed = true;
    uv_close((uv_handle_t *)&socket->soon, on_handle_closed);
    uv_close((uv_handle_t *)&socket->group_timer, on_handle_closed);
    if (socket->resolving)
        uv_cancel((uv_req_t *)&socket->lookup);
    if (socket->hiredis) {
        send_output(socket);
        buffer_free(&socket->output);
        SSL_free(socket->tls);
        uv_close((uv_handle_t *)&socket->poll, on_handle_closed);
        redisFree(socket->hiredis);
        socket->hiredis = NULL;
    }
}

static void on_group_due(uv_timer_t *timer)
{
    struct redis_socket *socket = timer->data;
    socket->next_group_ms = uv_now(timer->loop) + GROUP_MS;
    socket->is_grouping = true;
    uv_idle_start(&socket->soon, on_soon);
}

/* While a group waits the node is busy, so any other command joins it and saves a round trip. */
static void schedule_flush(struct redis_socket *socket, bool may_wait)
{
    uint64_t now_ms = uv_now(socket->soon.loop);
    socket->has_new_commands = true;
    if (uv_is_active((uv_handle_t *)&socket->soon) ||
        uv_is_active((uv_handle_t *)&socket->group_timer))
        return;
    if (!may_wait)
        uv_idle_start(&socket->soon, on_soon);
    else if (now_ms >= socket->next_group_ms)
        on_group_due(&socket->group_timer);
    else
        uv_timer_start(&socket->group_timer, on_group_due, socket->next_group_ms - now_ms, 0);
}

void redis_socket_write(struct redis_socket *socket, const struct redis_command *command)
{
    assert(socket->hiredis && command->count > 0);
    size_t count = 0;
    for (const struct redis_command *part = command; part; part = part->rest)
        count += part->count;
    buffer_append_byte(&socket->output, '*');
    buffer_append_integer(&socket->output, (int64_t)count);
    buffer_append(&socket->output, "\r\n", 2);
    for (const struct redis_command *part = command; part; part = part->rest)
        buffer_append(&socket->output, part->encoded.data, part->encoded.length);
    if (!socket->backlogged)
        schedule_flush(socket, command->may_wait);
}

bool redis_socket_take_progress(struct redis_socket *socket)
{
    bool progressed = socket->progressed;
    socket->progressed = false;
    return progressed;
}
