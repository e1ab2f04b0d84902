#include "world/loop.h"

#include <stdlib.h>

#include "sim.h"

struct alarm {
    struct process *process;
    int64_t due_ms;
    void (*ring)(void *context);
    void *context;
};

static struct list alarms; /* the next is the last */
static struct process *running;

static void enqueue(struct alarm *alarm)
{
    size_t index = alarms.count;
    while (index > 0 && ((struct alarm *)alarms.items[index - 1])->due_ms <= alarm->due_ms)
        index--;
    list_insert(&alarms, index, alarm);
}

struct alarm *loop_after(struct process *process, int64_t delay_ms, void (*ring)(void *context),
                         void *context)
{
    struct alarm *alarm = memory_allocate(sizeof *alarm);
    *alarm = (struct alarm){process, sim.now_ms + delay_ms, ring, context};
    enqueue(alarm);
    return alarm;
}

void loop_cancel(struct alarm *alarm)
{
    list_remove(&alarms, alarm);
    free(alarm);
}

bool loop_step(void)
{
    struct alarm *next;
    while ((next = list_last(&alarms)) && next->process &&
           next->process->stalled_until_ms > next->due_ms) {
        alarms.count--;
        /* What has piled up is found in any order. */
        next->due_ms = next->process->stalled_until_ms + (int64_t)sim_below(2);
        enqueue(next);
    }
    if (!next)
        return false;
    struct alarm alarm = *next;
    loop_cancel(next);
    sim.now_ms = alarm.due_ms;
    running = alarm.process;
    alarm.ring(alarm.context);
    running = NULL;
    return true;
}

struct process *loop_process(void)
{
    return running;
}

struct process *loop_process_of(uv_loop_t *loop)
{
    return (struct process *)loop;
}
