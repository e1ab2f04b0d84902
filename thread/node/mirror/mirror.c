/* Watches of a thread share a mirror. Those that resume at a place in the past share another, a
 * replay, which starts at the earliest of their places and takes each of them up as it passes. When
 * it has caught up, the two become one. */
#include "node/mirror/mirror.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/system/timer.h"
#include "base/text.h"
#include "core/need.h"
#include "core/state/checkpoint.h"
#include "node/copy/backfill.h"
#include "node/mirror/tracker.h"
#include "node/mirror/watch.h"

enum {
    /* In case a published batch was lost. */
    POLL_AWAKE_MS = 2000,
    POLL_AT_REST_MS = 30000,
    RETRY_MS = 250,
    REPLAY_WAIT_MS = 10,

    /* Of entries, times the watches that are given them, before the loop has its turn. */
    SLICE_BYTES = 2 * 1024 * 1024,
};

enum mirror_role {
    MIRROR_CURRENT,
    MIRROR_GATHERING, /* a replay that has not begun */
    MIRROR_REPLAYING,
};

struct mirror {
    uv_timer_t timer;
    struct node *node;
    char *thread_id;
    struct mirror *next; /* of the same thread */
    enum mirror_role role;
    struct list watches;
    struct tracker *tracker;
    struct view_cache *cache;
    bool must_poll;

    struct backfill *backfill;
    struct mirror_watch *needy; /* whom that is for, or NULL if it is for the next entry */
    bool lacks_history;         /* for the next entry, or may, since the conversation was rewound */
};

static void on_timer(uv_timer_t *timer);

static void wait_for(struct mirror *mirror, uint64_t delay_ms)
{
    uv_timer_start(&mirror->timer, on_timer, delay_ms, 0);
}

static void on_change(void *context)
{
    wait_for(context, 0);
}

static void stop_backfill(struct mirror *mirror)
{
    backfill_forget(mirror->backfill);
    mirror->backfill = NULL;
    mirror->needy = NULL;
}

static void on_failure(void *context, const struct error *error, bool is_lost)
{
    struct mirror *mirror = context;
    const struct thread_place *resume = watches_first_resume(&mirror->watches);
    bool has_changed = text_equal(error->code, SOURCE_CHANGED);
    if (has_changed && resume && !tracker_copy(mirror->tracker))
        watches_give_up_resume(&mirror->watches, *resume);
    if (!has_changed)
        watches_fail(&mirror->watches, WATCH_ASKING, WATCH_LOADING, error);
    watches_move_on(&mirror->watches, WATCH_ASKING, WATCH_NEW);
    watches_move_on(&mirror->watches, WATCH_LOADING, WATCH_NEW);
    if (is_lost) {
        struct error gap;
        error_set(&gap, "store_unavailable", "the thread's log has a gap");
        watches_fail(&mirror->watches, WATCH_FOLLOWING, WATCH_FOLLOWING, &gap);
        stop_backfill(mirror);
        tracker_drop_copy(mirror->tracker);
        mirror->lacks_history = false;
    }
    wait_for(mirror, is_lost ? 1 : RETRY_MS);
}

static void fail_for_store(struct mirror *mirror)
{
    struct error error;
    store_unavailable(&error);
    on_failure(mirror, &error, false);
}

/* Returns false if the state lacks the history for it, or the log is damaged. */
static bool apply_entry(struct mirror *mirror, size_t *work_bytes)
{
    const struct state *state = &tracker_copy(mirror->tracker)->state;
    size_t message_count = state->transcript.messages.count;
    struct entry entry;
    struct error error;
    bool is_valid = tracker_peek(mirror->tracker, &entry);
    cJSON *json = is_valid ? entry.json : NULL;
    mirror->lacks_history = is_valid && !checkpoint_can_apply(state, &entry);
    bool is_applied = is_valid && !mirror->lacks_history && tracker_apply(mirror->tracker, &entry);
    if (is_applied) {
        *work_bytes += entry.length * mirror->watches.count;
        mirror->lacks_history =
            state->transcript.unloaded_count && state->transcript.messages.count < message_count;
        view_cache_open(mirror->cache, &entry);
        LIST_EACH (const struct mirror_watch, watch, &mirror->watches) {
            if (watch->stage == WATCH_FOLLOWING)
                watch->listener.entry(watch->listener.context, &entry);
        }
        view_cache_close(mirror->cache);
    } else if (!mirror->lacks_history && !source_damaged(&error)) {
        on_failure(mirror, &error, true);
    }
    json_free(json);
    return is_applied;
}

