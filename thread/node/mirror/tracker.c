#include "node/mirror/tracker.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "log/keys.h"
#include "log/reader.h"
#include "node/copy/load.h"

enum {
    /* A reader who has missed more than this is better served by a snapshot. */
    MISSED_BYTES_MAX = 96 * 1024 * 1024,
};

struct tracker {
    struct node *node;
    struct source source;
    struct tracker_listener listener;
    struct feed_subscription *subscription; /* or NULL */
    bool is_behind, has_heard;

    struct thread_copy *copy;
    struct buffer lines; /* that follow it, from `applied_bytes` on */
    size_t applied_bytes;
    struct thread_place end; /* after those */
    bool has_end;
    struct thread_place tried; /* the head of the last load */

    /* It waits for one of these at a time. */
    struct store_request *request;
    struct position asked_at; /* published batches may take the end past it meanwhile */
    struct reader *reader;
    struct buffer missed; /* what that has read */
    uint64_t missed_digest;
    struct load *load;
};

struct thread_copy *tracker_copy(const struct tracker *tracker)
{
    return tracker->copy;
}

const struct source *tracker_source(const struct tracker *tracker)
{
    return &tracker->source;
}

bool tracker_is_listening(const struct tracker *tracker)
{
    return tracker->subscription && feed_is_live(tracker->subscription);
}

bool tracker_is_subscribing(const struct tracker *tracker)
{
    return tracker->subscription && !feed_is_live(tracker->subscription);
}

bool tracker_is_busy(const struct tracker *tracker)
{
    return tracker->request || tracker->reader || tracker->load;
}

bool tracker_is_behind(const struct tracker *tracker)
{
    return tracker->is_behind;
}

void tracker_poll(struct tracker *tracker)
{
    tracker->is_behind |= !tracker->has_heard;
    tracker->has_heard = false;
}

static void stop_reading(struct tracker *tracker)
{
    reader_close(tracker->reader);
    tracker->reader = NULL;
    buffer_free(&tracker->missed);
}

void tracker_drop_copy(struct tracker *tracker)
{
    stop_reading(tracker);
    load_forget(tracker->load);
    copy_free(tracker->node->loop, tracker->copy);
    buffer_free(&tracker->lines);
    tracker->load = NULL;
    tracker->copy = NULL;
    tracker->applied_bytes = 0;
    tracker->has_end = false;
}

static void fail(struct tracker *tracker, const struct error *error)
{
    bool is_lost = strcmp(error->code, "store_unavailable") != 0;
    stop_reading(tracker);
    if (!tracker->copy)
        tracker_drop_copy(tracker);
    tracker->is_behind = true;
    tracker->listener.failed(tracker->listener.context, error, is_lost);
}

static void on_loaded(void *context, struct thread_copy *copy, struct list *checkpoints,
                      const struct error *error)
{
    (void)checkpoints;
    struct tracker *tracker = context;
    tracker->load = NULL;
    tracker->copy = copy;
    if (error)
        fail(tracker, error);
    else
        tracker->listener.changed(tracker->listener.context);
}

static bool load(struct tracker *tracker, struct load_order order)
{
    tracker->copy = load_at_once(&tracker->source, &order);
    if (!tracker->copy)
        tracker->load = load_start(&tracker->source, order, on_loaded, tracker);
    return tracker->copy || tracker->load;
}

/* Which attempts were running there is not known, so it needs all the events that are kept. The
 * record at the place itself is folded too, since the reader may have had only part of its events.
 */
static bool load_earlier(struct tracker *tracker, const struct thread_place *place)
{
    const struct log_head *head = &tracker->source.head;
    struct load_order order = load_order_latest(head);
    if (position_compare(place->position, head->settled) <= 0)
        order.events_after = head->kept_after;
    order.through = *place;
    order.needs_events = true;
    order.latest_offset = place->position.offset - 1;
    return load(tracker, order);
}

static void take_missed(struct tracker *tracker)
{
    struct thread_place start = tracker->end;
    struct error error;
    if (tracker->missed_digest != tracker->source.head.place.digest && !source_changed(&error)) {
        fail(tracker, &error);
        return;
    }
    buffer_move(&tracker->lines, &tracker->missed);
    tracker->end = tracker->source.head.place;
    stop_reading(tracker);
    if (tracker->copy || load_earlier(tracker, &start))
        tracker->listener.changed(tracker->listener.context);
    else if (!store_unavailable(&error))
        fail(tracker, &error);
}

