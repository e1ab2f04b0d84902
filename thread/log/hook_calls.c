#include "log/hook_calls.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"

/* In the order of deletion.lua. */
enum field {
    FIELD_FAILURE_COUNT,
    FIELD_DELETED_MS,
    FIELD_EPOCH,
    FIELD_AGENT,
    FIELD_THREAD_ID,
    FIELD_UPSTREAM_THREAD_ID,
    FIELD_ROOT_ID,
    FIELD_OWNER,
    FIELD_TENANT,
    FIELD_COUNT,
};

struct hook_call *hook_call_parse(const char *member)
{
    size_t size = strlen(member) + 1, count = 0;
    struct hook_call *call = memory_allocate(sizeof *call + 2 * size);
    char *whole = memcpy(call + 1, member, size), *mark = memcpy(whole + size, member, size);
    const char *fields[FIELD_COUNT];
    while (count < FIELD_COUNT && (mark = strchr(mark, HOOK_CALL_DUE_MARK))) {
        *mark++ = '\0';
        fields[count++] = mark;
    }
    if (count < FIELD_COUNT) {
        free(call);
        return NULL;
    }
    *call = (struct hook_call){whole,
                               (int)strtol(fields[FIELD_FAILURE_COUNT], NULL, 10),
                               strtoll(fields[FIELD_DELETED_MS], NULL, 10),
                               fields[FIELD_EPOCH],
                               fields[FIELD_AGENT],
                               fields[FIELD_THREAD_ID],
                               fields[FIELD_UPSTREAM_THREAD_ID],
                               fields[FIELD_ROOT_ID],
                               *fields[FIELD_OWNER] ? fields[FIELD_OWNER] : NULL,
                               *fields[FIELD_TENANT] ? fields[FIELD_TENANT] : NULL};
    return call;
}

static struct store_request *begin(struct store *store, const struct hook_call *call,
                                   const char *successor, int64_t delay_ms)
{
    struct store_request *request =
        store_begin(store, SCRIPT_DELETE_HOOK, call->thread_id, call->member);
    redis_command_add(store_arguments(request), successor);
    redis_command_add_integer(store_arguments(request), delay_ms);
    return request;
}

struct store_request *hook_call_take(struct store *store, const struct hook_call *call,
                                     store_answered *answered, void *context)
{
    struct store_request *request = begin(store, call, call->member, limits.lease_ms);
    redis_command_add(store_arguments(request), call->agent);
    redis_command_add(store_arguments(request), call->upstream_thread_id);
    /* A failover must not bring back a thread that its agent has forgotten. */
    store_require_replicas(request);
    return store_send(request, answered, context);
}

void hook_call_postpone(struct store *store, const struct hook_call *call, int64_t delay_ms)
{
    store_send(begin(store, call, call->member, delay_ms), NULL, NULL);
}

void hook_call_fail(struct store *store, const struct hook_call *call, int64_t delay_ms)
{
    char *successor = memory_format("%c%d%s", HOOK_CALL_DUE_MARK, call->failure_count + 1,
                                    strchr(call->member + 1, HOOK_CALL_DUE_MARK));
    store_send(begin(store, call, successor, delay_ms), NULL, NULL);
    free(successor);
}

void hook_call_end(struct store *store, const struct hook_call *call)
{
    store_send(begin(store, call, "", 0), NULL, NULL);
}
