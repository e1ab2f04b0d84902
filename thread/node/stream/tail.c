#include "node/stream/tail.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system/timer.h"
#include "base/text.h"
#include "core/stream/stream_event.h"
#include "core/stream/stream_path.h"
#include "log/journal.h"
#include "log/search/paths.h"
#include "node/internal.h"
#include "node/stream/changes.h"

enum {
    POLL_MS = 2000, /* in case a notification was lost */
    RETRY_MS = 250,
    BUSY_MS = 5,
    PAGE_RECORDS_MAX = 1000,
    PAGE_PATHS_MAX = 200,
};

struct branch {
    char *id;
    const char *path; /* within that */
    int64_t offset;
    char epoch[RANDOM_TOKEN_BYTES]; /* of the stream that it last read, if that had one */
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
    char *listed;                /* the last of those so far; NULL until it has the cursor */
    struct changes_watch *watch; /* from then on, if it is live */

    /* It does one of these at a time. */
    struct journal_read *read;
    struct branch *reading;
    struct paths_query *query;
};

static void on_timer(uv_timer_t *timer);

static void wait_for(struct tail *tail, uint64_t delay_ms)
{
    uv_timer_start(&tail->timer, on_timer, delay_ms, 0);
}

static struct branch make_branch(const char *path, int64_t offset)
{
    char *id = keys_stream_id(path);
    return (struct branch){id, id + 1, .offset = offset};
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

/* No error means that Redis is away. */
static void fail(struct tail *tail, const struct error *error)
{
    struct error outage;
    if (!error && !store_unavailable(&outage))
        error = &outage;
    if (tail->is_open && tail->range.is_live && text_equal(error->code, "store_unavailable"))
        wait_for(tail, RETRY_MS);
    else
        tail->listener.ended(tail->listener.context, error);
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

static void on_page(void *context, const struct list *records, const struct thread_place *end,
                    const struct error *error)
{
    struct tail *tail = context;
    struct branch *branch = tail->reading;
    bool is_root = branch == &tail->root;
    tail->read = NULL;
    if (!records) {
        enqueue(tail, branch);
        fail(tail, error);
        return;
    }
    /* The stream was deleted, or Redis has lost its end. */
    int64_t last_offset = end->position.offset;
    bool has_shown = branch->offset > (is_root ? tail->range.after_offset : 0);
    bool is_gone = (has_shown && last_offset < branch->offset) ||
                   (branch->offset && branch->epoch[0] && !text_equal(end->epoch, branch->epoch));
    memcpy(branch->epoch, end->epoch, sizeof branch->epoch);
    if (is_gone && is_root) {
        struct error gap;
        error_set(&gap, "store_unavailable", "the stream has been deleted, or has lost its end");
        tail->listener.ended(tail->listener.context, &gap);
        return;
    }
    if (is_gone) {
        branch->offset = 0;
        look_at(tail, branch);
        return;
    }
    if (!tail->is_open) {
        tail->is_open = true;
        if (!tail->range.is_live && tail->range.before_offset > last_offset)
            tail->range.before_offset = last_offset + 1;
        tail->listener.opened(tail->listener.context);
    }
    show(tail, branch, records);
    if (branch->offset < last_offset &&
        (!is_root || branch->offset + 1 < tail->range.before_offset))
        enqueue(tail, branch);
    wait_for(tail, 0);
}

static void read_next(struct tail *tail)
{
    struct branch *branch = tail->reading = list_remove_at(&tail->queue, 0);
    branch->is_queued = false;
    int64_t through = branch == &tail->root ? tail->range.before_offset - 1 : INT64_MAX;
    struct journal_range range = {branch->offset, through, .bytes_max = JOURNAL_PAGE_BYTES};
    if (through - branch->offset > PAGE_RECORDS_MAX)
        range.through_offset = branch->offset + PAGE_RECORDS_MAX;
    tail->read = journal_read(tail->node->store, branch->id, range, on_page, tail);
    if (!tail->read)
        on_page(tail, NULL, NULL, NULL);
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
    char *channel = keys_log_channel(tail->node->settings.address, tail->root.id);
    tail->subscription = feed_subscribe(tail->node->feed, keys_partition(tail->root.id), channel,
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
        *branch = make_branch(path, 0);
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
        fail(tail, NULL);
        return;
    }
    wait_for(tail, 0);
    if (has_more) {
        memory_replace_string(&tail->listed, list_last(paths));
        return;
    }
    /* No sooner, or a busy root would keep putting off the search for children. */
    if (tail->range.is_live) {
        tail->watch = changes_watch(tail->node, tail->cursor, on_change, tail);
        subscribe(tail);
        look(tail);
    }
    free(tail->cursor);
    tail->cursor = NULL;
}

static void on_skipped(void *context, const struct list *paths, bool has_more, bool is_whole)
{
    (void)paths;
    (void)has_more;
    struct tail *tail = context;
    tail->query = NULL;
    if (!is_whole) {
        fail(tail, NULL);
        return;
    }
    tail->listed = memory_copy_string("");
    wait_for(tail, 0);
}

/* What changes after the cursor is found by that, and the rest by its name. */
static void find_children(struct tail *tail)
{
    struct store *store = tail->node->store;
    tail->query = tail->listed ? paths_list(store, tail->root.path, tail->listed, PAGE_PATHS_MAX,
                                            on_paths, tail)
                               : paths_skip_changes(store, tail->cursor, on_skipped, tail);
    if (!tail->query)
        fail(tail, NULL);
}

static void on_poll(uv_timer_t *timer)
{
    look(timer->data);
}

static void on_timer(uv_timer_t *timer)
{
    struct tail *tail = timer->data;
    if (tail->read || tail->query)
        return;
    if (tail->is_open && tail->listener.is_busy(tail->listener.context)) {
        wait_for(tail, BUSY_MS);
    } else if (tail->queue.count) {
        read_next(tail);
    } else if (tail->cursor) {
        find_children(tail);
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
    tail->root = make_branch(range->path, range->after_offset);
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
    free(branch->id);
    free(branch);
}

void tail_leave(struct tail *tail)
{
    if (tail->subscription)
        feed_unsubscribe(tail->subscription);
    changes_leave(tail->watch);
    journal_forget(tail->read);
    paths_forget(tail->query);
    list_free(&tail->queue);
    table_free_all(&tail->children, free_branch);
    free(tail->root.id);
    free(tail->cursor);
    free(tail->listed);
    timer_close(&tail->timer);
}