static void on_entries(void *context)
{
    struct mirror *mirror = context;
    const struct thread_copy *copy = tracker_copy(mirror->tracker);
    if (!copy)
        return;
    const struct thread_place *resume =
        mirror->role == MIRROR_REPLAYING ? watches_first_resume(&mirror->watches) : NULL;
    bool was_awake = copy->state.awake;
    size_t work_bytes = 0;
    while (tracker_has_entry(mirror->tracker) && !mirror->lacks_history &&
           work_bytes < SLICE_BYTES &&
           (!resume || position_compare(copy->place.position, resume->position) < 0)) {
        if (!apply_entry(mirror, &work_bytes))
            break;
    }
    tracker_tidy(mirror->tracker);
    copy = tracker_copy(mirror->tracker);
    if (copy && (tracker_has_entry(mirror->tracker) || copy->state.awake != was_awake))
        wait_for(mirror, 1);
}

static bool has_enough(void *context)
{
    struct mirror *mirror = context;
    const struct state *state = &tracker_copy(mirror->tracker)->state;
    if (mirror->needy)
        return watch_has_enough(mirror->needy, state);
    LIST_EACH (const struct mirror_watch, watch, &mirror->watches) {
        if (watch->stage == WATCH_FOLLOWING && !watch_has_enough(watch, state))
            return false;
    }
    struct entry entry;
    if (!tracker_has_entry(mirror->tracker) || !tracker_peek(mirror->tracker, &entry))
        return true;
    bool can_apply = checkpoint_can_apply(state, &entry);
    json_free(entry.json);
    return can_apply;
}

static void on_backfill(void *context, const struct error *error)
{
    struct mirror *mirror = context;
    struct mirror_watch *needy = mirror->needy;
    mirror->backfill = NULL;
    mirror->needy = NULL;
    wait_for(mirror, 0);
    if (error && (!needy || text_equal(error->code, SOURCE_CHANGED)))
        on_failure(mirror, error, !text_equal(error->code, "store_unavailable"));
    else if (error && needy->stage == WATCH_LOADING)
        needy->listener.failed(needy->listener.context, error);
    else if (needy)
        needy->has_history = true;
}

/* For a watch, or else for the next entry. Returns true if there is enough already. */
static bool require_history(struct mirror *mirror, struct mirror_watch *watch)
{
    struct thread_copy *copy = tracker_copy(mirror->tracker);
    struct list ids = {0};
    if (watch && watch->signal && copy->state.history.base_offset)
        need_list_signal_ids(&copy->state, watch->signal, &ids);
    struct backfill_need need = {&ids, watch && watch->resumes ? watch->resume.position.offset : 0,
                                 has_enough, mirror};
    struct error error;
    mirror->needy = watch;
    bool is_needed = backfill_is_needed(copy, &need);
    if (is_needed)
        mirror->backfill =
            backfill_start(tracker_source(mirror->tracker), copy, &need, on_backfill);
    else
        mirror->needy = NULL;
    if (is_needed && !mirror->backfill && !store_unavailable(&error))
        on_backfill(mirror, &error);
    list_free(&ids);
    return !is_needed;
}

static struct mirror *find(const struct node *node, const char *thread_id, enum mirror_role role)
{
    struct mirror *mirror = table_get(&node->mirrors, thread_id);
    while (mirror && mirror->role != role)
        mirror = mirror->next;
    return mirror;
}

static void on_head(void *context, const struct log_head *head);

static struct mirror *find_or_create(struct node *node, const char *thread_id,
                                     enum mirror_role role)
{
    struct mirror *mirror = find(node, thread_id, role);
    if (mirror)
        return mirror;
    mirror = memory_allocate(sizeof *mirror);
    *mirror = (struct mirror){.node = node,
                              .thread_id = memory_copy_string(thread_id),
                              .next = table_get(&node->mirrors, thread_id),
                              .role = role,
                              .cache = view_cache_create()};
    timer_open(&mirror->timer, node->loop, mirror);
    mirror->tracker = tracker_create(
        node, thread_id,
        (struct tracker_listener){on_head, on_entries, on_change, on_failure, mirror});
    table_put(&node->mirrors, thread_id, mirror);
    return mirror;
}

static void attach(struct mirror *mirror, struct mirror_watch *watch)
{
    const struct thread_copy *copy = tracker_copy(mirror->tracker);
    watch->mirror = mirror;
    watch->reading.state = copy ? &copy->state : NULL;
    watch->reading.place = copy ? &copy->place : NULL;
    watch->reading.cache = mirror->cache;
    list_append(&mirror->watches, watch);
    wait_for(mirror, 0);
}

