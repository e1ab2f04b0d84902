#include "node/stream/changes.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/system/timer.h"
#include "node/internal.h"

enum {
    POLL_MS = 2000
};

struct changes {
    uv_timer_t timer;
    struct node *node;
    struct list watches;
    struct list subscriptions; /* one for each part of the index */
    struct paths_cursor cursor;
    struct paths_cursor next_cursor; /* which the query moves, and which counts once it answers */
    struct paths_query *query;
};

struct changes_watch {
    struct changes *changes;
    changes_noticed *noticed;
    void *context;
};

static void on_path(void *context, const char *path)
{
    const struct changes *changes = context;
    LIST_EACH (const struct changes_watch, watch, &changes->watches)
        watch->noticed(watch->context, path);
}

static void on_timer(uv_timer_t *timer);

/* An answer that is on its way may be too old, so it is not waited for. */
static void poll_now(void *context)
{
    struct changes *changes = context;
    paths_forget(changes->query);
    changes->query = NULL;
    uv_timer_start(&changes->timer, on_timer, 0, POLL_MS);
}

static void on_paths(void *context, const struct list *paths, bool has_more, bool is_whole)
{
    (void)is_whole;
    struct changes *changes = context;
    changes->query = NULL;
    changes->cursor = changes->next_cursor;
    LIST_EACH (const char, path, paths)
        on_path(changes, path);
    if (has_more)
        poll_now(changes);
}

static void on_timer(uv_timer_t *timer)
{
    struct changes *changes = timer->data;
    if (changes->query)
        return;
    changes->next_cursor = changes->cursor;
    changes->query = paths_changed(changes->node->store, &changes->next_cursor, on_paths, changes);
}

static struct changes *start(struct node *node, const struct paths_cursor *cursor)
{
    const struct redis_address *address = node->settings.address;
    struct changes *changes = memory_allocate(sizeof *changes);
    *changes = (struct changes){.node = node, .cursor = *cursor};
    timer_open(&changes->timer, node->loop, changes);
    for (unsigned partition = 0; partition < keys_index_part_count(address); partition++) {
        char *channel = keys_changes_channel(address, partition);
        struct feed_listener listener = {poll_now, on_path, changes};
        list_append(&changes->subscriptions,
                    feed_subscribe(node->feed, partition, channel, listener));
        free(channel);
    }
    return changes;
}

struct changes_watch *changes_watch(struct node *node, const struct paths_cursor *cursor,
                                    changes_noticed *noticed, void *context)
{
    if (!node->changes)
        node->changes = start(node, cursor);
    struct changes *changes = node->changes;
    for (unsigned partition = 0; partition < PARTITION_COUNT; partition++) {
        int64_t *score = &changes->cursor.scores[partition];
        *score = MIN(*score, cursor->scores[partition]);
    }
    poll_now(changes);

    struct changes_watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct changes_watch){changes, noticed, context};
    list_append(&changes->watches, watch);
    return watch;
}

void changes_leave(struct changes_watch *watch)
{
    if (!watch)
        return;
    struct changes *changes = watch->changes;
    list_remove(&changes->watches, watch);
    free(watch);
    if (changes->watches.count)
        return;
    LIST_EACH (struct feed_subscription, subscription, &changes->subscriptions)
        feed_unsubscribe(subscription);
    list_free(&changes->subscriptions);
    list_free(&changes->watches);
    paths_forget(changes->query);
    changes->node->changes = NULL;
    timer_close(&changes->timer);
}
