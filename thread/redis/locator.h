/* Keeps asking the sentinels, or a cluster's nodes, which primary has each partition. */
#pragma once

#include "redis/redis.h"

struct locator;

/* Runs for every partition at every answer, changed or not. `primary` is borrowed. */
typedef void locator_found(void *context, unsigned partition, const struct redis_endpoint *primary);

/* Borrows `address`. */
struct locator *locator_start(uv_loop_t *loop, const struct redis_address *address,
                              locator_found *found, void *context);

/* Takes NULL. */
void locator_stop(struct locator *locator);
