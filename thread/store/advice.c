#include "store/advice.h"

#include <string.h>

#include "base/log.h"

static void on_info(void *context, const redisReply *reply)
{
    const struct redis_address *address = context;
    if (!reply || reply->type != REDIS_REPLY_STRING)
        return;
    if (strstr(reply->str, "\ncluster_enabled:1") && address->topology != REDIS_CLUSTER)
        log_warning("Redis is part of a cluster, so its URL must start with redis+cluster://");
    if (strstr(reply->str, "_mode:sentinel"))
        log_warning("Redis is a sentinel, so its URL must start with redis+sentinel://");
    if (strstr(reply->str, "\naof_enabled:0"))
        log_warning("Redis has no append-only persistence, so its restart can lose threads and "
                    "approvals; set `appendonly yes`");
    if (strstr(reply->str, "\nmaxmemory_policy:") &&
        !strstr(reply->str, "\nmaxmemory_policy:noeviction"))
        log_warning("Redis may evict keys, which can lose threads and approvals; set "
                    "`maxmemory-policy noeviction`");
}

void advice_give(struct redis *redis, struct redis_address *address)
{
    struct redis_command command = {0};
    redis_command_add(&command, "INFO");
    redis_send(redis, &command, on_info, address);
    redis_command_free(&command);
}
