#include "node/stream/tail.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system/timer.h"
#include "base/text.h"
#include "core/stream/stream_event.h"
#include "core/stream/stream_path.h"
#include "log/paths.h"
#include "log/streams.h"
#include "node/internal.h"
#include "node/stream/changes.h"

enum {
    POLL_MS = 2000, /* in case a notification was lost */
    RETRY_MS = 250,
    BUSY_MS = 5,
};

struct branch {
    char *path;
    int64_t offset;
    char *epoch; /* of the stream that it last read */
    bool is_queued;
};

struct tail {
    uv_timer_t timer;
    struct node *node;
    struct tail_range range;
    struct tail_listener listener;
    struct feed_subscription *subscription;
    bool is_open;
    struct branch root;
    struct table children;       /* struct branch, by path */
    struct list queue;           /* of those that may have more */
    struct paths_cursor *cursor; /* while it looks for the children that there are already */
    struct changes_watch *watch; /* from then on, if it is live */

    /* It does one of these at a time. */
    struct streams_call *call;
    struct branch *reading;
    struct paths_query *query;
};

static void on_timer(uv_timer_t *timer);

static void wait_for(struct tail *tail, uint64_t delay_ms)
{
    uv_timer_start(&tail->timer, on_timer, delay_ms, 0);
}

static void enqueue(struct tail *tail, struct branch *branch)
{
    if (!branch->is_queued)
        list_append(&tail->queue, branch);
    branch->is_queued = true;
}

static void look_at(struct tail *tail, struct branch *branch)
{
    enqueue(tail, branch);
    wait_for(tail, 0);
}

static void fail(struct tail *tail, const struct streams_reply *reply)
{
    struct error error;
    streams_check(reply, &error);
    if (tail->is_open && tail->range.is_live && reply->status == STREAMS_FAILED)
        wait_for(tail, RETRY_MS);
    else
        tail->listener.ended(tail->listener.context, &error);
}

static void show(struct tail *tail, struct branch *branch, const struct list *records)
{
    LIST_EACH (const char, record, records) {
        struct buffer json = {0};
        stream_event_write(&json, branch->path, record);
        branch->offset++;
        tail->listener.event(tail->listener.context, json.data, json.length,
                             branch == &tail->root ? branch->offset : 0);
        buffer_free(&json);
    }
}

static void on_page(void *context, const struct streams_reply *reply)
{
    struct tail *tail = context;
    struct branch *branch = tail->reading;
    bool is_root = branch == &tail->root;
    tail->call = NULL;
    if (reply->status != STREAMS_OK) {
        enqueue(tail, branch);
        fail(tail, reply);
        return;
    }
    /* The stream was deleted, or Redis has lost its end. */
    bool is_gone =
        branch->offset > (is_root ? tail->range.after_offset : 0) &&
        (reply->last_offset < branch->offset || !text_equal(reply->epoch, branch->epoch));
    memory_replace_string(&branch->epoch, reply->epoch);
    if (is_gone && is_root) {
        fail(tail, &(struct streams_reply){.status = STREAMS_FENCED});
        return;
    }
    if (is_gone) {
        branch->offset = 0;
        look_at(tail, branch);
        return;
    }
    if (!tail->is_open) {
        tail->is_open = true;
        if (!tail->range.is_live && tail->range.before_offset > reply->last_offset)
            tail->range.before_offset = reply->last_offset + 1;
        tail->listener.opened(tail->listener.context);
    }
    show(tail, branch, &reply->items);
    if (branch->offset < reply->last_offset &&
        (!is_root || branch->offset + 1 < tail->range.before_offset))
        enqueue(tail, branch);
    wait_for(tail, 0);
}

static void read_next(struct tail *tail)
{
    struct branch *branch = tail->reading = list_remove_at(&tail->queue, 0);
    branch->is_queued = false;
    int64_t through = branch == &tail->root ? tail->range.before_offset - 1 : INT64_MAX;
    tail->call =
        streams_read(tail->node->store, branch->path, branch->offset + 1, through, on_page, tail);
    if (!tail->call)
        on_page(tail, &(struct streams_reply){STREAMS_FAILED});
}

