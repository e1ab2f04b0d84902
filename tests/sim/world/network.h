/* The connections between nodes and Redis, in place of redis/shards.h. Each keeps its order, and is
 * delayed on its own. When one breaks, some of the commands on their way may still run, even after
 * those of the next connection. */
#pragma once

#include "redis/shards.h"
#include "world/loop.h"

void network_begin(void);
void network_end(void); /* once the loop is empty */

/* For redis_server.h. */
int64_t network_publish(const char *channel, const char *text);

/* The first breaks one connection, which comes back soon. The second lets nothing through for a
 * while, and breaks all three if that is long or bad luck will have it. */
void network_break_one(struct shards *shards);
void network_cut_off(struct shards *shards, int64_t duration_ms);

/* For a node that dies: nothing more that it does is sent. */
void network_unplug(struct shards *shards);

/* Whether no node is cut off, and no command of a broken connection is still on its way. */
bool network_is_sound(void);
