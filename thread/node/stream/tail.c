#include "node/stream/tail.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/timer.h"
#include "core/stream/stream_event.h"
#include "core/stream/stream_path.h"
#include "log/paths.h"
#include "log/streams.h"
#include "node/internal.h"

enum {
    POLL_MS = 2000, /* in case a notification was lost */
    CHILDREN_POLL_MS = 250,
    RETRY_MS = 250,
    BUSY_MS = 5,
};

struct branch {
    char *path;
    int64_t offset;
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
    struct paths_cursor *cursor; /* NULL without children */
    bool has_all_children;       /* as of the last look */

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
    /* A thread was deleted, or Redis has lost the stream's end. */
    if (reply->last_offset < branch->offset && !is_root) {
        branch->offset = 0;
    } else if (reply->last_offset < branch->offset && branch->offset > tail->range.after_offset) {
        fail(tail, &(struct streams_reply){.status = STREAMS_FENCED});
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
    struct streams_call *call = streams_begin(tail->node->store, "read", branch->path);
    streams_add_integer(call, branch->offset + 1);
    streams_add_integer(call, branch == &tail->root ? tail->range.before_offset - 1 : INT64_MAX);
    tail->call = streams_send(call, on_page, tail);
    if (!tail->call)
        on_page(tail, &(struct streams_reply){STREAMS_FAILED});
}

static void on_changes(void *context, const struct list *paths, bool has_more, bool is_whole)
{
    struct tail *tail = context;
    tail->query = NULL;
    LIST_EACH (const char, path, paths) {
        if (!stream_path_is_below(path, tail->root.path))
            continue;
        struct branch *branch = table_get(&tail->children, path);
        if (!branch) {
            branch = memory_allocate(sizeof *branch);
            branch->path = memory_copy_string(path);
            table_put(&tail->children, path, branch);
        }
        enqueue(tail, branch);
    }
    tail->has_all_children = !has_more && is_whole;
    if (is_whole)
        wait_for(tail, 0);
    else
        fail(tail, &(struct streams_reply){STREAMS_FAILED});
}

static void on_poll(uv_timer_t *timer)
{
    struct tail *tail = timer->data;
    enqueue(tail, &tail->root);
    tail->has_all_children = false;
    on_timer(timer);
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
    } else if (tail->cursor && !tail->has_all_children) {
        tail->query =
            paths_changed(store_shards(tail->node->store), tail->cursor, on_changes, tail);
        if (!tail->query)
            fail(tail, &(struct streams_reply){STREAMS_FAILED});
    } else if (tail->range.is_live) {
        uv_timer_start(timer, on_poll, tail->cursor ? CHILDREN_POLL_MS : POLL_MS, 0);
    } else {
        tail->listener.ended(tail->listener.context, NULL);
    }
}

static void look(void *context)
{
    struct tail *tail = context;
    enqueue(tail, &tail->root);
    wait_for(tail, 0);
}

/* A thread also publishes its tokens. */
static void on_message(void *context, const char *text)
{
    if (!text[0] || strstr(text, "\nr "))
        look(context);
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
    /* With children it polls often, and a busy root must not keep putting that off. */
    if (range->is_live && !range->includes_children) {
        char *channel = keys_stream_channel(node->settings.address, range->path);
        tail->subscription = feed_subscribe(node->feed, keys_stream_partition(range->path), channel,
                                            (struct feed_listener){look, on_message, tail});
        free(channel);
    }
    look(tail);
    return tail;
}

static void free_branch(void *value)
{
    struct branch *branch = value;
    free(branch->path);
    free(branch);
}

void tail_leave(struct tail *tail)
{
    if (tail->subscription)
        feed_unsubscribe(tail->subscription);
    streams_forget(tail->call);
    paths_forget(tail->query);
    list_free(&tail->queue);
    table_free_all(&tail->children, free_branch);
    free(tail->root.path);
    free(tail->cursor);
    timer_close(&tail->timer);
}
