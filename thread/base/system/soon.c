#include "base/system/soon.h"

#include "base/list.h"
#include "base/memory.h"
#include "base/system/timer.h"

struct soon {
    uv_timer_t timer;
    void (*handle)(void *item);
    struct list items;
    size_t handled_count; /* of those, in the pass that is under way */
};

static void on_timer(uv_timer_t *timer)
{
    struct soon *soon = timer->data;
    while (soon->handled_count < soon->items.count)
        soon->handle(soon->items.items[soon->handled_count++]);
    soon->items.count = soon->handled_count = 0;
}

struct soon *soon_create(uv_loop_t *loop, void (*handle)(void *item))
{
    struct soon *soon = memory_allocate(sizeof *soon);
    timer_open(&soon->timer, loop, soon);
    soon->handle = handle;
    return soon;
}

void soon_free(struct soon *soon)
{
    list_free(&soon->items);
    timer_close(&soon->timer);
}

void soon_add(struct soon *soon, void *item)
{
    if (soon->items.count == 0)
        uv_timer_start(&soon->timer, on_timer, 0, 0);
    list_append(&soon->items, item);
}

void soon_remove(struct soon *soon, const void *item)
{
    size_t index = list_index(&soon->items, item);
    if (index != SIZE_MAX && index >= soon->handled_count)
        list_remove_at(&soon->items, index);
}
