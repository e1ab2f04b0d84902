/* A primary that holds partitions, and the connections to it. Only shards.c uses it. */
#pragma once

#include "redis/replica_wait.h"

#define SERVER_EVICTS_MESSAGE                                                                      \
    "it may evict any key, and so lose threads and approvals; set `maxmemory-policy noeviction`"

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
    struct redis *bulk; /* NULL while `commands` is down, like the next two */
    struct redis *waits;
    struct replica_wait *replica_wait;
    struct survey *survey;
    struct replicas replicas;
    bool follows_replicas; /* so their count is not configured */
    bool is_usable;        /* `commands` is up, and the survey has answered on it */
    bool evicts;
    uint64_t session;    /* of `subscriptions`, or 0 while that is down */
    int64_t imported_ms; /* when it was last sent a command for a slot on its way to it */
    int64_t located_ms;  /* when a sentinel or the cluster last named it as a primary */
};

/* Borrows `address`. Without an `endpoint`, the server is where the address says.
 * `replica_count` may be REPLICAS_ALL. */
struct server *server_open(uv_loop_t *loop, const struct redis_address *address,
                           const struct redis_endpoint *endpoint, int64_t replica_count,
                           struct server_listener listener);

/* Tells unanswered commands, but not the listener. */
void server_close(struct server *server);
