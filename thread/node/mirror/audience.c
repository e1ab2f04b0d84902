#include "node/mirror/audience.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/system/clock.h"
#include "base/text.h"
#include "core/need.h"
#include "core/state/checkpoint.h"
#include "node/copy/backfill.h"

enum {
    RETRY_MS = 250,
    CROWD_COUNT = 128,

    /* Before the loop has its turn: of entries, times the watches that are given them, and of
     * making watches ready. To give an entry at all is like copying ENTRY_COST_BYTES. */
    SLICE_BYTES = 2 * 1024 * 1024,
    SLICE_MS = 3,
    ENTRY_COST_BYTES = 512,
};

bool audience_has(const struct audience *audience, enum watch_stage stage)
{
    LIST_EACH (const struct mirror_watch, watch, &audience->watches) {
        if (watch->stage == stage)
            return true;
    }
    return false;
}

static void move_on(const struct audience *audience, enum watch_stage from, enum watch_stage to)
{
    LIST_EACH (struct mirror_watch, watch, &audience->watches) {
        if (watch->stage == from)
            watch->stage = to;
    }
}

static void fail_watches(const struct audience *audience, enum watch_stage first,
                         enum watch_stage last, const struct error *error)
{
    LIST_EACH (struct mirror_watch, watch, &audience->watches) {
        if (watch->stage >= first && watch->stage <= last)
            watch->listener.failed(watch->listener.context, error);
    }
}

const struct thread_place *audience_first_resume(const struct audience *audience)
{
    const struct thread_place *first = NULL;
    LIST_EACH (const struct mirror_watch, watch, &audience->watches) {
        if (watch->stage == WATCH_LOADING && watch->resumes &&
            (!first || position_compare(watch->resume.position, first->position) < 0))
            first = &watch->resume;
    }
    return first;
}

static void give_up_resume(const struct audience *audience, struct thread_place place)
{
    LIST_EACH (struct mirror_watch, watch, &audience->watches)
        watch->resumes = watch->resumes && !thread_place_equal(&watch->resume, &place);
}

static void stop_backfill(struct audience *audience)
{
    backfill_forget(audience->backfill);
    audience->needy = NULL;
}

static void on_failure(void *context, const struct error *error, bool is_lost)
{
    struct audience *audience = context;
    const struct thread_place *resume = audience_first_resume(audience);
    bool has_changed = text_equal(error->code, SOURCE_CHANGED);
    if (has_changed && resume && !tracker_copy(audience->tracker))
        give_up_resume(audience, *resume);
    if (!has_changed)
        fail_watches(audience, WATCH_ASKING, WATCH_LOADING, error);
    move_on(audience, WATCH_ASKING, WATCH_NEW);
    move_on(audience, WATCH_LOADING, WATCH_NEW);
    if (is_lost) {
        struct error gap;
        error_set(&gap, "store_unavailable", "the thread's log has a gap");
        fail_watches(audience, WATCH_FOLLOWING, WATCH_FOLLOWING, &gap);
        stop_backfill(audience);
        view_cache_clear(audience->cache);
        tracker_drop_copy(audience->tracker);
        audience->lacks_history = false;
    }
    audience->wake(audience, is_lost ? 1 : RETRY_MS);
}

static void fail_for_store(struct audience *audience)
{
    struct error error;
    store_unavailable(&error);
    on_failure(audience, &error, false);
}

static bool can_resume(const struct thread_place *place, const struct log_head *head)
{
    int order = position_compare(place->position, head->place.position);
    if (order >= 0)
        return thread_place_equal(place, &head->place);
    return strcmp(place->epoch, head->place.epoch) == 0 &&
           position_compare(place->position, head->kept_after) >= 0;
}

static void on_head(void *context, const struct log_head *head, bool is_held)
{
    struct audience *audience = context;
    struct error error;
    LIST_EACH (struct mirror_watch, watch, &audience->watches) {
        if (watch->stage != WATCH_ASKING)
            continue;
        watch->stage = WATCH_LOADING;
        watch->has_history = false;
        /* Its signal will claim nothing, and the verdict may be published at once. */
        watch->is_provisional &= !(is_held && watch->signal);
        watch->reading.has_signals = head->has_signals;
        watch->resumes = watch->resumes && can_resume(&watch->resume, head);
        if (watch->sender && !log_head_check_access(head, watch->sender, &error))
            watch->listener.failed(watch->listener.context, &error);
    }
    audience->wake(audience, 0);
}

