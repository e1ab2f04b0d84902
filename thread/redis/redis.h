/* One connection to Redis on the libuv loop. It connects, logs in, notices silence and reconnects
 * by itself. Commands made in one pass of the loop leave in one write. */
#pragma once

#include <stdbool.h>

#include <hiredis/hiredis.h>
#include <uv.h>

#include "base/buffer.h"
#include "redis/redis_address.h"

struct redis;

/* No callback runs inside another function of this module, except where that says so. */
struct redis_listener {
    /* The connection is logged in and Redis has loaded its data. Subscriptions start afresh. */
    void (*connected)(void *context);

    /* The connection was lost, after its unanswered commands were told. May be NULL. */
    void (*disconnected)(void *context);

    /* For a connection that subscribes: gets every reply, in place of the commands' callbacks. */
    void (*pushed)(void *context, const redisReply *reply);

    void *context;
};

/* `reply` is borrowed, and NULL if the connection was lost: the command may or may not have run. */
typedef void redis_answered(void *context, const redisReply *reply);

/* A command under construction. A zeroed struct is empty. */
struct redis_command {
    struct buffer encoded;
    size_t count;
    const struct redis_command *rest; /* borrowed arguments that follow these, or NULL */
    bool may_wait;   /* for others, if the connection has just written; they then wait too */
    bool goes_stale; /* so it is answered with TRYAGAIN, and not kept until its slot has moved */
};

void redis_command_add(struct redis_command *command, const char *string);
void redis_command_add_bytes(struct redis_command *command, const char *bytes, size_t length);
void redis_command_add_integer(struct redis_command *command, int64_t value);
void redis_command_add_all(struct redis_command *command, const struct redis_command *more);
void redis_command_free(struct redis_command *command);

/* Whether `reply` is an error whose first word is `code`. */
bool redis_is_error(const redisReply *reply, const char *code);

/* Where the value of a field starts in the answer to INFO, or "" if there is no such field. */
const char *redis_info_field(const char *info, const char *name);

/* Borrows `address` until it is closed. Each attempt that fails moves on to its next endpoint. */
struct redis *redis_open(uv_loop_t *loop, const struct redis_address *address,
                         struct redis_listener listener);

/* Opens another connection to where `watcher` has one. Since that watches the server, silence here
 * counts only while a command is unanswered, and its few pings just keep the connection open. */
struct redis *redis_open_auxiliary(const struct redis *watcher, struct redis_listener listener);

/* Tells unanswered commands, but not the listener. The memory goes when the loop next runs. */
void redis_close(struct redis *redis);

/* Gives the connection up, as if it were lost, and tells its commands and the listener at once. A
 * `cause` is logged. */
void redis_reconnect(struct redis *redis, const char *cause);

/* Takes NULL. */
bool redis_is_connected(const struct redis *redis);

/* The endpoint in use, or NULL for a Unix socket. */
const struct redis_endpoint *redis_endpoint(const struct redis *redis);

/* Copies the command. Answers come in order, and `answered` may be NULL. Returns false, and never
 * calls back, while there is no connection or `redis` is NULL. */
bool redis_send(struct redis *redis, const struct redis_command *command, redis_answered *answered,
                void *context);

/* The same for a command that is given as its words, which end in NULL. */
bool redis_send_words(struct redis *redis, redis_answered *answered, void *context, ...)
    __attribute__((sentinel));
