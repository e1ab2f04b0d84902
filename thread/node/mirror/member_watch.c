#include "node/mirror/member_watch.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/system/timer.h"
#include "node/mirror/mirror.h"

enum {
    RETRY_INTERVAL_MS = 1000
};

struct member_watch {
    uv_timer_t timer;
    struct node *node;
    char *thread_id;
    struct view *view;
    struct mirror_watch *watch; /* NULL between tries */
    const struct thread_reading *reading;
};

static void on_entry(void *context, const struct entry *entry)
{
    const struct member_watch *member_watch = context;
    view_follow_member(member_watch->view, member_watch->thread_id, member_watch->reading->state,
                       entry);
}

static void on_ready(void *context, const struct thread_reading *reading)
{
    struct member_watch *member_watch = context;
    member_watch->reading = reading;
    on_entry(member_watch, NULL);
}

static void watch(uv_timer_t *timer);

static void on_failure(void *context, const struct error *error)
{
    (void)error;
    struct member_watch *member_watch = context;
    mirror_unwatch(member_watch->watch);
    member_watch->watch = NULL;
    uv_timer_start(&member_watch->timer, watch, RETRY_INTERVAL_MS, 0);
}

static void watch(uv_timer_t *timer)
{
    struct member_watch *member_watch = timer->data;
    member_watch->watch = mirror_watch(
        member_watch->node, member_watch->thread_id, (struct mirror_options){0},
        (struct mirror_listener){NULL, on_ready, on_entry, on_failure, .context = member_watch});
}

struct member_watch *member_watch_start(struct node *node, const char *thread_id, struct view *view)
{
    struct member_watch *member_watch = memory_allocate(sizeof *member_watch);
    timer_open(&member_watch->timer, node->loop, member_watch);
    member_watch->node = node;
    member_watch->thread_id = memory_copy_string(thread_id);
    member_watch->view = view;
    watch(&member_watch->timer);
    return member_watch;
}

void member_watch_leave(struct member_watch *member_watch)
{
    if (member_watch->watch)
        mirror_unwatch(member_watch->watch);
    free(member_watch->thread_id);
    timer_close(&member_watch->timer);
}