void audience_refresh(struct audience *audience)
{
    move_on(audience, WATCH_NEW, WATCH_ASKING);
    if (!tracker_refresh(audience->tracker))
        fail_for_store(audience);
}

/* Returns false if the state lacks the history for it, or the log is damaged. */
static bool apply_entry(struct audience *audience, size_t *work_bytes)
{
    const struct state *state = &tracker_copy(audience->tracker)->state;
    size_t message_count = state->transcript.messages.count;
    struct entry entry;
    struct error error;
    view_cache_clear(audience->cache);
    bool is_valid = tracker_peek(audience->tracker, &entry);
    cJSON *json = is_valid ? entry.json : NULL;
    audience->lacks_history = is_valid && !checkpoint_can_apply(state, &entry);
    bool is_applied =
        is_valid && !audience->lacks_history && tracker_apply(audience->tracker, &entry);
    if (is_applied) {
        *work_bytes += (entry.length + ENTRY_COST_BYTES) * audience->watches.count;
        audience->lacks_history =
            state->transcript.unloaded_count && state->transcript.messages.count < message_count;
        view_cache_share_entry(audience->cache, &entry);
        LIST_EACH (struct mirror_watch, watch, &audience->watches) {
            watch->reading.is_crowded = audience->watches.count >= CROWD_COUNT;
            if (watch->stage == WATCH_FOLLOWING)
                watch->listener.entry(watch->listener.context, &entry);
        }
        view_cache_clear(audience->cache);
    } else if (!audience->lacks_history && !source_damaged(&error)) {
        on_failure(audience, &error, true);
    }
    json_free(json);
    return is_applied;
}

static void on_entries(void *context)
{
    struct audience *audience = context;
    const struct thread_copy *copy = tracker_copy(audience->tracker);
    if (!copy)
        return;
    const struct thread_place *resume =
        audience->is_replay ? audience_first_resume(audience) : NULL;
    bool was_awake = copy->state.awake;
    size_t work_bytes = 0;
    while (tracker_has_entry(audience->tracker) && !audience->lacks_history &&
           work_bytes < SLICE_BYTES &&
           (!resume || position_compare(copy->place.position, resume->position) < 0)) {
        if (!apply_entry(audience, &work_bytes))
            break;
    }
    tracker_tidy(audience->tracker);
    copy = tracker_copy(audience->tracker);
    if (copy && (tracker_has_entry(audience->tracker) || copy->state.awake != was_awake))
        audience->wake(audience, 1);
}

static bool watch_has_enough(const struct mirror_watch *watch, const struct state *state)
{
    if (watch->stage == WATCH_ENDED)
        return true;
    if (watch->stage == WATCH_LOADING && watch->signal &&
        !need_is_met_for_signal(state, watch->signal))
        return false;
    return !watch->listener.has_enough ||
           watch->listener.has_enough(watch->listener.context, state, watch->reading.cache);
}

static bool has_enough(void *context)
{
    struct audience *audience = context;
    const struct state *state = &tracker_copy(audience->tracker)->state;
    if (audience->needy)
        return watch_has_enough(audience->needy, state);
    LIST_EACH (const struct mirror_watch, watch, &audience->watches) {
        if (watch->stage == WATCH_FOLLOWING && !watch_has_enough(watch, state))
            return false;
    }
    struct entry entry;
    if (!tracker_has_entry(audience->tracker) || !tracker_peek(audience->tracker, &entry))
        return true;
    bool can_apply = checkpoint_can_apply(state, &entry);
    json_free(entry.json);
    return can_apply;
}

static void on_backfill(void *context, const struct error *error)
{
    struct audience *audience = context;
    struct mirror_watch *needy = audience->needy;
    audience->needy = NULL;
    audience->wake(audience, 0);
    if (error && (!needy || text_equal(error->code, SOURCE_CHANGED)))
        on_failure(audience, error, !text_equal(error->code, "store_unavailable"));
    else if (error && needy->stage == WATCH_LOADING)
        needy->listener.failed(needy->listener.context, error);
    else if (needy)
        needy->has_history = true;
    else /* it may be of a conversation that was cut short */
        view_cache_clear(audience->cache);
}

/* For a watch, or else for the next entry. Returns true if there is enough already. */
static bool require_history(struct audience *audience, struct mirror_watch *watch)
{
    struct backfill_need need = {watch ? watch->signal : NULL,
                                 watch && watch->resumes ? watch->resume.position.offset : 0,
                                 has_enough, on_backfill, audience};
    audience->needy = watch;
    if (!backfill_require(&audience->backfill, tracker_source(audience->tracker),
                          tracker_copy(audience->tracker), need))
        return false;
    audience->needy = NULL;
    return true;
}

