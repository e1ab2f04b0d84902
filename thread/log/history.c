#include "log/history.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "log/keys.h"

struct history {
    struct shards *shards;
    char *thread_id;
    char *epoch;
    struct buffer lines;
    history_answered *answered;
    void *context;
};

static void finish(struct history *history, bool is_read)
{
    history->answered(history->context, is_read ? &history->lines : NULL);
    buffer_free(&history->lines);
    free(history->thread_id);
    free(history->epoch);
    free(history);
}

static void ask(struct history *history, struct redis_command *command, redis_answered *answered)
{
    if (!shards_send_bulk(history->shards, partition_of(history->thread_id), command, answered,
                          history))
        finish(history, false);
    redis_command_free(command);
}

static void on_epoch(void *context, const redisReply *reply)
{
    struct history *history = context;
    finish(history, reply && text_equal(reply->str, history->epoch));
}

static void on_records(void *context, const redisReply *reply)
{
    struct history *history = context;
    if (!reply || reply->type != REDIS_REPLY_ARRAY) {
        finish(history, false);
        return;
    }
    for (size_t index = 0; index < reply->elements; index++) {
        const redisReply *id = reply->element[index]->element[0];
        const redisReply *record = reply->element[index]->element[1]->element[1];
        buffer_append_string(&history->lines, "r ");
        buffer_append(&history->lines, id->str, id->len);
        buffer_append_byte(&history->lines, ' ');
        buffer_append(&history->lines, record->str, record->len);
        buffer_append_byte(&history->lines, '\n');
    }
    struct redis_command command = {0};
    redis_command_add(&command, "HGET");
    keys_add(&command, partition_of(history->thread_id), "meta", history->thread_id);
    redis_command_add(&command, "epoch");
    ask(history, &command, on_epoch);
}

void history_read(struct shards *shards, const char *thread_id, const char *epoch, int64_t count,
                  history_answered *answered, void *context)
{
    struct history *history = memory_allocate(sizeof *history);
    *history = (struct history){shards, memory_copy_string(thread_id), memory_copy_string(epoch),
                                .answered = answered, .context = context};
    struct redis_command command = {0};
    redis_command_add(&command, "XRANGE");
    keys_add(&command, partition_of(thread_id), "journal", thread_id);
    redis_command_add(&command, "-");
    redis_command_add_integer(&command, count);
    ask(history, &command, on_records);
}