static void look(void *context)
{
    struct tail *tail = context;
    look_at(tail, &tail->root);
}

/* A thread also publishes its tokens. */
static void on_message(void *context, const char *text)
{
    if (!text[0] || strstr(text, "\nr "))
        look(context);
}

static void subscribe(struct tail *tail)
{
    const char *path = tail->root.path;
    char *channel = keys_stream_channel(tail->node->settings.address, path);
    tail->subscription = feed_subscribe(tail->node->feed, keys_stream_partition(path), channel,
                                        (struct feed_listener){look, on_message, tail});
    free(channel);
}

static void on_change(void *context, const char *path)
{
    struct tail *tail = context;
    if (tail->range.is_live && text_equal(path, tail->root.path))
        look(tail);
    if (!stream_path_is_below(path, tail->root.path))
        return;
    struct branch *branch = table_get(&tail->children, path);
    if (!branch) {
        branch = memory_allocate(sizeof *branch);
        branch->path = memory_copy_string(path);
        table_put(&tail->children, path, branch);
    }
    look_at(tail, branch);
}

static void on_paths(void *context, const struct list *paths, bool has_more, bool is_whole)
{
    struct tail *tail = context;
    tail->query = NULL;
    LIST_EACH (const char, path, paths)
        on_change(tail, path);
    if (!is_whole) {
        fail(tail, &(struct streams_reply){STREAMS_FAILED});
        return;
    }
    wait_for(tail, 0);
    if (has_more)
        return;
    /* No sooner, or a busy root would keep putting off the search for children. */
    if (tail->range.is_live) {
        tail->watch = changes_watch(tail->node, tail->cursor, on_change, tail);
        subscribe(tail);
        look(tail);
    }
    free(tail->cursor);
    tail->cursor = NULL;
}

static void on_poll(uv_timer_t *timer)
{
    look(timer->data);
}

static void on_timer(uv_timer_t *timer)
{
    struct tail *tail = timer->data;
    if (tail->call || tail->query)
        return;
    if (tail->is_open && tail->listener.is_busy(tail->listener.context)) {
        wait_for(tail, BUSY_MS);
    } else if (tail->queue.count) {
        read_next(tail);
    } else if (tail->cursor) {
        tail->query = paths_changed(tail->node->store, tail->cursor, on_paths, tail);
        if (!tail->query)
            fail(tail, &(struct streams_reply){STREAMS_FAILED});
    } else if (!tail->range.is_live) {
        tail->listener.ended(tail->listener.context, NULL);
    } else if (!tail->watch) {
        uv_timer_start(timer, on_poll, POLL_MS, 0);
    }
}

struct tail *tail_start(struct node *node, const struct tail_range *range,
                        struct tail_listener listener)
{
    struct tail *tail = memory_allocate(sizeof *tail);
    *tail = (struct tail){.node = node, .range = *range, .listener = listener};
    timer_open(&tail->timer, node->loop, tail);
    tail->root = (struct branch){memory_copy_string(range->path), .offset = range->after_offset};
    if (range->includes_children)
        tail->cursor = memory_allocate(sizeof *tail->cursor);
    else if (range->is_live)
        subscribe(tail);
    look(tail);
    return tail;
}

static void free_branch(void *value)
{
    struct branch *branch = value;
    free(branch->path);
    free(branch->epoch);
    free(branch);
}

void tail_leave(struct tail *tail)
{
    if (tail->subscription)
        feed_unsubscribe(tail->subscription);
    changes_leave(tail->watch);
    streams_forget(tail->call);
    paths_forget(tail->query);
    list_free(&tail->queue);
    table_free_all(&tail->children, free_branch);
    free(tail->root.path);
    free(tail->root.epoch);
    free(tail->cursor);
    timer_close(&tail->timer);
}
