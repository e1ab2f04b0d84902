/* Virtual time, and all that a process asks of its machine. This and machine.c stand in for libuv's
 * timers, threads and randomness, and for base/system/clock.h and base/system/log.h, so the product
 * runs on them unchanged. Time passes only between events. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <uv.h>

struct process {
    uv_loop_t loop; /* only its address matters */
    const char *name;
    int64_t skew_ms; /* of its wall clock */
    int64_t stalled_until_ms;
};

struct alarm;

/* Calls back once, in `process` and not while that is stalled. NULL is the world outside the nodes.
 * The alarm is gone when its callback starts. */
struct alarm *loop_after(struct process *process, int64_t delay_ms, void (*ring)(void *context),
                         void *context);
void loop_cancel(struct alarm *alarm); /* takes NULL */

/* Moves the clock to the next alarm and rings it. Returns false if there is none. */
bool loop_step(void);

/* The one whose callback is running, or NULL. */
struct process *loop_process(void);

struct process *loop_process_of(uv_loop_t *loop);
