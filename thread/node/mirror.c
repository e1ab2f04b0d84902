#include "node/mirror.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/timer.h"
#include "log/keys.h"

/* Published batches keep a mirror up to date. It also reads, in case one was lost. */
enum {
    POLL_AWAKE_MS = 2000,
    POLL_AT_REST_MS = 30000,
    POLL_AFTER_FAILURE_MS = 250,
};

enum watch_stage {
    WATCH_NEW,     /* it needs a read that has not been sent */
    WATCH_READING, /* it is ready when the read is answered */
    WATCH_FOLLOWING,
    WATCH_ENDED, /* and is freed when no loop is passing over it */
};

struct mirror_watch {
    struct mirror *mirror;
    struct mirror_listener listener;
    enum watch_stage stage;
};

struct mirror {
    uv_timer_t timer;
    struct node *node;
    char *thread_id;
    struct mirror *next; /* of the same thread */
    bool is_shared;      /* and not one watch's own, for a place in the past */
    struct feed_subscription *subscription;
    struct list watches;
    struct state state;
    struct thread_place place;
    enum store_status wanted; /* STORE_CONTINUED once the state is loaded */
    struct store_request *reading;
    struct thread_place read_from; /* published batches may take the mirror past it meanwhile */
    bool heard;  /* of a batch since the poll's timer began, which makes that poll needless */
    bool behind; /* another read is needed */
};

static void on_timer(uv_timer_t *timer);

static void wait_for(struct mirror *mirror, uint64_t delay_ms)
{
    uv_timer_start(&mirror->timer, on_timer, delay_ms, 0);
}

static void fail_watches(struct mirror *mirror, enum watch_stage stage, const char *code,
                         const char *message)
{
    struct error error;
    error_set(&error, code, "%s", message);
    LIST_EACH (struct mirror_watch, watch, &mirror->watches) {
        if (watch->stage == stage)
            watch->listener.failed(watch->listener.context, &error);
    }
}

static void forget_state(struct mirror *mirror)
{
    fail_watches(mirror, WATCH_FOLLOWING, "store_unavailable", "the thread's log has a gap");
    state_free(&mirror->state);
    mirror->place = (struct thread_place){0};
    mirror->wanted = STORE_WHOLE;
}

/* Applies the lines that are new and not after `last`, and steps `*cursor` over them. */
static bool apply(struct mirror *mirror, const char **cursor, struct position last)
{
    while (**cursor) {
        const char *next = *cursor;
        struct entry entry;
        if (!entry_parse(&entry, &next))
            return false;
        bool beyond = position_compare(entry.position, last) > 0;
        bool fresh = !beyond && position_compare(entry.position, mirror->place.position) > 0;
        bool valid = !fresh || state_apply(&mirror->state, &entry);
        if (fresh && valid) {
            mirror->place.position = entry.position;
            if (mirror->wanted == STORE_CONTINUED) /* a whole log comes with its digest */
                mirror->place.digest =
                    thread_place_digest(mirror->place.digest, *cursor, (size_t)(next - *cursor));
            LIST_EACH (const struct mirror_watch, watch, &mirror->watches) {
                if (watch->stage == WATCH_FOLLOWING)
                    watch->listener.entry(watch->listener.context, &entry);
            }
        }
        json_free(entry.json);
        if (beyond || !valid)
            return valid;
        *cursor = next;
    }
    return true;
}

static void make_ready(struct mirror *mirror, const struct store_reply *reply, bool resumed)
{
    struct thread_reading reading = {&mirror->state, &mirror->place, resumed, reply->has_signals};
    LIST_EACH (struct mirror_watch, watch, &mirror->watches) {
        if (watch->stage == WATCH_READING) {
            watch->stage = WATCH_FOLLOWING;
            watch->listener.ready(watch->listener.context, &reading);
        }
    }
}

