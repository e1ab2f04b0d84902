#include "node/mirror/watch.h"

#include <stdlib.h>
#include <string.h>

#include "core/need.h"

static bool can_resume(const struct thread_place *place, const struct log_head *head)
{
    int order = position_compare(place->position, head->place.position);
    if (order >= 0)
        return thread_place_equal(place, &head->place);
    return strcmp(place->epoch, head->place.epoch) == 0 &&
           position_compare(place->position, head->kept_after) >= 0;
}

void watch_take_head(struct mirror_watch *watch, const struct log_head *head)
{
    struct error error;
    watch->stage = WATCH_LOADING;
    watch->has_history = false;
    watch->reading.has_signals = head->has_signals;
    watch->resumes = watch->resumes && can_resume(&watch->resume, head);
    if (watch->sender && !log_head_check_access(head, watch->sender, &error))
        watch->listener.failed(watch->listener.context, &error);
}

bool watch_has_enough(const struct mirror_watch *watch, const struct state *state)
{
    if (watch->stage == WATCH_ENDED)
        return true;
    if (watch->stage == WATCH_LOADING && watch->signal &&
        !need_is_met_for_signal(state, watch->signal))
        return false;
    return !watch->listener.has_enough ||
           watch->listener.has_enough(watch->listener.context, state, watch->reading.cache);
}

struct mirror_watch *watches_find(const struct list *watches, enum watch_stage stage)
{
    LIST_EACH (struct mirror_watch, watch, watches) {
        if (watch->stage == stage)
            return watch;
    }
    return NULL;
}

void watches_move_on(const struct list *watches, enum watch_stage from, enum watch_stage to)
{
    LIST_EACH (struct mirror_watch, watch, watches) {
        if (watch->stage == from)
            watch->stage = to;
    }
}

void watches_fail(const struct list *watches, enum watch_stage first, enum watch_stage last,
                  const struct error *error)
{
    LIST_EACH (struct mirror_watch, watch, watches) {
        if (watch->stage >= first && watch->stage <= last)
            watch->listener.failed(watch->listener.context, error);
    }
}

const struct thread_place *watches_first_resume(const struct list *watches)
{
    const struct thread_place *first = NULL;
    LIST_EACH (const struct mirror_watch, watch, watches) {
        if (watch->stage == WATCH_LOADING && watch->resumes &&
            (!first || position_compare(watch->resume.position, first->position) < 0))
            first = &watch->resume;
    }
    return first;
}

void watches_give_up_resume(const struct list *watches, struct thread_place place)
{
    LIST_EACH (struct mirror_watch, watch, watches)
        watch->resumes = watch->resumes && !thread_place_equal(&watch->resume, &place);
}

void watches_tidy(struct list *watches, const struct mirror *mirror)
{
    size_t count = 0;
    LIST_EACH (struct mirror_watch, watch, watches) {
        if (watch->mirror == mirror && watch->stage == WATCH_ENDED)
            free(watch);
        else if (watch->mirror == mirror)
            watches->items[count++] = watch;
    }
    watches->count = count;
}
