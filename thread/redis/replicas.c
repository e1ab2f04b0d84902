#include "redis/replicas.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"

enum {
    WAIT_MS = 250, /* far below a lease, whose renewals queue behind it */

    /* While replicas are missing, so that the threads that need none are not held up. One wait in
     * several is long, for a replica that is merely far away. */
    SHORT_WAIT_MS = 20,
    SHORT_WAITS_IN_A_ROW = 15,
};

struct waiter {
    void (*confirmed)(void *context, bool is_replicated);
    void *context;
};

static void tell(struct list waiters, bool is_replicated)
{
    LIST_EACH (struct waiter, waiter, &waiters) {
        waiter->confirmed(waiter->context, is_replicated);
        free(waiter);
    }
    list_free(&waiters);
}

static void on_answer(void *context, const redisReply *reply);

static void ask_for_next(struct replicas *replicas)
{
    replicas->asking = replicas->next;
    replicas->next = (struct list){0};
    if (replicas->asking.count == 0)
        return;
    struct redis_command command = {0};
    redis_command_add(&command, "WAIT");
    redis_command_add_integer(&command, replicas->count);
    redis_command_add_integer(
        &command, replicas->miss_count % (SHORT_WAITS_IN_A_ROW + 1) ? SHORT_WAIT_MS : WAIT_MS);
    bool sent = redis_send(replicas->redis, &command, on_answer, replicas);
    assert(sent);
    (void)sent;
    redis_command_free(&command);
}

static void on_answer(void *context, const redisReply *reply)
{
    struct replicas *replicas = context;
    struct list answered = replicas->asking;
    if (!reply) {
        struct list unasked = replicas->next;
        replicas->asking = replicas->next = (struct list){0};
        tell(answered, false);
        tell(unasked, false);
        return;
    }

    bool is_short = reply->type != REDIS_REPLY_INTEGER || reply->integer < replicas->count;
    if (is_short && replicas->miss_count == 0)
        log_warning("signals and tools wait for %" PRId64 " replicas of Redis (waitReplicas): %s",
                    replicas->count, reply->str ? reply->str : "too few have answered");
    replicas->miss_count = is_short ? replicas->miss_count + 1 : 0;
    ask_for_next(replicas);
    tell(answered, !is_short);
}

void replicas_follow(struct replicas *replicas, int64_t present_count, bool may_be_cut_off,
                     int64_t now_ms)
{
    if (present_count < replicas->count) {
        if (!replicas->missing_since_ms)
            replicas->missing_since_ms = now_ms;
        replicas->is_in_doubt |= may_be_cut_off || present_count == 0;
        int patience_ms = replicas->is_in_doubt ? REPLICAS_PATIENCE_MS : REPLICAS_SHORT_PATIENCE_MS;
        if (now_ms - replicas->missing_since_ms < patience_ms)
            return;
        log_warning("a replica of Redis has been away for %d s; signals and tools now wait for "
                    "%" PRId64 " replicas, until it is back",
                    patience_ms / 1000, present_count);
    }
    replicas->count = present_count;
    replicas->missing_since_ms = 0;
    replicas->is_in_doubt = false;
}

void replicas_await(struct replicas *replicas, void (*confirmed)(void *context, bool is_replicated),
                    void *context)
{
    struct waiter *waiter = memory_allocate(sizeof *waiter);
    *waiter = (struct waiter){confirmed, context};
    list_append(&replicas->next, waiter);
    if (replicas->asking.count == 0)
        ask_for_next(replicas);
}