static bool take_reply(struct mirror *mirror, const struct store_reply *reply)
{
    bool resumes = reply->status == STORE_REPLAYED &&
                   thread_place_leads_to(&mirror->place, reply->lines, reply->digest);
    struct position ready_at = resumes ? mirror->place.position : reply->position;
    uint64_t digest = resumes ? mirror->place.digest : reply->digest;
    if (reply->status != STORE_CONTINUED)
        forget_state(mirror);
    if (reply->epoch[0])
        snprintf(mirror->place.epoch, sizeof mirror->place.epoch, "%s", reply->epoch);

    const char *cursor = reply->lines;
    if (!apply(mirror, &cursor, ready_at) || mirror->state.offset < ready_at.offset)
        return false;
    /* The lines lack the events that have settled or expired. */
    if (reply->status != STORE_CONTINUED) {
        mirror->place.position = ready_at;
        mirror->place.digest = digest;
    }
    mirror->wanted = STORE_CONTINUED;
    make_ready(mirror, reply, resumes);
    return apply(mirror, &cursor, reply->position);
}

static void fail_read(struct mirror *mirror)
{
    fail_watches(mirror, WATCH_READING, "store_unavailable", "Redis is unavailable");
    wait_for(mirror, POLL_AFTER_FAILURE_MS);
    mirror->behind = true;
}

static void on_read(void *context, const struct store_reply *reply)
{
    struct mirror *mirror = context;
    mirror->reading = NULL;
    if (reply->status == STORE_FAILED) {
        fail_read(mirror);
        return;
    }
    if (reply->status == STORE_CONTINUED &&
        !thread_place_leads_to(&mirror->read_from, reply->lines, reply->digest)) {
        forget_state(mirror);
        mirror->behind = true;
    } else if (reply->status == STORE_NEWER || !take_reply(mirror, reply)) {
        fail_watches(mirror, WATCH_READING, "thread_unreadable",
                     reply->status == STORE_NEWER
                         ? STORE_NEWER_MESSAGE
                         : "the thread's journal is damaged, or from a later release");
        forget_state(mirror);
    }
    wait_for(mirror, 0);
}

static void read_store(struct mirror *mirror)
{
    mirror->behind = false;
    LIST_EACH (struct mirror_watch, watch, &mirror->watches) {
        if (watch->stage == WATCH_NEW)
            watch->stage = WATCH_READING;
    }
    mirror->read_from = mirror->place;
    mirror->reading = store_read(mirror->node->store, mirror->thread_id, mirror->wanted,
                                 mirror->place.epoch, mirror->place.position, on_read, mirror);
    if (!mirror->reading)
        fail_read(mirror);
}

static void catch_up(void *context)
{
    struct mirror *mirror = context;
    mirror->behind = true;
    wait_for(mirror, 0);
}

static void take_batch(struct mirror *mirror, const struct thread_place *from, const char *lines)
{
    bool belongs = mirror->wanted == STORE_CONTINUED &&
                   (!mirror->place.epoch[0] || strcmp(from->epoch, mirror->place.epoch) == 0);
    int order = position_compare(from->position, mirror->place.position);
    if (belongs && order < 0) /* it has come another way already */
        return;
    if (!belongs || order > 0 || from->digest != mirror->place.digest) {
        catch_up(mirror);
        return;
    }
    memcpy(mirror->place.epoch, from->epoch, sizeof from->epoch);
    mirror->heard = true;
    bool was_awake = mirror->state.awake;
    if (!apply(mirror, &lines, (struct position){INT64_MAX, 0})) {
        store_forget(mirror->reading);
        mirror->reading = NULL;
        forget_state(mirror);
        catch_up(mirror);
    } else if (mirror->state.awake != was_awake) {
        wait_for(mirror, 0);
    }
}

/* A batch is published as the place before it, a line break and its lines. */
static void on_batch(void *context, const char *text)
{
    struct thread_place from;
    const char *end = thread_place_parse(&from, text);
    if (end && *end == '\n')
        take_batch(context, &from, end + 1);
    else
        catch_up(context);
}

void mirror_tell(struct node *node, const char *thread_id, const struct thread_place *from,
                 const char *lines)
{
    struct mirror *mirror = table_get(&node->mirrors, thread_id);
    for (; mirror; mirror = mirror->next)
        take_batch(mirror, from, lines);
}

