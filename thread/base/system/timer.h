/* A libuv timer inside an allocated struct, which lives for as long as the timer does. */
#pragma once

#include <uv.h>

/* Sets `timer->data` to `owner`. */
void timer_open(uv_timer_t *timer, uv_loop_t *loop, void *owner);

/* Stops the timer, and frees its owner once the callbacks now running have returned. */
void timer_close(uv_timer_t *timer);
