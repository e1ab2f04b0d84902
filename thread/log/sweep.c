#include "log/sweep.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/json/json.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/timer.h"
#include "base/table.h"
#include "base/timestamp.h"
#include "core/stream/stream_path.h"
#include "log/keys.h"
#include "log/search/catalog.h"

enum {
    SWEEPS_PER_LEASE = 6,
    INTERVAL_MS_MAX = 500,        /* since retries and timeouts are found by it too */
    MEMBERS_PER_ROUND_MAX = 4096, /* of one index, over all its parts */
    CLOCK_INTERVAL_MS = 5000,
    SEARCH_INTERVAL_MS = 300000,
    STREAM_SEARCH_PAUSE_MS_MIN = 2000,
    STREAM_SEARCHES_PER_RETENTION = 10,
};

/* A walk through an index, over the members that are older than a retention. */
struct search {
    int64_t at_ms; /* when it goes on */
    char *cursor;  /* the last that it has seen, or NULL */
};

/* Each part of the indexes is asked on its own, so that a server that hangs holds up no other. */
struct part {
    struct sweep *sweep;
    unsigned partition;
    bool asking;
    size_t skip_count; /* so that threads that this node cannot take hide no others */
    bool is_searching;
    struct search streams;
    int64_t streams_restart_ms; /* when those that were kept are looked at again */
};

struct sweep {
    uv_timer_t timer;
    struct store *store;
    struct sweep_retention retention;
    struct search threads;
    struct catalog_request *catalog;
    struct table ignored; /* int64_t deadlines, by thread id */
    sweep_found *found;
    void *context;
    unsigned round_count;
    int64_t skew_ms;     /* Redis's clock less the steady one. A claim looks at the clock again */
    int64_t clock_at_ms; /* when it is next read; 0 until it has been */
    size_t page_length;
    unsigned part_count;
    struct part parts[PARTITION_COUNT];
};

/* Asks for a page of the index `kind`, by scores. `from` and `to` are freed. */
static bool ask(struct part *part, const char *kind, char *from, char *to, size_t skip_count,
                redis_answered *answered)
{
    const struct sweep *sweep = part->sweep;
    struct redis_command command = {0};
    redis_command_add(&command, "ZRANGEBYSCORE");
    keys_add_index(&command, store_address(sweep->store), part->partition, kind, NULL);
    redis_command_add(&command, from);
    redis_command_add(&command, to);
    redis_command_add(&command, "WITHSCORES");
    redis_command_add(&command, "LIMIT");
    redis_command_add_integer(&command, (int64_t)skip_count);
    redis_command_add_integer(&command, (int64_t)sweep->page_length);
    bool sent = shards_send(store_shards(sweep->store), part->partition, &command, answered, part);
    redis_command_free(&command);
    free(from);
    free(to);
    return sent;
}

int64_t sweep_now_ms(const struct sweep *sweep)
{
    return clock_steady_ms() + sweep->skew_ms;
}

static void report(struct sweep *sweep, const char *log_id, int64_t due_ms)
{
    int64_t *ignored_ms = table_get(&sweep->ignored, log_id);
    if (ignored_ms && (*ignored_ms == due_ms || due_ms == SWEEP_NOT_DUE))
        return;
    if (ignored_ms)
        table_remove(&sweep->ignored, log_id);
    free(ignored_ms);
    sweep->found(sweep->context, log_id, due_ms);
}

static void on_due(void *context, const redisReply *reply)
{
    struct part *part = context;
    size_t page_length = part->sweep->page_length;
    part->asking = false;
    bool is_full = reply && reply->elements / 2 == page_length;
    part->skip_count = is_full ? part->skip_count + page_length : 0;
    for (size_t index = 0; reply && index + 1 < reply->elements; index += 2)
        report(part->sweep, reply->element[index]->str,
               strtoll(reply->element[index + 1]->str, NULL, 10));
}

static void find_due(struct part *part)
{
    if (!part->asking)
        part->asking =
            ask(part, "due", memory_copy_string("-inf"),
                memory_format("%" PRId64, sweep_now_ms(part->sweep)), part->skip_count, on_due);
}

/* A thread that waits for an answer is kept. */
static void on_idle_threads(void *context, cJSON *page)
{
    struct sweep *sweep = context;
    sweep->catalog = NULL;
    if (!page)
        return;
    JSON_EACH (row, json_get(page, "threads")) {
        if (json_get_string(row, "id") && !json_get(row, "interrupts"))
            report(sweep, json_get_string(row, "id"), SWEEP_NOT_DUE);
    }
    memory_replace_string(&sweep->threads.cursor, json_get_string(page, "nextCursor"));
    if (!sweep->threads.cursor)
        sweep->threads.at_ms = clock_steady_ms() + SEARCH_INTERVAL_MS;
    json_free(page);
}

static void find_idle_threads(struct sweep *sweep)
{
    const struct search *search = &sweep->threads;
    int64_t cutoff_ms = clock_wall_ms() - sweep->retention.threads_ms;
    if (sweep->catalog || clock_steady_ms() < search->at_ms || cutoff_ms < 0)
        return;
    char cutoff[TIMESTAMP_BYTES];
    timestamp_format(cutoff, cutoff_ms);
    struct catalog_query query = {.cursor = search->cursor ? search->cursor : cutoff,
                                  .filter.includes_archived = true,
                                  .filter.includes_sidebars = true,
                                  .limit = MEMBERS_PER_ROUND_MAX};
    sweep->catalog = catalog_read(sweep->store, &query, on_idle_threads, sweep);
}

