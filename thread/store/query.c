#include "store/query.h"

#include <stdlib.h>

#include "base/memory.h"
#include "store/keys.h"

struct query {
    cJSON *(*read)(const redisReply *reply);
    query_answered *answered;
    void *context;
};

static void on_reply(void *context, const redisReply *reply)
{
    struct query *query = context;
    if (query->answered)
        query->answered(query->context,
                        reply && reply->type == REDIS_REPLY_ARRAY ? query->read(reply) : NULL);
    free(query);
}

static struct query *send_query(struct shards *shards, unsigned partition,
                                struct redis_command *command, struct query contents)
{
    struct query *query = memory_allocate(sizeof *query);
    *query = contents;
    bool sent = shards_send(shards, partition, command, on_reply, query);
    redis_command_free(command);
    if (sent)
        return query;
    free(query);
    return NULL;
}

static cJSON *read_count(const redisReply *reply)
{
    cJSON *result = cJSON_CreateObject();
    json_set_integer(result, "count", reply->element[0]->integer);
    json_set_integer(result, "remainingMs", reply->element[1]->integer);
    return result;
}

struct query *query_count_turn(struct shards *shards, const char *user, query_answered *answered,
                               void *context)
{
    struct redis_command command = {0};
    redis_command_add(&command, "EVAL");
    redis_command_add(&command,
                      "redis.call('SET', KEYS[1], 0, 'PX', 60000, 'NX') "
                      "return {redis.call('INCR', KEYS[1]), redis.call('PTTL', KEYS[1])}");
    redis_command_add_integer(&command, 1);
    keys_add(&command, keys_partition(user), "turns", user);
    return send_query(shards, keys_partition(user), &command,
                      (struct query){read_count, answered, context});
}

void query_forget(struct query *query)
{
    if (query)
        query->answered = NULL;
}
