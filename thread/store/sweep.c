#include "store/sweep.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/timer.h"
#include "store/keys.h"

enum {
    THREADS_PER_PARTITION_MAX = 16
};

/* Each is asked on its own, so that a server that hangs holds up no other. */
struct partition {
    struct sweep *sweep;
    bool asking;
    int64_t skip_count; /* so that threads that this node cannot take hide no others */
};

struct sweep {
    uv_timer_t timer;
    struct shards *shards;
    sweep_found *found;
    void *context;
    unsigned round_count;
    int64_t skew_ms; /* Redis's clock less the steady one. A claim looks at the clock again */
    struct partition partitions[KEYS_PARTITION_COUNT];
};

static void on_threads(void *context, const redisReply *reply)
{
    struct partition *partition = context;
    partition->asking = false;
    bool is_full = reply && reply->elements == THREADS_PER_PARTITION_MAX;
    partition->skip_count = is_full ? partition->skip_count + THREADS_PER_PARTITION_MAX : 0;
    for (size_t index = 0; reply && index < reply->elements; index++)
        partition->sweep->found(partition->sweep->context, reply->element[index]->str);
}

static void on_time(void *context, const redisReply *reply)
{
    struct sweep *sweep = context;
    if (reply && reply->elements == 2)
        sweep->skew_ms = strtoll(reply->element[0]->str, NULL, 10) * 1000 +
                         strtoll(reply->element[1]->str, NULL, 10) / 1000 - clock_steady_ms();
}

static void ask_partition(struct sweep *sweep, unsigned number, int64_t now_ms)
{
    struct partition *partition = &sweep->partitions[number];
    if (partition->asking)
        return;
    struct redis_command command = {0};
    redis_command_add(&command, "ZRANGEBYSCORE");
    keys_add(&command, number, "due", NULL);
    redis_command_add(&command, "-inf");
    redis_command_add_integer(&command, now_ms);
    redis_command_add(&command, "LIMIT");
    redis_command_add_integer(&command, partition->skip_count);
    redis_command_add_integer(&command, THREADS_PER_PARTITION_MAX);
    partition->asking = shards_send(sweep->shards, number, &command, on_threads, partition);
    redis_command_free(&command);
}

static void on_timer(uv_timer_t *timer)
{
    struct sweep *sweep = timer->data;
    struct redis_command command = {0};
    redis_command_add(&command, "TIME");
    shards_send(sweep->shards, sweep->round_count++ % KEYS_PARTITION_COUNT, &command, on_time,
                sweep);
    redis_command_free(&command);

    int64_t now_ms = clock_steady_ms() + sweep->skew_ms;
    for (unsigned number = 0; number < KEYS_PARTITION_COUNT; number++)
        ask_partition(sweep, number, now_ms);
}

struct sweep *sweep_start(uv_loop_t *loop, struct shards *shards, sweep_found *found, void *context)
{
    struct sweep *sweep = memory_allocate(sizeof *sweep);
    *sweep = (struct sweep){.shards = shards, .found = found, .context = context};
    sweep->skew_ms = clock_wall_ms() - clock_steady_ms();
    for (unsigned number = 0; number < KEYS_PARTITION_COUNT; number++)
        sweep->partitions[number].sweep = sweep;
    timer_open(&sweep->timer, loop, sweep);
    uv_timer_start(&sweep->timer, on_timer, SWEEP_INTERVAL_MS, SWEEP_INTERVAL_MS);
    return sweep;
}

void sweep_stop(struct sweep *sweep)
{
    timer_close(&sweep->timer);
}
