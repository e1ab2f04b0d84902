/* A Redis inside this process, which runs the product's scripts. Its commands are in redis.lua. An
 * error other than NOSCRIPT ends the simulation, since nothing here gives cause for one. */
#pragma once

#include "redis/redis.h"

/* These run inside the command. */
struct redis_server_listener {
    int64_t (*publish)(const char *channel, const char *text); /* returns how many listen */

    /* To a stream. `field` is the entry's first, and `values` are those of that and the next. */
    void (*added)(const char *key, const char *id, const char *field, const char *const values[2]);

    void (*removed)(const char *key);
};

/* Starts with no data. */
void redis_server_begin(struct redis_server_listener listener);

/* The caller frees a reply with redis_server_free_reply(), which takes NULL. */
redisReply *redis_server_execute(const struct redis_command *command);
redisReply *redis_server_make_push(const char *kind, const char *channel, const char *text);
void redis_server_free_reply(redisReply *reply);

/* Steps over an argument of an encoded command. It lasts as long as that, and has no NUL. */
const char *redis_server_next_argument(const char **cursor, size_t *length);

void redis_server_forget_scripts(void);

/* Whether any thread is held, or will be due. */
bool redis_server_has_deadlines(void);