bool mirror_listens(const struct node *node, const char *thread_id)
{
    const struct mirror *mirror = table_get(&node->mirrors, thread_id);
    return mirror && feed_is_live(mirror->subscription);
}

static void drop(struct mirror *mirror)
{
    struct node *node = mirror->node;
    struct mirror *first = table_get(&node->mirrors, mirror->thread_id);
    struct mirror **link = &first;
    while (*link != mirror)
        link = &(*link)->next;
    *link = mirror->next;
    if (first)
        table_put(&node->mirrors, mirror->thread_id, first);
    else
        table_remove(&node->mirrors, mirror->thread_id);
    feed_unsubscribe(mirror->subscription);
    store_forget(mirror->reading);
    state_free(&mirror->state);
    list_free(&mirror->watches);
    free(mirror->thread_id);
    timer_close(&mirror->timer);
}

static void free_ended_watches(struct mirror *mirror)
{
    struct list remaining = {0};
    LIST_EACH (struct mirror_watch, watch, &mirror->watches) {
        if (watch->stage == WATCH_ENDED)
            free(watch);
        else
            list_append(&remaining, watch);
    }
    list_free(&mirror->watches);
    mirror->watches = remaining;
}

static void on_poll(uv_timer_t *timer)
{
    struct mirror *mirror = timer->data;
    mirror->behind |= !mirror->heard;
    on_timer(timer);
}

/* All tidying and reading happens here, where no other callback is on the stack. */
static void on_timer(uv_timer_t *timer)
{
    struct mirror *mirror = timer->data;
    free_ended_watches(mirror);
    mirror->heard = false;
    if (mirror->watches.count == 0)
        drop(mirror);
    else if (!mirror->behind)
        uv_timer_start(timer, on_poll, mirror->state.awake ? POLL_AWAKE_MS : POLL_AT_REST_MS, 0);
    else if (!mirror->reading && feed_is_live(mirror->subscription))
        read_store(mirror);
}

static struct mirror *create(struct node *node, const char *thread_id)
{
    struct mirror *mirror = memory_allocate(sizeof *mirror);
    timer_open(&mirror->timer, node->loop, mirror);
    mirror->node = node;
    mirror->thread_id = memory_copy_string(thread_id);
    mirror->wanted = STORE_WHOLE;
    char *channel = keys_thread_channel(node->settings.address, thread_id);
    mirror->subscription = feed_subscribe(node->feed, partition_of(thread_id), channel,
                                          (struct feed_listener){catch_up, on_batch, mirror});
    free(channel);
    mirror->next = table_get(&node->mirrors, thread_id);
    table_put(&node->mirrors, thread_id, mirror);
    return mirror;
}

struct mirror_watch *mirror_watch(struct node *node, const char *thread_id,
                                  const struct thread_place *resume,
                                  struct mirror_listener listener)
{
    struct mirror *mirror = resume ? NULL : table_get(&node->mirrors, thread_id);
    while (mirror && !mirror->is_shared)
        mirror = mirror->next;
    if (!mirror)
        mirror = create(node, thread_id);
    mirror->is_shared = !resume;
    if (resume) {
        mirror->place = *resume;
        mirror->wanted = STORE_REPLAYED;
    }

    struct mirror_watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct mirror_watch){mirror, listener, WATCH_NEW};
    list_append(&mirror->watches, watch);
    catch_up(mirror);
    return watch;
}

void mirror_unwatch(struct mirror_watch *watch)
{
    watch->stage = WATCH_ENDED;
    wait_for(watch->mirror, 0);
}

void mirror_drop_all(struct node *node)
{
    struct list firsts = {0};
    table_values(&node->mirrors, &firsts);
    LIST_EACH (struct mirror, first, &firsts) {
        for (struct mirror *mirror = first, *next; mirror; mirror = next) {
            next = mirror->next;
            for (enum watch_stage stage = WATCH_NEW; stage < WATCH_ENDED; stage++)
                fail_watches(mirror, stage, "store_unavailable", "the gateway is stopping");
            free_ended_watches(mirror);
            drop(mirror);
        }
    }
    list_free(&firsts);
    table_free(&node->mirrors);
}
