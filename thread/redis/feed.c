/* A cluster ends subscriptions by itself when their slot moves, in words that look like an answer.
 * So replies are not paired with commands: each says which channel it is about. */
#include "redis/feed.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/system/log.h"
#include "base/system/timer.h"
#include "base/table.h"
#include "base/text.h"

enum {
    RETRY_MS = 100
};

struct feed {
    uv_timer_t timer;
    struct shards *shards;
    bool is_sharded;
    struct table channels;
    bool complained; /* since a subscription last succeeded */
    void (*changed)(void *context);
    void *context;
};

struct channel {
    struct feed *feed;
    unsigned partition;
    char *name;
    struct list subscriptions;
    uint64_t session; /* in which Redis confirmed it, or 0 */
};

struct feed_subscription {
    struct channel *channel;
    struct feed_listener listener;
};

static bool is_live(const struct channel *channel)
{
    return channel->session &&
           channel->session == shards_session(channel->feed->shards, channel->partition);
}

static void send_command(const struct channel *channel, const char *verb, const char *sharded_verb)
{
    struct redis_command command = {0};
    redis_command_add(&command, channel->feed->is_sharded ? sharded_verb : verb);
    redis_command_add(&command, channel->name);
    shards_push(channel->feed->shards, channel->partition, &command);
    redis_command_free(&command);
}

static void subscribe_again(uv_timer_t *timer)
{
    const struct feed *feed = timer->data;
    struct list channels = {0};
    table_values(&feed->channels, &channels);
    LIST_EACH (struct channel, channel, &channels) {
        if (is_live(channel))
            continue;
        channel->session = 0; /* or its partition's return would make it live with no one told */
        send_command(channel, "SUBSCRIBE", "SSUBSCRIBE");
    }
    list_free(&channels);
}

static void retry_soon(struct feed *feed)
{
    if (!uv_is_active((uv_handle_t *)&feed->timer))
        uv_timer_start(&feed->timer, subscribe_again, RETRY_MS, 0);
}

static void on_change(void *context)
{
    struct feed *feed = context;
    subscribe_again(&feed->timer);
    feed->changed(feed->context);
}

static void on_subscribed(struct channel *channel, uint64_t session)
{
    if (is_live(channel))
        return;
    channel->session = session;
    channel->feed->complained = false;
    LIST_EACH (const struct feed_subscription, subscription, &channel->subscriptions) {
        if (is_live(channel))
            subscription->listener.subscribed(subscription->listener.context);
    }
}

static void on_pushed(void *context, uint64_t session, const redisReply *reply)
{
    struct feed *feed = context;
    if (reply->type == REDIS_REPLY_ERROR) {
        if (!feed->complained && !redis_is_error(reply, "MOVED"))
            log_warning("Redis refused a subscription: %s", reply->str);
        feed->complained = true;
        retry_soon(feed);
    }
    if (reply->elements != 3 || !reply->element[0]->str || !reply->element[1]->str)
        return;
    struct channel *channel = table_get(&feed->channels, reply->element[1]->str);
    if (!channel)
        return;

    const char *kind = reply->element[0]->str + feed->is_sharded; /* past the s of smessage */
    if (text_equal(kind, "message")) {
        LIST_EACH (const struct feed_subscription, subscription, &channel->subscriptions)
            subscription->listener.message(subscription->listener.context, reply->element[2]->str);
    } else if (text_equal(kind, "subscribe")) {
        on_subscribed(channel, session);
    } else if (channel->session == session) {
        channel->session = 0;
        retry_soon(feed);
    }
}

struct feed *feed_open(uv_loop_t *loop, struct shards *shards, bool is_sharded,
                       void (*changed)(void *context), void *context)
{
    struct feed *feed = memory_allocate(sizeof *feed);
    *feed = (struct feed){
        .shards = shards, .is_sharded = is_sharded, .changed = changed, .context = context};
    timer_open(&feed->timer, loop, feed);
    shards_listen(shards, (struct shards_listener){on_change, on_pushed, feed});
    return feed;
}

void feed_close(struct feed *feed)
{
    assert(feed->channels.count == 0);
    table_free(&feed->channels);
    timer_close(&feed->timer);
}

struct feed_subscription *feed_subscribe(struct feed *feed, unsigned partition, const char *name,
                                         struct feed_listener listener)
{
    struct channel *channel = table_get(&feed->channels, name);
    if (!channel) {
        channel = memory_allocate(sizeof *channel);
        *channel = (struct channel){feed, partition, .name = memory_copy_string(name)};
        table_put(&feed->channels, name, channel);
        send_command(channel, "SUBSCRIBE", "SSUBSCRIBE");
    }
    struct feed_subscription *subscription = memory_allocate(sizeof *subscription);
    *subscription = (struct feed_subscription){channel, listener};
    list_append(&channel->subscriptions, subscription);
    return subscription;
}

void feed_unsubscribe(struct feed_subscription *subscription)
{
    struct channel *channel = subscription->channel;
    list_remove(&channel->subscriptions, subscription);
    free(subscription);
    if (channel->subscriptions.count)
        return;
    send_command(channel, "UNSUBSCRIBE", "SUNSUBSCRIBE");
    table_remove(&channel->feed->channels, channel->name);
    list_free(&channel->subscriptions);
    free(channel->name);
    free(channel);
}

bool feed_is_live(const struct feed_subscription *subscription)
{
    return is_live(subscription->channel);
}