static void on_missed(void *context, struct buffer *lines, const struct error *cause)
{
    struct tracker *tracker = context;
    struct error error;
    if (cause) {
        fail(tracker, cause);
        return;
    }
    tracker->missed_digest =
        thread_place_digest(tracker->missed_digest, lines->data, lines->length);
    buffer_move(&tracker->missed, lines);
    if (reader_is_done(tracker->reader))
        take_missed(tracker);
    else if (tracker->missed.length > MISSED_BYTES_MAX ? !source_changed(&error)
                                                       : !reader_next(tracker->reader, &error))
        fail(tracker, &error);
}

/* For an end that is before the head's. */
static bool read_missed(struct tracker *tracker, struct error *error)
{
    struct position from = tracker->end.position;
    tracker->missed_digest = tracker->end.digest;
    tracker->reader = reader_open(
        &tracker->source,
        (struct reader_range){from.offset, from, .through = tracker->source.head.place.position},
        on_missed, tracker);
    return reader_next(tracker->reader, error);
}

static bool catch_up(struct tracker *tracker, struct error *error)
{
    const struct log_head *head = &tracker->source.head;
    const struct thread_place *end = &tracker->end;
    int order = position_compare(end->position, head->place.position);
    /* A thread that did not exist when it was asked for may have begun since. */
    bool is_same = !end->epoch[0] || strcmp(end->epoch, head->place.epoch) == 0 ||
                   (!head->place.epoch[0] && !tracker->asked_at.offset && order > 0);
    if (!is_same || position_compare(head->place.position, tracker->asked_at) < 0 ||
        (order == 0 && end->digest != head->place.digest) ||
        (order < 0 && position_compare(end->position, head->kept_after) < 0))
        return source_changed(error);
    return order >= 0 || read_missed(tracker, error);
}

static void on_head(void *context, const struct store_reply *reply)
{
    struct tracker *tracker = context;
    struct error error;
    tracker->request = NULL;
    if (!store_check(reply, &error)) {
        fail(tracker, &error);
        return;
    }
    log_head_free(&tracker->source.head);
    log_head_copy(&tracker->source.head, &reply->head);
    if (tracker->copy && !catch_up(tracker, &error))
        fail(tracker, &error);
    else
        tracker->listener.described(tracker->listener.context, &tracker->source.head,
                                    reply->had_lease);
}

bool tracker_refresh(struct tracker *tracker)
{
    tracker->asked_at = tracker->end.position;
    tracker->request = store_read(tracker->source.store, tracker->source.log_id, on_head, tracker);
    tracker->is_behind = !tracker->request;
    return tracker->request != NULL;
}

bool tracker_load(struct tracker *tracker, const struct thread_place *place, bool uses_cache)
{
    const struct source *source = &tracker->source;
    struct load_order order = load_order_latest(&source->head);
    struct error error;
    /* Events that go during the load may be those of an attempt that this head shows as running. So
     * it does without them only if a new head is the same. */
    order.needs_events = !thread_place_equal(&tracker->tried, &source->head.place);
    tracker->tried = source->head.place;
    tracker->end = place ? *place : source->head.place;
    tracker->has_end = true;
    bool is_latest = thread_place_equal(&tracker->end, &source->head.place);
    if (is_latest && uses_cache)
        order.cached = cache_take(tracker->node->cache, CACHE_READER, source->log_id);
    if (is_latest ? load(tracker, order) : read_missed(tracker, &error))
        return true;
    tracker_drop_copy(tracker);
    return false;
}

static void fall_behind(void *context)
{
    struct tracker *tracker = context;
    tracker->is_behind = true;
    tracker->listener.changed(tracker->listener.context);
}

static struct position last_position(struct position position, const char *lines, size_t length)
{
    const char *before = length ? memrchr(lines, '\n', length - 1) : NULL;
    if (length > 2)
        position_parse(&position, (before ? before + 1 : lines) + 2);
    return position;
}

