/* One socket to Redis, from name resolution to its first failure: commands go in and replies come
 * out. What the replies mean, and whether to try again, is for redis/redis.h to decide.
 *
 * hiredis's asynchronous API is not used. It hides socket errors, writes once per command and
 * loses the answer to a PING on a subscribed connection. */
#pragma once

#include "redis/redis.h"

struct redis_socket;

/* Each runs straight from the loop, borrows its arguments and may close the socket. */
struct redis_socket_listener {
    /* Commands may be written from now on, although the connection may yet be refused. */
    void (*opened)(void *context);
    void (*replied)(void *context, const redisReply *reply);

    /* The listener must close the socket. */
    void (*failed)(void *context, const char *cause);

    void *context;
};

/* Borrows `address` and one of its endpoints, or NULL for a Unix socket. Of a host's several
 * addresses, uses number `choice` modulo their count. */
struct redis_socket *redis_socket_open(uv_loop_t *loop, const struct redis_address *address,
                                       const struct redis_endpoint *endpoint, unsigned choice,
                                       struct redis_socket_listener listener);

/* Sends what the kernel will take at once, and never calls back. The memory goes later. */
void redis_socket_close(struct redis_socket *socket);

/* Copies the command, which leaves before the loop next sleeps. */
void redis_socket_write(struct redis_socket *socket, const struct redis_command *command);

/* Whether Redis has sent bytes, or taken some of a backlog, since the previous call. */
bool redis_socket_take_progress(struct redis_socket *socket);
