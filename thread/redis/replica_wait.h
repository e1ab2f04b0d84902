/* Asks a primary whether its replicas have what it has answered. WAIT holds up the commands behind
 * it, so it has a connection of its own, and those who ask while one is under way share the next.
 */
#pragma once

#include "redis/redis.h"
#include "redis/replicas.h"

struct replica_wait;

typedef void replica_wait_ended(void *context, bool is_replicated);

/* Borrows all three. `commands` is made to reconnect if `waits` turns out to lead elsewhere. */
struct replica_wait *replica_wait_create(const struct replicas *replicas, struct redis *commands,
                                         struct redis *waits);

/* Close `waits` and every `origin` first, which ends all waits. Takes NULL. */
void replica_wait_free(struct replica_wait *wait);

/* Waits for all that `origin` has had answered. That connection must be up, and `partition` should
 * be on its server. Calls back once, later. */
void replica_wait_add(struct replica_wait *wait, struct redis *origin, unsigned partition,
                      replica_wait_ended *ended, void *context);

/* Fails those who have not had their turn. Call it when an `origin` is lost while `waits` stays. */
void replica_wait_abandon(struct replica_wait *wait);
