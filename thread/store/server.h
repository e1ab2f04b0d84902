/* A primary that holds partitions, and the two connections to it. Only store/shards.c uses it. */
#pragma once

#include "store/redis.h"
#include "store/replicas.h"

struct server;

struct server_listener {
    void (*changed)(void *context, struct server *server, bool for_commands);
    void (*pushed)(void *context, struct server *server, const redisReply *reply);
    void *context;
};

struct server {
    struct redis_endpoint endpoint;
    struct redis_address address; /* borrows all but its label and its list from the URL's */
    struct server_listener listener;
    struct redis *commands;
    struct redis *subscriptions;
    struct replicas replicas;
    uint64_t session;    /* of `subscriptions`, or 0 while that is down */
    int64_t imported_ms; /* when it was last sent a command for a slot on its way to it */
    bool advised;
};

/* Borrows `address`. Without an `endpoint`, the server is where the address says. */
struct server *server_open(uv_loop_t *loop, const struct redis_address *address,
                           const struct redis_endpoint *endpoint, struct server_listener listener);

/* Tells unanswered commands, but not the listener. */
void server_close(struct server *server);
