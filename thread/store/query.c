#include "store/query.h"

#include <stdlib.h>

#include "base/memory.h"
#include "store/keys.h"

struct query {
    query_answered *answered;
    void *context;
};

static cJSON *read_count(const redisReply *reply)
{
    cJSON *result = cJSON_CreateObject();
    json_set_integer(result, "count", reply->element[0]->integer);
    json_set_integer(result, "remainingMs", reply->element[1]->integer);
    return result;
}

static void on_reply(void *context, const redisReply *reply)
{
    struct query *query = context;
    if (query->answered)
        query->answered(query->context,
                        reply && reply->type == REDIS_REPLY_ARRAY ? read_count(reply) : NULL);
    free(query);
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
    struct query *query = memory_allocate(sizeof *query);
    *query = (struct query){answered, context};
    bool sent = shards_send(shards, keys_partition(user), &command, on_reply, query);
    redis_command_free(&command);
    if (sent)
        return query;
    free(query);
    return NULL;
}

void query_forget(struct query *query)
{
    if (query)
        query->answered = NULL;
}
