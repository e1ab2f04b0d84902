#include "runner/lookout.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/timer.h"
#include "runner/mirror.h"

enum {
    RETRY_INTERVAL_MS = 1000
};

struct lookout {
    uv_timer_t timer;
    struct runner *runner;
    char *thread_id;
    struct view *view;
    struct mirror_watch *watch; /* NULL between tries */
    const struct state *state;
};

static void on_entry(void *context, const struct entry *entry)
{
    const struct lookout *lookout = context;
    view_follow_member(lookout->view, lookout->thread_id, lookout->state, entry);
}

static void on_ready(void *context, const struct thread_sight *sight)
{
    struct lookout *lookout = context;
    lookout->state = sight->state;
    on_entry(lookout, NULL);
}

static void watch(uv_timer_t *timer);

static void on_failure(void *context, const struct error *error)
{
    (void)error;
    struct lookout *lookout = context;
    mirror_unwatch(lookout->watch);
    lookout->watch = NULL;
    uv_timer_start(&lookout->timer, watch, RETRY_INTERVAL_MS, 0);
}

static void watch(uv_timer_t *timer)
{
    struct lookout *lookout = timer->data;
    lookout->watch =
        mirror_watch(lookout->runner, lookout->thread_id, NULL,
                     (struct mirror_listener){on_ready, on_entry, on_failure, lookout});
}

struct lookout *lookout_start(struct runner *runner, const char *thread_id, struct view *view)
{
    struct lookout *lookout = memory_allocate(sizeof *lookout);
    timer_open(&lookout->timer, runner->loop, lookout);
    lookout->runner = runner;
    lookout->thread_id = memory_copy_string(thread_id);
    lookout->view = view;
    watch(&lookout->timer);
    return lookout;
}

void lookout_leave(struct lookout *lookout)
{
    if (lookout->watch)
        mirror_unwatch(lookout->watch);
    free(lookout->thread_id);
    timer_close(&lookout->timer);
}
