#include "store/feed.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/table.h"

struct feed {
    struct redis *redis;
    struct table channels;
};

struct channel {
    struct feed *feed;
    char *name;
    struct list subscriptions;
    bool asking; /* Redis has yet to answer SUBSCRIBE, and holds a pointer to this until then */
    bool live;
};

struct feed_subscription {
    struct channel *channel;
    struct feed_listener listener;
};

static bool send_command(struct channel *channel, const char *verb, redis_answered *answered)
{
    struct redis_command command = {0};
    redis_command_add(&command, verb);
    redis_command_add(&command, channel->name);
    bool sent = redis_send(channel->feed->redis, &command, answered, channel);
    redis_command_free(&command);
    return sent;
}

static void drop_if_unused(struct channel *channel)
{
    if (channel->asking || channel->subscriptions.count)
        return;
    if (channel->live)
        send_command(channel, "UNSUBSCRIBE", NULL);
    table_remove(&channel->feed->channels, channel->name);
    list_free(&channel->subscriptions);
    free(channel->name);
    free(channel);
}

static void on_subscribed(void *context, const redisReply *reply)
{
    struct channel *channel = context;
    channel->asking = false;
    channel->live = reply && reply->type == REDIS_REPLY_ARRAY;
    if (reply && reply->type == REDIS_REPLY_ERROR)
        log_warning("Redis refused a subscription to %s: %s", channel->name, reply->str);
    LIST_EACH (const struct feed_subscription, subscription, &channel->subscriptions) {
        if (channel->live && subscription->listener.subscribed)
            subscription->listener.subscribed(subscription->listener.context);
    }
    drop_if_unused(channel);
}

static void on_connection_change(void *context)
{
    struct feed *feed = context;
    struct list channels = {0};
    table_values(&feed->channels, &channels);
    LIST_EACH (struct channel, channel, &channels) {
        channel->live = false;
        channel->asking = send_command(channel, "SUBSCRIBE", on_subscribed);
    }
    list_free(&channels);
}

static void on_message(void *context, const char *name, const char *bytes, size_t length)
{
    (void)length;
    const struct feed *feed = context;
    const struct channel *channel = table_get(&feed->channels, name);
    if (!channel)
        return;
    LIST_EACH (const struct feed_subscription, subscription, &channel->subscriptions)
        subscription->listener.message(subscription->listener.context, bytes);
}

struct feed *feed_open(uv_loop_t *loop, const struct redis_address *address)
{
    struct feed *feed = memory_allocate(sizeof *feed);
    struct redis_listener listener = {on_connection_change, on_connection_change, on_message, feed};
    feed->redis = redis_open(loop, address, listener);
    return feed;
}

void feed_close(struct feed *feed)
{
    redis_close(feed->redis);
    assert(feed->channels.count == 0);
    table_free(&feed->channels);
    free(feed);
}

struct feed_subscription *feed_subscribe(struct feed *feed, const char *name,
                                         struct feed_listener listener)
{
    struct channel *channel = table_get(&feed->channels, name);
    if (!channel) {
        channel = memory_allocate(sizeof *channel);
        channel->feed = feed;
        channel->name = memory_copy_string(name);
        channel->asking = send_command(channel, "SUBSCRIBE", on_subscribed);
        table_put(&feed->channels, name, channel);
    }
    struct feed_subscription *subscription = memory_allocate(sizeof *subscription);
    *subscription = (struct feed_subscription){channel, listener};
    list_append(&channel->subscriptions, subscription);
    return subscription;
}

void feed_unsubscribe(struct feed_subscription *subscription)
{
    list_remove(&subscription->channel->subscriptions, subscription);
    drop_if_unused(subscription->channel);
    free(subscription);
}

bool feed_is_live(const struct feed_subscription *subscription)
{
    return subscription->channel->live;
}