void tracker_tell(struct tracker *tracker, const struct thread_place *from, const char *lines)
{
    struct thread_place *end = &tracker->end;
    bool belongs = tracker->has_end && !tracker->reader &&
                   (!end->epoch[0] || strcmp(from->epoch, end->epoch) == 0);
    int order = position_compare(from->position, end->position);
    if (belongs && order < 0) /* it has come another way already */
        return;
    if (!belongs || order > 0 || from->digest != end->digest ||
        tracker->lines.length > MISSED_BYTES_MAX) {
        fall_behind(tracker);
        return;
    }
    size_t length = strlen(lines);
    memcpy(end->epoch, from->epoch, sizeof end->epoch);
    end->position = last_position(end->position, lines, length);
    end->digest = thread_place_digest(end->digest, lines, length);
    tracker->has_heard = true;
    if (!length)
        return;
    buffer_append(&tracker->lines, lines, length);
    tracker->listener.received(tracker->listener.context);
}

/* A batch is published as the place before it, a line break and its lines. */
static void on_batch(void *context, const char *text)
{
    const struct tracker *tracker = context;
    struct thread_place from;
    const char *end = thread_place_parse(&from, text);
    if (end && *end == '\n')
        tracker->listener.published(tracker->listener.context, &from, end + 1);
    else
        fall_behind(context);
}

void tracker_subscribe(struct tracker *tracker)
{
    if (tracker->subscription)
        return;
    const char *thread_id = tracker->source.log_id;
    char *channel = keys_log_channel(tracker->node->settings.address, thread_id);
    tracker->subscription = feed_subscribe(tracker->node->feed, partition_of(thread_id), channel,
                                           (struct feed_listener){fall_behind, on_batch, tracker});
    free(channel);
    /* Nothing confirms a channel that the node has already. */
    tracker->is_behind |= feed_is_live(tracker->subscription);
}

bool tracker_has_entry(const struct tracker *tracker)
{
    return tracker->copy && tracker->applied_bytes < tracker->lines.length;
}

bool tracker_peek(const struct tracker *tracker, struct entry *entry)
{
    const char *cursor = tracker->lines.data + tracker->applied_bytes;
    return entry_parse(entry, &cursor);
}

bool tracker_apply(struct tracker *tracker, const struct entry *entry)
{
    struct thread_copy *copy = tracker->copy;
    const char *line = tracker->lines.data + tracker->applied_bytes;
    size_t length = (size_t)(entry->bytes + entry->length + 1 - line);
    tracker->applied_bytes += length;
    bool is_last = tracker->applied_bytes == tracker->lines.length;
    memcpy(copy->place.epoch, tracker->end.epoch, sizeof copy->place.epoch);
    copy->place.position = entry->position;
    copy->place.digest =
        is_last ? tracker->end.digest : thread_place_digest(copy->place.digest, line, length);
    copy->folded_bytes += entry->kind == ENTRY_RECORD ? length : 0;
    return state_apply(&copy->state, entry);
}

void tracker_skip(struct tracker *tracker, const struct event *delta, const char *cursor_line,
                  const struct thread_place *place)
{
    assert(tracker->copy && !tracker_has_entry(tracker));
    struct error error;
    state_apply_event(&tracker->copy->state, delta, &error);
    struct entry cursor;
    if (cursor_line && entry_parse(&cursor, &cursor_line)) {
        state_apply(&tracker->copy->state, &cursor);
        json_free(cursor.json);
    }
    tracker->copy->place = tracker->end = *place;
    tracker->has_heard = true;
}

void tracker_tidy(struct tracker *tracker)
{
    if (tracker->applied_bytes < tracker->lines.length)
        return;
    buffer_free(&tracker->lines);
    tracker->applied_bytes = 0;
}

struct tracker *tracker_create(struct node *node, const char *thread_id,
                               struct tracker_listener listener)
{
    struct tracker *tracker = memory_allocate(sizeof *tracker);
    tracker->node = node;
    tracker->listener = listener;
    source_open(&tracker->source, node->store, thread_id, &(struct log_head){0});
    return tracker;
}

void tracker_free(struct tracker *tracker)
{
    cache_put(tracker->node->cache, CACHE_READER, tracker->source.log_id, tracker->copy);
    tracker->copy = NULL;
    tracker_drop_copy(tracker);
    if (tracker->subscription)
        feed_unsubscribe(tracker->subscription);
    store_forget(tracker->request);
    source_free(&tracker->source);
    free(tracker);
}