/* The first one's time is not counted, as it may print a snapshot for all of them. */
static void make_ready(struct audience *audience)
{
    const struct thread_copy *copy = tracker_copy(audience->tracker);
    int64_t until_ms = 0;
    LIST_EACH (struct mirror_watch, watch, &audience->watches) {
        if (watch->stage != WATCH_LOADING)
            continue;
        if (watch->resumes && audience->is_replay &&
            position_compare(watch->resume.position, copy->place.position) <= 0)
            watch->resumes = thread_place_equal(&watch->resume, &copy->place);
        if (watch->resumes ? !thread_place_equal(&watch->resume, &copy->place)
                           : tracker_has_entry(audience->tracker))
            continue;
        if (!watch->has_history && !require_history(audience, watch))
            return;
        watch->stage = WATCH_FOLLOWING;
        watch->reading =
            (struct thread_reading){&copy->state,    &copy->place,
                                    watch->resumes,  watch->reading.has_signals,
                                    audience->cache, audience->watches.count >= CROWD_COUNT};
        watch->listener.ready(watch->listener.context, &watch->reading);
        until_ms = until_ms ? until_ms : clock_steady_ms() + SLICE_MS;
        if (clock_steady_ms() >= until_ms) {
            audience->wake(audience, 1);
            return;
        }
    }
}

static void start_load(struct audience *audience)
{
    bool uses_cache = false;
    LIST_EACH (const struct mirror_watch, watch, &audience->watches)
        uses_cache |= watch->listener.has_enough != NULL;
    if (!tracker_load(audience->tracker, audience_first_resume(audience), uses_cache))
        fail_for_store(audience);
}

bool audience_serve(struct audience *audience)
{
    struct tracker *tracker = audience->tracker;
    if (!tracker_copy(tracker) && audience_has(audience, WATCH_LOADING))
        start_load(audience);
    if (!tracker_copy(tracker))
        return !tracker_is_busy(tracker);
    if (audience->lacks_history && !require_history(audience, NULL))
        return false;
    audience->lacks_history = false;
    on_entries(audience);
    if (tracker_copy(tracker))
        make_ready(audience);
    return !audience->backfill && !tracker_has_entry(tracker);
}

void audience_add(struct audience *audience, struct mirror_watch *watch)
{
    assert(!audience->bypass);
    const struct thread_copy *copy = tracker_copy(audience->tracker);
    watch->audience = audience;
    watch->reading.state = copy ? &copy->state : NULL;
    watch->reading.place = copy ? &copy->place : NULL;
    watch->reading.cache = audience->cache;
    list_append(&audience->watches, watch);
    audience->wake(audience, 0);
}

void audience_tidy(struct audience *audience)
{
    size_t count = 0;
    if (audience->needy && audience->needy->stage != WATCH_LOADING)
        stop_backfill(audience);
    LIST_EACH (struct mirror_watch, watch, &audience->watches) {
        if (watch->audience == audience && watch->stage == WATCH_ENDED)
            free(watch);
        else if (watch->audience == audience)
            audience->watches.items[count++] = watch;
    }
    audience->watches.count = count;
}

static void on_change(void *context)
{
    struct audience *audience = context;
    audience->wake(audience, 0);
}

static void on_published(void *context, const struct thread_place *from, const char *lines)
{
    const struct audience *audience = context;
    if (bypass_has_passed(audience->bypass, from))
        return;
    bypass_close(audience->bypass);
    tracker_tell(audience->tracker, from, lines);
}

void audience_open(struct audience *audience, struct node *node, const char *thread_id)
{
    audience->cache = view_cache_create();
    audience->tracker = tracker_create(node, thread_id,
                                       (struct tracker_listener){on_head, on_published, on_entries,
                                                                 on_change, on_failure, audience});
}

void audience_close(struct audience *audience)
{
    struct error error;
    assert(!audience->bypass);
    error_set(&error, "store_unavailable", "the gateway is stopping");
    fail_watches(audience, WATCH_NEW, WATCH_FOLLOWING, &error);
    audience_tidy(audience);
    stop_backfill(audience);
    view_cache_free(audience->cache);
    tracker_free(audience->tracker);
    list_free(&audience->watches);
}
