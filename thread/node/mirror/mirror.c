/* Watches of a thread share a mirror. Those that resume at a place in the past share another, a
 * replay, which starts at the earliest of their places and takes each of them up as it passes. When
 * it has caught up, the two become one. */
#include "node/mirror/mirror.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/timer.h"
#include "node/mirror/audience.h"

enum {
    /* In case a published batch was lost. */
    POLL_AWAKE_MS = 2000,
    POLL_AT_REST_MS = 30000,

    REPLAY_WAIT_MS = 10,
    CACHE_KEPT_MS = 250, /* for readers that come one after another */
};

struct mirror {
    struct audience audience;
    uv_timer_t timer;
    struct node *node;
    char *thread_id;
    struct mirror *next; /* of the same thread */
    bool has_begun;      /* until then a replay gathers watches */
};

static void on_timer(uv_timer_t *timer);

static void wake(struct audience *audience, uint64_t delay_ms)
{
    uv_timer_start(&((struct mirror *)audience)->timer, on_timer, delay_ms, 0);
}

static struct mirror *find(const struct node *node, const char *thread_id, bool is_replay,
                           bool has_begun)
{
    struct mirror *mirror = table_get(&node->mirrors, thread_id);
    while (mirror && (mirror->audience.is_replay != is_replay || mirror->has_begun != has_begun))
        mirror = mirror->next;
    return mirror;
}

static void join(struct node *node, const char *thread_id, bool is_replay,
                 struct mirror_watch *watch)
{
    const struct mirror *first = table_get(&node->mirrors, thread_id);
    if (first)
        bypass_close(first->audience.bypass);
    struct mirror *mirror = find(node, thread_id, is_replay, !is_replay);
    if (!mirror) {
        mirror = memory_allocate(sizeof *mirror);
        *mirror = (struct mirror){{wake, .is_replay = is_replay},
                                  .node = node,
                                  .thread_id = memory_copy_string(thread_id),
                                  .next = table_get(&node->mirrors, thread_id),
                                  .has_begun = !is_replay};
        timer_open(&mirror->timer, node->loop, mirror);
        audience_open(&mirror->audience, node, thread_id);
        table_put(&node->mirrors, thread_id, mirror);
    }
    watch->stage = WATCH_NEW;
    audience_add(&mirror->audience, watch);
}

/* Sends on those that want a place which this mirror has passed, or will not start at. */
static void send_resumers_to_replay(struct mirror *mirror)
{
    const struct thread_copy *copy = tracker_copy(mirror->audience.tracker);
    const struct thread_place *place =
        copy ? &copy->place : &tracker_source(mirror->audience.tracker)->head.place;
    LIST_EACH (struct mirror_watch, watch, &mirror->audience.watches) {
        if (watch->stage == WATCH_LOADING && watch->resumes &&
            !thread_place_equal(&watch->resume, place))
            join(mirror->node, mirror->thread_id, true, watch);
    }
    audience_tidy(&mirror->audience);
}

/* Returns the copy, if the mirror has watches and nothing to do for them; otherwise NULL. */
static const struct thread_copy *idle_copy(const struct mirror *mirror)
{
    const struct audience *audience = &mirror->audience;
    bool is_idle = audience->watches.count && !audience->is_replay && !audience->backfill &&
                   !tracker_has_entry(audience->tracker) && !tracker_is_busy(audience->tracker) &&
                   !audience_has(audience, WATCH_LOADING);
    return is_idle ? tracker_copy(audience->tracker) : NULL;
}

/* The copy with more history stays. A view that shows members holds on to its state. */
static void merge(struct mirror *mirror)
{
    const struct thread_copy *copy = idle_copy(mirror), *twin;
    if (!copy || (copy->state.awake && copy->state.family.descendant_ids.count))
        return;
    struct mirror *other = table_get(&mirror->node->mirrors, mirror->thread_id);
    while (other && (other == mirror || !(twin = idle_copy(other)) ||
                     !thread_place_equal(&twin->place, &copy->place)))
        other = other->next;
    if (!other)
        return;
    bool stays = copy->state.history.base_offset < twin->state.history.base_offset;
    struct audience *from = stays ? &other->audience : &mirror->audience;
    LIST_EACH (struct mirror_watch, watch, &from->watches)
        audience_add(stays ? &mirror->audience : &other->audience, watch);
    audience_tidy(from);
    view_cache_clear(from->cache);
    wake(from, 0);
}

static void drop(struct mirror *mirror)
{
    audience_close(&mirror->audience);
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
    free(mirror->thread_id);
    timer_close(&mirror->timer);
}

/* With a bypass the holder is on this node, so nothing can be missed. */
static void on_poll(uv_timer_t *timer)
{
    const struct mirror *mirror = timer->data;
    if (mirror->audience.bypass) {
        uv_timer_start(timer, on_poll, POLL_AWAKE_MS, 0);
        return;
    }
    tracker_poll(mirror->audience.tracker);
    on_timer(timer);
}

static void on_cache_expiry(uv_timer_t *timer)
{
    const struct mirror *mirror = timer->data;
    view_cache_clear(mirror->audience.cache);
    on_timer(timer);
}

