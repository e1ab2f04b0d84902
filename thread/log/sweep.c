#include "log/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "log/keys.h"

enum {
    THREADS_PER_PARTITION_MAX = 16,
    IDLE_SEARCH_INTERVAL_MS = 300000,
};

/* Each is asked on its own, so that a server that hangs holds up no other. */
struct partition {
    struct sweep *sweep;
    bool asking;
    int64_t skip_count; /* so that threads that this node cannot take hide no others */

    bool searching; /* for idle threads */
    int64_t search_at_ms;
    char *search_cursor; /* the last member of the list that this search has seen, or NULL */
};

struct sweep {
    uv_timer_t timer;
    struct shards *shards;
    int64_t retention_ms;
    struct table ignored; /* int64_t deadlines, by thread id */
    sweep_found *found;
    void *context;
    unsigned round_count;
    int64_t skew_ms; /* Redis's clock less the steady one. A claim looks at the clock again */
    struct partition partitions[PARTITION_COUNT];
};

static void report(struct sweep *sweep, const char *thread_id, int64_t due_ms)
{
    int64_t *ignored_ms = table_get(&sweep->ignored, thread_id);
    if (ignored_ms && (*ignored_ms == due_ms || due_ms == SWEEP_NOT_DUE))
        return;
    if (ignored_ms)
        table_remove(&sweep->ignored, thread_id);
    free(ignored_ms);
    sweep->found(sweep->context, thread_id, due_ms);
}

static void on_threads(void *context, const redisReply *reply)
{
    struct partition *partition = context;
    partition->asking = false;
    bool is_full = reply && reply->elements / 2 == THREADS_PER_PARTITION_MAX;
    partition->skip_count = is_full ? partition->skip_count + THREADS_PER_PARTITION_MAX : 0;
    for (size_t index = 0; reply && index + 1 < reply->elements; index += 2)
        report(partition->sweep, reply->element[index]->str,
               strtoll(reply->element[index + 1]->str, NULL, 10));
}

/* A member of the list is `<updatedAt>_<epoch> <row>`. A thread that waits for an answer is kept.
 */
static void report_idle(struct sweep *sweep, const char *member)
{
    struct error error;
    const char *text = member + strcspn(member, " ");
    cJSON *row = json_parse_stored(text, strlen(text), &error);
    if (json_get_string(row, "id") && !json_get(row, "interrupts"))
        report(sweep, json_get_string(row, "id"), SWEEP_NOT_DUE);
    json_free(row);
}

static void on_idle_threads(void *context, const redisReply *reply)
{
    struct partition *partition = context;
    partition->searching = false;
    if (!reply || reply->type != REDIS_REPLY_ARRAY)
        return;
    for (size_t index = 0; index < reply->elements; index++)
        report_idle(partition->sweep, reply->element[index]->str);
    bool is_full = reply->elements == THREADS_PER_PARTITION_MAX;
    memory_replace_string(&partition->search_cursor,
                          is_full ? reply->element[reply->elements - 1]->str : NULL);
    if (!is_full)
        partition->search_at_ms = clock_steady_ms() + IDLE_SEARCH_INTERVAL_MS;
}

static void search_partition(struct sweep *sweep, unsigned number)
{
    struct partition *partition = &sweep->partitions[number];
    int64_t cutoff_ms = clock_wall_ms() - sweep->retention_ms;
    if (partition->searching || clock_steady_ms() < partition->search_at_ms || cutoff_ms < 0)
        return;
    char cutoff[TIMESTAMP_BYTES];
    timestamp_format(cutoff, cutoff_ms);
    char *start = memory_format("(%s", partition->search_cursor ? partition->search_cursor : "");
    char *end = memory_format("(%s", cutoff);
    struct redis_command command = {0};
    redis_command_add(&command, "ZRANGEBYLEX");
    keys_add(&command, number, "threads", NULL);
    redis_command_add(&command, start);
    redis_command_add(&command, end);
    redis_command_add(&command, "LIMIT");
    redis_command_add_integer(&command, 0);
    redis_command_add_integer(&command, THREADS_PER_PARTITION_MAX);
    partition->searching = shards_send(sweep->shards, number, &command, on_idle_threads, partition);
    redis_command_free(&command);
    free(start);
    free(end);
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
    redis_command_add(&command, "WITHSCORES");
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
    shards_send(sweep->shards, sweep->round_count++ % PARTITION_COUNT, &command, on_time, sweep);
    redis_command_free(&command);

    int64_t now_ms = clock_steady_ms() + sweep->skew_ms;
    for (unsigned number = 0; number < PARTITION_COUNT; number++) {
        ask_partition(sweep, number, now_ms);
        if (sweep->retention_ms)
            search_partition(sweep, number);
    }
}

struct sweep *sweep_start(uv_loop_t *loop, struct shards *shards, int64_t retention_ms,
                          sweep_found *found, void *context)
{
    struct sweep *sweep = memory_allocate(sizeof *sweep);
    *sweep = (struct sweep){
        .shards = shards, .retention_ms = retention_ms, .found = found, .context = context};
    sweep->skew_ms = clock_wall_ms() - clock_steady_ms();
    for (unsigned number = 0; number < PARTITION_COUNT; number++)
        sweep->partitions[number].sweep = sweep;
    timer_open(&sweep->timer, loop, sweep);
    uv_timer_start(&sweep->timer, on_timer, SWEEP_INTERVAL_MS, SWEEP_INTERVAL_MS);
    return sweep;
}

void sweep_ignore(struct sweep *sweep, const char *thread_id, int64_t due_ms)
{
    int64_t *ignored_ms = table_get(&sweep->ignored, thread_id);
    if (!ignored_ms)
        ignored_ms = memory_allocate(sizeof *ignored_ms);
    *ignored_ms = due_ms;
    table_put(&sweep->ignored, thread_id, ignored_ms);
}

void sweep_stop(struct sweep *sweep)
{
    table_free_all(&sweep->ignored, free);
    for (unsigned number = 0; number < PARTITION_COUNT; number++)
        free(sweep->partitions[number].search_cursor);
    timer_close(&sweep->timer);
}
