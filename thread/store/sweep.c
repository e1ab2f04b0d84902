#include "store/sweep.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/timer.h"
#include "store/keys.h"

enum {
    THREADS_PER_PARTITION_MAX = 16
};

struct sweep {
    uv_timer_t timer;
    struct redis *redis;
    sweep_found *found;
    void *context;
    size_t unanswered_count;
};

static void ask(struct sweep *sweep, struct redis_command *command, redis_answered *answered)
{
    sweep->unanswered_count += redis_send(sweep->redis, command, answered, sweep);
    redis_command_free(command);
}

static void on_threads(void *context, const redisReply *reply)
{
    struct sweep *sweep = context;
    sweep->unanswered_count--;
    for (size_t index = 0; reply && index < reply->elements; index++)
        sweep->found(sweep->context, reply->element[index]->str);
}

static void on_time(void *context, const redisReply *reply)
{
    struct sweep *sweep = context;
    sweep->unanswered_count--;
    if (!reply || reply->elements != 2)
        return;
    int64_t now_ms = strtoll(reply->element[0]->str, NULL, 10) * 1000 +
                     strtoll(reply->element[1]->str, NULL, 10) / 1000;
    for (unsigned partition = 0; partition < KEYS_PARTITION_COUNT; partition++) {
        struct redis_command command = {0};
        redis_command_add(&command, "ZRANGEBYSCORE");
        keys_add(&command, partition, "due", NULL);
        redis_command_add(&command, "-inf");
        redis_command_add_integer(&command, now_ms);
        redis_command_add(&command, "LIMIT");
        redis_command_add_integer(&command, 0);
        redis_command_add_integer(&command, THREADS_PER_PARTITION_MAX);
        ask(sweep, &command, on_threads);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct sweep *sweep = timer->data;
    if (sweep->unanswered_count)
        return;
    struct redis_command command = {0};
    redis_command_add(&command, "TIME");
    ask(sweep, &command, on_time);
}

struct sweep *sweep_start(uv_loop_t *loop, struct redis *redis, sweep_found *found, void *context)
{
    struct sweep *sweep = memory_allocate(sizeof *sweep);
    *sweep = (struct sweep){.redis = redis, .found = found, .context = context};
    timer_open(&sweep->timer, loop, sweep);
    uv_timer_start(&sweep->timer, on_timer, SWEEP_INTERVAL_MS, SWEEP_INTERVAL_MS);
    return sweep;
}

void sweep_stop(struct sweep *sweep)
{
    timer_close(&sweep->timer);
}