/* The caller tidies its list at once. */
static void send_to_replay(struct mirror *mirror, struct mirror_watch *watch)
{
    watch->stage = WATCH_NEW;
    attach(find_or_create(mirror->node, mirror->thread_id, MIRROR_GATHERING), watch);
}

static void on_head(void *context, const struct log_head *head)
{
    struct mirror *mirror = context;
    LIST_EACH (struct mirror_watch, watch, &mirror->watches) {
        if (watch->stage == WATCH_ASKING)
            watch_take_head(watch, head);
    }
    wait_for(mirror, 0);
}

static void start_load(struct mirror *mirror)
{
    bool uses_cache = false;
    LIST_EACH (const struct mirror_watch, watch, &mirror->watches)
        uses_cache |= watch->listener.has_enough != NULL;
    if (!tracker_load(mirror->tracker, watches_first_resume(&mirror->watches), uses_cache))
        fail_for_store(mirror);
}

/* Sends on those that want a place which this mirror has passed, or will not start at. */
static void send_resumers_to_replay(struct mirror *mirror)
{
    const struct thread_copy *copy = tracker_copy(mirror->tracker);
    const struct thread_place *place =
        copy ? &copy->place : &tracker_source(mirror->tracker)->head.place;
    LIST_EACH (struct mirror_watch, watch, &mirror->watches) {
        if (watch->stage == WATCH_LOADING && watch->resumes &&
            !thread_place_equal(&watch->resume, place))
            send_to_replay(mirror, watch);
    }
    watches_tidy(&mirror->watches, mirror);
}

static void make_ready(struct mirror *mirror)
{
    const struct thread_copy *copy = tracker_copy(mirror->tracker);
    view_cache_open(mirror->cache, NULL);
    LIST_EACH (struct mirror_watch, watch, &mirror->watches) {
        if (watch->stage != WATCH_LOADING)
            continue;
        if (watch->resumes && position_compare(watch->resume.position, copy->place.position) <= 0)
            watch->resumes = thread_place_equal(&watch->resume, &copy->place);
        if (watch->resumes ? !thread_place_equal(&watch->resume, &copy->place)
                           : tracker_has_entry(mirror->tracker))
            continue;
        if (!watch->has_history && !require_history(mirror, watch))
            break;
        watch->stage = WATCH_FOLLOWING;
        watch->reading = (struct thread_reading){&copy->state, &copy->place, watch->resumes,
                                                 watch->reading.has_signals, mirror->cache};
        watch->listener.ready(watch->listener.context, &watch->reading);
    }
    view_cache_close(mirror->cache);
}

static bool is_idle(const struct mirror *mirror)
{
    return mirror->role == MIRROR_CURRENT && tracker_copy(mirror->tracker) && !mirror->backfill &&
           !tracker_has_entry(mirror->tracker) && !tracker_is_busy(mirror->tracker) &&
           !watches_find(&mirror->watches, WATCH_LOADING);
}

/* The copy with more history stays. A view that shows members holds on to its state. */
static void merge(struct mirror *mirror)
{
    const struct thread_copy *copy = tracker_copy(mirror->tracker);
    if (copy->state.awake && copy->state.family.descendant_ids.count)
        return;
    struct mirror *other = table_get(&mirror->node->mirrors, mirror->thread_id);
    while (other && (other == mirror || !other->watches.count || !is_idle(other) ||
                     !thread_place_equal(&tracker_copy(other->tracker)->place, &copy->place)))
        other = other->next;
    if (!other)
        return;
    bool stays =
        copy->state.history.base_offset < tracker_copy(other->tracker)->state.history.base_offset;
    struct mirror *from = stays ? other : mirror;
    LIST_EACH (struct mirror_watch, watch, &from->watches)
        attach(stays ? mirror : other, watch);
    from->watches.count = 0;
    wait_for(from, 0);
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
    stop_backfill(mirror);
    tracker_free(mirror->tracker);
    view_cache_free(mirror->cache);
    list_free(&mirror->watches);
    free(mirror->thread_id);
    timer_close(&mirror->timer);
}

static void on_poll(uv_timer_t *timer)
{
    struct mirror *mirror = timer->data;
    mirror->must_poll = !tracker_has_heard(mirror->tracker);
    on_timer(timer);
}

