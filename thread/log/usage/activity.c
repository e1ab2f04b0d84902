#include "log/usage/activity.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/timer.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "log/keys.h"

static const char *const outcomes[] = {"completed", "incomplete", "cancelled", "failed"};

/* A delay counts at the first bound that it does not exceed, or else after the last. */
static const int64_t bounds_ms[] = {50,   100,  200,  300,  500,   750,   1000,  1500,
                                    2000, 3000, 5000, 7500, 10000, 15000, 30000, 60000};

enum {
    FLUSH_DELAY_MS = 2000,
    HOUR_MS = 3600 * 1000,
    HOURS_KEPT = 14 * 24,
    PARTITION = 0, /* a node writes too seldom to need them spread */
    COUNTER_COUNT = COUNT_OF(outcomes) + COUNT_OF(bounds_ms) + 1,
    FIELD_BYTES = 40,
};

struct activity {
    uv_timer_t timer; /* runs while there are counts */
    struct store *store;
    int64_t hour;                  /* of the first of them */
    int64_t counts[COUNTER_COUNT]; /* of the outcomes, and then of the delays */
    size_t unanswered_count;
};

struct activity_read {
    int64_t first_hour;
    activity_answered *answered;
    void *context;
};

static void name_field(char field[FIELD_BYTES], size_t counter)
{
    if (counter < COUNT_OF(outcomes))
        snprintf(field, FIELD_BYTES, "%s", outcomes[counter]);
    else if (counter == COUNTER_COUNT - 1)
        snprintf(field, FIELD_BYTES, "firstToken:longer");
    else
        snprintf(field, FIELD_BYTES, "firstToken:%" PRId64,
                 bounds_ms[counter - COUNT_OF(outcomes)]);
}

static void add_key(struct redis_command *command, const struct store *store, int64_t hour)
{
    char text[FIELD_BYTES];
    snprintf(text, sizeof text, "%" PRId64, hour);
    keys_add_index(command, store_address(store), PARTITION, "activity", text);
}

struct activity *activity_open(struct store *store)
{
    struct activity *activity = memory_allocate(sizeof *activity);
    activity->store = store;
    timer_open(&activity->timer, store_loop(store), activity);
    return activity;
}

void activity_close(struct activity *activity)
{
    timer_close(&activity->timer);
}

static bool has_counts(const struct activity *activity)
{
    return uv_is_active((const uv_handle_t *)&activity->timer);
}

static void on_added(void *context, const redisReply *reply)
{
    struct activity *activity = context;
    activity->unanswered_count--;
    if (reply && reply->type == REDIS_REPLY_ERROR)
        store_complain(activity->store, reply->str);
}

static bool send_counts(struct activity *activity)
{
    struct redis_command command = {0};
    scripts_add_call(&command, SCRIPT_ACTIVITY, true);
    redis_command_add_integer(&command, 1);
    add_key(&command, activity->store, activity->hour);
    redis_command_add_integer(&command, (int64_t)HOURS_KEPT * HOUR_MS);
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++) {
        if (!activity->counts[counter])
            continue;
        char field[FIELD_BYTES];
        name_field(field, counter);
        redis_command_add(&command, field);
        redis_command_add_integer(&command, activity->counts[counter]);
    }
    bool is_sent =
        shards_send(store_shards(activity->store), PARTITION, &command, on_added, activity);
    redis_command_free(&command);
    return is_sent;
}

bool activity_flush(struct activity *activity)
{
    if (has_counts(activity) && send_counts(activity)) {
        activity->unanswered_count++;
        memset(activity->counts, 0, sizeof activity->counts);
        uv_timer_stop(&activity->timer);
    }
    return activity->unanswered_count == 0;
}

static void on_timer(uv_timer_t *timer)
{
    activity_flush(timer->data);
}

static void count(struct activity *activity, size_t counter)
{
    activity->counts[counter]++;
    if (has_counts(activity))
        return;
    activity->hour = clock_wall_ms() / HOUR_MS;
    uv_timer_start(&activity->timer, on_timer, FLUSH_DELAY_MS, FLUSH_DELAY_MS);
}

void activity_count_turn(struct activity *activity, const char *outcome)
{
    for (size_t index = 0; index < COUNT_OF(outcomes); index++) {
        if (text_equal(outcome, outcomes[index]))
            count(activity, index);
    }
}

void activity_count_first_token(struct activity *activity, int64_t delay_ms)
{
    size_t index = 0;
    while (index < COUNT_OF(bounds_ms) && delay_ms > bounds_ms[index])
        index++;
    count(activity, COUNT_OF(outcomes) + index);
}

static cJSON *describe_hour(int64_t hour, const redisReply *values)
{
    cJSON *json = cJSON_CreateObject(), *turns = cJSON_CreateObject();
    cJSON *first_tokens = cJSON_CreateArray();
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++) {
        const char *text = values->element[counter]->str;
        int64_t sum = text ? strtoll(text, NULL, 10) : 0;
        if (counter < COUNT_OF(outcomes))
            json_set_integer(turns, outcomes[counter], sum);
        else
            json_append(first_tokens, cJSON_CreateNumber((double)sum));
    }
    char start[TIMESTAMP_BYTES];
    timestamp_format(start, hour * HOUR_MS);
    json_set_string(json, "start", start);
    json_set(json, "turns", turns);
    json_set(json, "firstTokens", first_tokens);
    return json;
}

static cJSON *describe(int64_t first_hour, const redisReply *reply)
{
    cJSON *report = cJSON_CreateObject();
    cJSON *bounds = cJSON_CreateArray(), *hours = cJSON_CreateArray();
    for (size_t index = 0; index < COUNT_OF(bounds_ms); index++)
        json_append(bounds, cJSON_CreateNumber((double)bounds_ms[index]));
    for (size_t index = 0; index < reply->elements; index++)
        json_append(hours, describe_hour(first_hour + (int64_t)index, reply->element[index]));
    json_set(report, "firstTokenBoundsMs", bounds);
    json_set(report, "hours", hours);
    return report;
}

static void on_read(void *context, const redisReply *reply)
{
    struct activity_read *read = context;
    bool is_read = reply && reply->type == REDIS_REPLY_ARRAY;
    if (read->answered)
        read->answered(read->context, is_read ? describe(read->first_hour, reply) : NULL);
    free(read);
}

struct activity_read *activity_read(struct store *store, int64_t hour_count,
                                    activity_answered *answered, void *context)
{
    hour_count = MIN(hour_count, HOURS_KEPT);
    struct activity_read *read = memory_allocate(sizeof *read);
    *read = (struct activity_read){clock_wall_ms() / HOUR_MS - hour_count + 1, answered, context};
    struct redis_command command = {0};
    redis_command_add(&command, "EVAL");
    redis_command_add(&command, "local hours = {} for index, key in ipairs(KEYS) do "
                                "hours[index] = redis.call('HMGET', key, unpack(ARGV)) end "
                                "return hours");
    redis_command_add_integer(&command, hour_count);
    for (int64_t index = 0; index < hour_count; index++)
        add_key(&command, store, read->first_hour + index);
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++) {
        char field[FIELD_BYTES];
        name_field(field, counter);
        redis_command_add(&command, field);
    }
    bool is_sent = shards_send(store_shards(store), PARTITION, &command, on_read, read);
    redis_command_free(&command);
    if (is_sent)
        return read;
    free(read);
    return NULL;
}

void activity_forget(struct activity_read *read)
{
    if (read)
        read->answered = NULL;
}
