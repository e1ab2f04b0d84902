/* Subscriptions to Redis channels, which outlive outages and failovers. Messages can be
 * lost, so a subscriber reads the store whenever it is told that it is subscribed. */
#pragma once

#include "redis/shards.h"

struct feed;
struct feed_subscription;

/* No callback runs inside a function of this module, and none may unsubscribe. */
struct feed_listener {
    void (*subscribed)(void *context); /* after every reconnection too */
    void (*message)(void *context, const char *text);
    void *context;
};

/* Borrows `shards`, becomes its listener, and passes its changes on to `changed`. */
struct feed *feed_open(uv_loop_t *loop, struct shards *shards, bool is_sharded,
                       void (*changed)(void *context), void *context);

/* Every subscription must have ended. Close the shards before the loop next runs. */
void feed_close(struct feed *feed);

struct feed_subscription *feed_subscribe(struct feed *feed, unsigned partition, const char *name,
                                         struct feed_listener listener);
void feed_unsubscribe(struct feed_subscription *subscription);

/* Whether messages published from now on will arrive, as far as is known. */
bool feed_is_live(const struct feed_subscription *subscription);