/* A journal goes with its thread. */
static void report_idle_stream(struct sweep *sweep, const char *path)
{
    if (stream_path_is_below(path, "/threads"))
        return;
    char *member = keys_stream_id(path);
    report(sweep, member, SWEEP_NOT_DUE);
    free(member);
}

static void on_idle_streams(void *context, const redisReply *reply)
{
    struct part *part = context;
    struct search *search = &part->streams;
    part->is_searching = false;
    if (!reply || reply->type != REDIS_REPLY_ARRAY)
        return;
    for (size_t index = 0; index < reply->elements; index += 2)
        report_idle_stream(part->sweep, reply->element[index]->str);
    if (reply->elements)
        memory_replace_string(&search->cursor, reply->element[reply->elements - 1]->str);
    if (reply->elements / 2 == part->sweep->page_length)
        return;

    int64_t now_ms = clock_steady_ms();
    int64_t pause_ms = part->sweep->retention.streams_ms / STREAM_SEARCHES_PER_RETENTION;
    search->at_ms = now_ms + MIN(MAX(pause_ms, STREAM_SEARCH_PAUSE_MS_MIN), SEARCH_INTERVAL_MS);
    if (!part->streams_restart_ms)
        part->streams_restart_ms = now_ms + SEARCH_INTERVAL_MS;
}

/* Scores are in microseconds of Redis's clock. */
static void find_idle_streams(struct part *part)
{
    struct search *search = &part->streams;
    int64_t now_ms = clock_steady_ms();
    int64_t cutoff_ms = sweep_now_ms(part->sweep) - part->sweep->retention.streams_ms;
    if (part->is_searching || now_ms < search->at_ms || !part->sweep->clock_at_ms || cutoff_ms < 0)
        return;
    if (part->streams_restart_ms && now_ms >= part->streams_restart_ms) {
        part->streams_restart_ms = 0;
        memory_replace_string(&search->cursor, NULL);
    }
    part->is_searching =
        ask(part, "changes", memory_format("(%s", search->cursor ? search->cursor : "0"),
            memory_format("(%" PRId64, (cutoff_ms - 1) * 1000), 0, on_idle_streams);
}

static void on_time(void *context, const redisReply *reply)
{
    struct sweep *sweep = context;
    if (!reply || reply->elements != 2)
        return;
    sweep->skew_ms = strtoll(reply->element[0]->str, NULL, 10) * 1000 +
                     strtoll(reply->element[1]->str, NULL, 10) / 1000 - clock_steady_ms();
    sweep->clock_at_ms = clock_steady_ms() + CLOCK_INTERVAL_MS;
}

static void on_timer(uv_timer_t *timer)
{
    struct sweep *sweep = timer->data;
    if (clock_steady_ms() >= sweep->clock_at_ms) {
        struct redis_command command = {0};
        redis_command_add(&command, "TIME");
        shards_send(store_shards(sweep->store), sweep->round_count++ % sweep->part_count, &command,
                    on_time, sweep);
        redis_command_free(&command);
    }
    if (sweep->retention.threads_ms)
        find_idle_threads(sweep);
    for (struct part *part = sweep->parts; part < sweep->parts + sweep->part_count; part++) {
        find_due(part);
        if (sweep->retention.streams_ms)
            find_idle_streams(part);
    }
}

struct sweep *sweep_start(uv_loop_t *loop, struct store *store, struct sweep_retention retention,
                          sweep_found *found, void *context)
{
    struct sweep *sweep = memory_allocate(sizeof *sweep);
    *sweep =
        (struct sweep){.store = store, .retention = retention, .found = found, .context = context};
    sweep->skew_ms = clock_wall_ms() - clock_steady_ms();
    sweep->part_count = keys_index_part_count(store_address(store));
    sweep->page_length = MEMBERS_PER_ROUND_MAX / sweep->part_count;
    for (unsigned partition = 0; partition < sweep->part_count; partition++)
        sweep->parts[partition] = (struct part){sweep, .partition = partition};
    timer_open(&sweep->timer, loop, sweep);
    uint64_t interval_ms = (uint64_t)MIN(limits.lease_ms / SWEEPS_PER_LEASE, INTERVAL_MS_MAX);
    uv_timer_start(&sweep->timer, on_timer, interval_ms, interval_ms);
    return sweep;
}

void sweep_set_retention(struct sweep *sweep, struct sweep_retention retention)
{
    if (retention.threads_ms != sweep->retention.threads_ms) {
        catalog_forget(sweep->catalog);
        sweep->catalog = NULL;
        free(sweep->threads.cursor);
        sweep->threads = (struct search){0};
    }
    for (struct part *part = sweep->parts; part < sweep->parts + sweep->part_count; part++) {
        if (retention.streams_ms != sweep->retention.streams_ms)
            part->streams.at_ms = part->streams_restart_ms = clock_steady_ms();
    }
    sweep->retention = retention;
}

void sweep_ignore(struct sweep *sweep, const char *log_id, int64_t due_ms)
{
    int64_t *ignored_ms = table_get(&sweep->ignored, log_id);
    if (!ignored_ms)
        ignored_ms = memory_allocate(sizeof *ignored_ms);
    *ignored_ms = due_ms;
    table_put(&sweep->ignored, log_id, ignored_ms);
}

void sweep_stop(struct sweep *sweep)
{
    table_free_all(&sweep->ignored, free);
    catalog_forget(sweep->catalog);
    free(sweep->threads.cursor);
    for (unsigned partition = 0; partition < sweep->part_count; partition++)
        free(sweep->parts[partition].streams.cursor);
    timer_close(&sweep->timer);
}
