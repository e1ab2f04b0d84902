#include "base/system/timer.h"

#include <stdlib.h>

void timer_open(uv_timer_t *timer, uv_loop_t *loop, void *owner)
{
    uv_timer_init(loop, timer);
    timer->data = owner;
}

static void free_owner(uv_handle_t *handle)
{
    free(handle->data);
}

void timer_close(uv_timer_t *timer)
{
    uv_close((uv_handle_t *)timer, free_owner);
}