/* It may drop the mirror. */
static void rest(struct mirror *mirror)
{
    const struct audience *audience = &mirror->audience;
    const struct thread_copy *copy = tracker_copy(audience->tracker);
    bool may_stay =
        audience->watches.count || (copy && (int64_t)copy->folded_bytes <= limits.cache_bytes);
    if (may_stay && !audience->is_replay && view_cache_is_large(audience->cache)) {
        uv_timer_start(&mirror->timer, on_cache_expiry, CACHE_KEPT_MS, 0);
    } else if (audience->watches.count) {
        view_cache_clear(audience->cache);
        uv_timer_start(&mirror->timer, on_poll,
                       copy && copy->state.awake ? POLL_AWAKE_MS : POLL_AT_REST_MS, 0);
    } else {
        drop(mirror);
        return;
    }
    merge(mirror);
}

/* Returns false while there is more to do before it may ask for a head. */
static bool advance(struct mirror *mirror)
{
    struct audience *audience = &mirror->audience;
    if (!mirror->has_begun && find(mirror->node, mirror->thread_id, true, true)) {
        wake(audience, REPLAY_WAIT_MS);
        return false;
    }
    mirror->has_begun = true;
    if (tracker_is_busy(audience->tracker) || audience->backfill)
        return false;
    if (!audience->is_replay && !tracker_copy(audience->tracker))
        send_resumers_to_replay(mirror);
    bool is_served = audience_serve(audience);
    if (!audience->is_replay && tracker_copy(audience->tracker))
        send_resumers_to_replay(mirror);
    if (is_served && tracker_copy(audience->tracker) && !audience_first_resume(audience))
        audience->is_replay = false;
    return is_served && !uv_is_active((uv_handle_t *)&mirror->timer);
}

/* A holder on this node tells its mirrors everything, and most signals bring one. */
static bool needs_other_nodes(const struct mirror *mirror)
{
    LIST_EACH (const struct mirror_watch, watch, &mirror->audience.watches) {
        if (!watch->is_provisional)
            return !table_get(&mirror->node->holders, mirror->thread_id);
    }
    return false;
}

/* All tidying and reading starts here, where no watch's callback is on the stack. */
static void on_timer(uv_timer_t *timer)
{
    struct mirror *mirror = timer->data;
    struct audience *audience = &mirror->audience;
    bypass_close(audience->bypass);
    audience_tidy(audience);
    if (needs_other_nodes(mirror))
        tracker_subscribe(audience->tracker);
    if (audience->watches.count && !advance(mirror))
        return;
    bool needs_head = audience_has(audience, WATCH_NEW) || tracker_is_behind(audience->tracker);
    if (audience->watches.count == 0 || !needs_head)
        rest(mirror);
    else if (!tracker_is_subscribing(audience->tracker))
        audience_refresh(audience);
}

struct mirror_watch *mirror_watch(struct node *node, const char *thread_id,
                                  struct mirror_options options, struct mirror_listener listener)
{
    struct mirror_watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct mirror_watch){.listener = listener,
                                   .sender = options.sender,
                                   .signal = options.signal,
                                   .is_provisional = options.is_provisional,
                                   .resumes = options.resume != NULL};
    if (options.resume)
        watch->resume = *options.resume;
    join(node, thread_id, false, watch);
    return watch;
}

void mirror_confirm(struct mirror_watch *watch)
{
    if (watch->is_provisional)
        wake(watch->audience, 0);
    watch->is_provisional = false;
}

void mirror_unwatch(struct mirror_watch *watch)
{
    bypass_close(watch->audience->bypass);
    watch->stage = WATCH_ENDED;
    wake(watch->audience, 0);
}

void mirror_tell(struct node *node, const char *thread_id, const struct thread_place *from,
                 const char *lines)
{
    struct mirror *mirror = table_get(&node->mirrors, thread_id);
    for (; mirror; mirror = mirror->next) {
        bypass_close(mirror->audience.bypass);
        tracker_tell(mirror->audience.tracker, from, lines);
    }
}

void mirror_lose_holder(struct node *node, const char *thread_id)
{
    struct mirror *mirror = table_get(&node->mirrors, thread_id);
    for (; mirror; mirror = mirror->next)
        wake(&mirror->audience, 0);
}

void mirror_open_bypass(struct node *node, const char *thread_id, struct bypass **slot,
                        const struct bypass_start *start)
{
    struct mirror *mirror = table_get(&node->mirrors, thread_id);
    if (mirror && !mirror->next)
        bypass_open(slot, &mirror->audience, start);
}

bool mirror_listens(const struct node *node, const char *thread_id)
{
    const struct mirror *mirror = table_get(&node->mirrors, thread_id);
    while (mirror && !tracker_is_listening(mirror->audience.tracker))
        mirror = mirror->next;
    return mirror != NULL;
}

void mirror_drop_all(struct node *node)
{
    struct list firsts = {0};
    table_values(&node->mirrors, &firsts);
    LIST_EACH (struct mirror, first, &firsts) {
        for (struct mirror *mirror = first, *next; mirror; mirror = next) {
            next = mirror->next;
            drop(mirror);
        }
    }
    list_free(&firsts);
    table_free(&node->mirrors);
}
