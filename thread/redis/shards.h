/* The servers that hold the partitions, whether that is one Redis, a Sentinel's primary or the
 * primaries of a cluster. Each has four connections: for commands, subscriptions, bulk and
 * waits for replicas. */
#pragma once

#include "redis/redis.h"

struct shards;

/* No callback runs inside a function of this module. */
struct shards_listener {
    /* A connection has come or gone, or a partition has moved. */
    void (*changed)(void *context);

    /* Anything that arrives on a connection for subscriptions. */
    void (*pushed)(void *context, uint64_t session, const redisReply *reply);

    void *context;
};

/* Borrows `address`. `replica_count` is for each server, and may be REPLICAS_ALL. */
struct shards *shards_open(uv_loop_t *loop, const struct redis_address *address,
                           int64_t replica_count);
void shards_listen(struct shards *shards, struct shards_listener listener);

/* Tells unanswered commands, but not the listener. The memory goes when the loop next runs. */
void shards_close(struct shards *shards);

/* Whether all connections to the partition's server are up. */
bool shards_is_ready(const struct shards *shards, unsigned partition);

/* Why the partition's server must be given no new work although it would take it, or NULL. */
const char *shards_objection(const struct shards *shards, unsigned partition);

/* How long the partition has been writable, as far as this node has seen. */
int64_t shards_calm_ms(const struct shards *shards, unsigned partition);

/* As redis_send(), for a command whose keys are in `partition`. A cluster's redirections are
 * followed, so answers may come in any order. */
bool shards_send(struct shards *shards, unsigned partition, const struct redis_command *command,
                 redis_answered *answered, void *context);

/* The same on another connection, for large commands and replies, which then hold up none of the
 * others. It keeps no order with shards_send(). It returns true while shards_is_ready() does. */
bool shards_send_bulk(struct shards *shards, unsigned partition,
                      const struct redis_command *command, redis_answered *answered, void *context);

/* Only for a command's `answered`, with a reply. The first says whether the server that
 * answered has replicas to wait for. See replica_wait_add(). */
bool shards_has_replicas(const struct shards *shards);
void shards_await_replicas(struct shards *shards,
                           void (*confirmed)(void *context, bool is_replicated), void *context);

/* Names the partition's connection for subscriptions, which last as long as it does. 0 is none. */
uint64_t shards_session(const struct shards *shards, unsigned partition);

/* Sends a command on that connection, if there is one. */
void shards_push(struct shards *shards, unsigned partition, const struct redis_command *command);
