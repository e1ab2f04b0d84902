/* Subscriptions to Redis channels, on one connection that outlives its outages. Messages can be
 * lost, so a subscriber reads the store whenever it is told that it is subscribed. */
#pragma once

#include "store/redis.h"

struct feed;
struct feed_subscription;

/* No callback runs inside a function of this module, and none may unsubscribe. */
struct feed_listener {
    void (*subscribed)(void *context); /* after every reconnection too; may be NULL */
    void (*message)(void *context, const char *text);
    void *context;
};

/* Borrows `address`. */
struct feed *feed_open(uv_loop_t *loop, const struct redis_address *address);

/* Every subscription must have ended. */
void feed_close(struct feed *feed);

struct feed_subscription *feed_subscribe(struct feed *feed, const char *name,
                                         struct feed_listener listener);
void feed_unsubscribe(struct feed_subscription *subscription);

/* Whether messages published from now on will arrive, as far as is known. */
bool feed_is_live(const struct feed_subscription *subscription);