static void refresh(struct mirror *mirror)
{
    mirror->must_poll = false;
    watches_move_on(&mirror->watches, WATCH_NEW, WATCH_ASKING);
    if (!tracker_refresh(mirror->tracker))
        fail_for_store(mirror);
}

/* Returns false while there is more to do before it may ask for a head. */
static bool advance(struct mirror *mirror)
{
    struct tracker *tracker = mirror->tracker;
    if (mirror->role == MIRROR_CURRENT && !tracker_copy(tracker))
        send_resumers_to_replay(mirror);
    if (!tracker_copy(tracker) && watches_find(&mirror->watches, WATCH_LOADING))
        start_load(mirror);
    if (!tracker_copy(tracker))
        return !tracker_is_busy(tracker);
    if (mirror->lacks_history && !require_history(mirror, NULL))
        return false;
    mirror->lacks_history = false;
    on_entries(mirror);
    if (mirror->role == MIRROR_CURRENT && tracker_copy(tracker))
        send_resumers_to_replay(mirror);
    if (tracker_copy(tracker))
        make_ready(mirror);
    return !mirror->backfill && !tracker_has_entry(tracker);
}

/* All tidying and reading starts here, where no watch's callback is on the stack. */
static void on_timer(uv_timer_t *timer)
{
    struct mirror *mirror = timer->data;
    struct tracker *tracker = mirror->tracker;
    if (mirror->needy && mirror->needy->stage != WATCH_LOADING)
        stop_backfill(mirror);
    watches_tidy(&mirror->watches, mirror);
    if (mirror->watches.count == 0) {
        drop(mirror);
        return;
    }
    if (mirror->role == MIRROR_GATHERING &&
        find(mirror->node, mirror->thread_id, MIRROR_REPLAYING)) {
        wait_for(mirror, REPLAY_WAIT_MS);
        return;
    }
    if (mirror->role == MIRROR_GATHERING)
        mirror->role = MIRROR_REPLAYING;
    if (tracker_is_busy(tracker) || mirror->backfill || !advance(mirror))
        return;

    bool has_new = watches_find(&mirror->watches, WATCH_NEW) != NULL;
    const struct thread_copy *copy = tracker_copy(tracker);
    if (copy && !watches_first_resume(&mirror->watches))
        mirror->role = MIRROR_CURRENT;
    if (uv_is_active((uv_handle_t *)timer))
        return;
    if (mirror->watches.count == 0)
        drop(mirror);
    else if (!has_new && !mirror->must_poll && !tracker_is_behind(tracker))
        uv_timer_start(timer, on_poll, copy && copy->state.awake ? POLL_AWAKE_MS : POLL_AT_REST_MS,
                       0);
    else if (tracker_is_listening(tracker))
        refresh(mirror);
    if (mirror->watches.count && is_idle(mirror))
        merge(mirror);
}

struct mirror_watch *mirror_watch(struct node *node, const char *thread_id,
                                  struct mirror_options options, struct mirror_listener listener)
{
    struct mirror_watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct mirror_watch){.listener = listener,
                                   .sender = options.sender,
                                   .signal = options.signal,
                                   .resumes = options.resume != NULL};
    if (options.resume)
        watch->resume = *options.resume;
    attach(find_or_create(node, thread_id, MIRROR_CURRENT), watch);
    return watch;
}

void mirror_unwatch(struct mirror_watch *watch)
{
    watch->stage = WATCH_ENDED;
    wait_for(watch->mirror, 0);
}

void mirror_tell(struct node *node, const char *thread_id, const struct thread_place *from,
                 const char *lines)
{
    struct mirror *mirror = table_get(&node->mirrors, thread_id);
    for (; mirror; mirror = mirror->next)
        tracker_tell(mirror->tracker, from, lines);
}

bool mirror_listens(const struct node *node, const char *thread_id)
{
    const struct mirror *mirror = table_get(&node->mirrors, thread_id);
    return mirror && tracker_is_listening(mirror->tracker);
}

void mirror_drop_all(struct node *node)
{
    struct error error;
    struct list firsts = {0};
    error_set(&error, "store_unavailable", "the gateway is stopping");
    table_values(&node->mirrors, &firsts);
    LIST_EACH (struct mirror, first, &firsts) {
        for (struct mirror *mirror = first, *next; mirror; mirror = next) {
            next = mirror->next;
            watches_fail(&mirror->watches, WATCH_NEW, WATCH_FOLLOWING, &error);
            watches_tidy(&mirror->watches, mirror);
            drop(mirror);
        }
    }
    list_free(&firsts);
    table_free(&node->mirrors);
}
