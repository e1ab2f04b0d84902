#include "store/redis_socket.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    READ_BYTES = 16 * 1024,  /* what hiredis asks the kernel for at a time */
    READS_PER_PASS_MAX = 64, /* so that a flood of replies cannot starve the rest of the loop */
};

struct redis_socket {
    const struct redis_address *address;
    unsigned choice;
    struct redis_socket_listener listener;

    /* An active idle handle keeps the loop from sleeping, whichever phase started it, and runs once
     * per pass. That gathers a pass's commands without delaying them. */
    uv_idle_t soon;
    uv_getaddrinfo_t lookup;
    uv_poll_t poll;        /* initialised together with `hiredis` */
    redisContext *hiredis; /* NULL until opened */

    int references; /* one for each of the three that libuv holds */
    bool resolving;
    bool backlogged; /* the kernel took only part of the output */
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

static void flush(struct redis_socket *socket)
{
    int done = 0;
    if (redisBufferWrite(socket->hiredis, &done) != REDIS_OK) {
        fail(socket, socket->hiredis->errstr);
        return;
    }
    if (socket->backlogged != !done) {
        socket->backlogged = !done;
        uv_poll_start(&socket->poll, done ? UV_READABLE : UV_READABLE | UV_WRITABLE, on_poll);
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
        const redisReader *reader = socket->hiredis->reader;
        size_t unparsed_bytes = reader->len - reader->pos;
        if (redisBufferRead(socket->hiredis) != REDIS_OK) {
            fail(socket, socket->hiredis->errstr);
            return;
        }
        bool drained = reader->len - reader->pos < unparsed_bytes + READ_BYTES;
        deliver_replies(socket);
        if (drained)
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
    else if (events & UV_WRITABLE)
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
        adopt(socket, redisConnectNonBlock(host, socket->address->port));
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
                                socket->address->host, NULL, &hints);
    if (status < 0) {
        fail(socket, uv_strerror(status));
        return;
    }
    socket->resolving = true;
    socket->references++;
}

static void on_soon(uv_idle_t *soon)
{
    struct redis_socket *socket = soon->data;
    uv_idle_stop(soon);
    if (socket->hiredis)
        flush(socket);
    else if (socket->address->host)
        resolve(socket);
    else
        adopt(socket, redisConnectUnixNonBlock(socket->address->socket_path));
}

struct redis_socket *redis_socket_open(uv_loop_t *loop, const struct redis_address *address,
                                       unsigned choice, struct redis_socket_listener listener)
{
    /* hiredis writes without MSG_NOSIGNAL. */
    signal(SIGPIPE, SIG_IGN);

    struct redis_socket *socket = memory_allocate(sizeof *socket);
    socket->address = address;
    socket->choice = choice;
    socket->listener = listener;
    socket->references = 1;
    uv_idle_init(loop, &socket->soon);
    socket->soon.data = socket;
    uv_idle_start(&socket->soon, on_soon);
    return socket;
}

void redis_socket_close(struct redis_socket *socket)
{
    socket->closed = true;
    uv_close((uv_handle_t *)&socket->soon, on_handle_closed);
    if (socket->resolving)
        uv_cancel((uv_req_t *)&socket->lookup);
    if (socket->hiredis) {
        redisBufferWrite(socket->hiredis, NULL);
        uv_close((uv_handle_t *)&socket->poll, on_handle_closed);
        redisFree(socket->hiredis);
        socket->hiredis = NULL;
    }
}

static void append(struct redis_socket *socket, const char *bytes, size_t length)
{
    if (redisAppendFormattedCommand(socket->hiredis, bytes, length) != REDIS_OK)
        memory_require(NULL);
}

void redis_socket_write(struct redis_socket *socket, const struct redis_command *command)
{
    assert(socket->hiredis && command->count > 0);
    char head[32];
    append(socket, head, (size_t)snprintf(head, sizeof head, "*%zu\r\n", command->count));
    append(socket, command->encoded.data, command->encoded.length);
    if (!socket->backlogged)
        uv_idle_start(&socket->soon, on_soon);
}

bool redis_socket_take_progress(struct redis_socket *socket)
{
    bool progressed = socket->progressed;
    socket->progressed = false;
    return progressed;
}
