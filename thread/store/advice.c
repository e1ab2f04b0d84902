#include "store/advice.h"

#include <string.h>

#include "base/log.h"

static void on_info(void *context, const redisReply *reply)
{
    (void)context;
    if (!reply || reply->type != REDIS_REPLY_STRING)
        return;
    if (strstr(reply->str, "\naof_enabled:0"))
        log_warning("Redis has no append-only persistence, so its restart can lose threads and "
                    "approvals; set `appendonly yes`");
    if (strstr(reply->str, "\nmaxmemory_policy:") &&
        !strstr(reply->str, "\nmaxmemory_policy:noeviction"))
        log_warning("Redis may evict keys, which can lose threads and approvals; set "
                    "`maxmemory-policy noeviction`");
}

void advice_give(struct redis *redis)
{
    struct redis_command command = {0};
    redis_command_add(&command, "INFO");
    redis_send(redis, &command, on_info, NULL);
    redis_command_free(&command);
}
