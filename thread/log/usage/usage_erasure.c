#include "log/usage/usage_erasure.h"

#include <stdlib.h>

#include "base/memory.h"
#include "log/usage/usage_scan.h"

struct usage_erasure {
    struct store *store;
    struct scope scope;
    void (*ended)(void *context, bool is_complete);
    void *context;
    size_t wait_count; /* the scan, and the scripts that are on their way */
    bool has_failed;
};

static void end_wait(void *context, bool has_succeeded)
{
    struct usage_erasure *erasure = context;
    erasure->has_failed |= !has_succeeded;
    if (--erasure->wait_count)
        return;
    if (erasure->ended)
        erasure->ended(erasure->context, !erasure->has_failed);
    scope_free(&erasure->scope);
    free(erasure);
}

/* A row that has gone may have been moved by a user's erasure, to one that still names the tenant.
 */
static void on_moved(void *context, const redisReply *reply)
{
    end_wait(context, reply && reply->type == REDIS_REPLY_INTEGER && reply->integer == 1);
}

static bool on_row(void *context, const struct usage_row *row)
{
    struct usage_erasure *erasure = context;
    if (!scope_has(&erasure->scope, row->account.user, row->account.tenant))
        return true;
    unsigned partition = usage_ledger_partition(row->account);
    struct account rest = {.tenant = erasure->scope.owner ? row->account.tenant : NULL};
    struct redis_command command = {0};
    scripts_add_call(&command, SCRIPT_USAGE_ERASE, true);
    redis_command_add_integer(&command, 1);
    usage_ledger_add_day_key(&command, erasure->store, partition, row->day);
    usage_ledger_add_row(&command, row->account, row->agent, row->model);
    usage_ledger_add_row(&command, rest, row->agent, row->model);
    bool is_sent =
        shards_send(store_shards(erasure->store), partition, &command, on_moved, erasure);
    redis_command_free(&command);
    erasure->wait_count += is_sent;
    return is_sent && erasure->ended;
}

struct usage_erasure *usage_erasure_start(struct store *store, const struct scope *scope,
                                          void (*ended)(void *context, bool is_complete),
                                          void *context)
{
    struct usage_erasure *erasure = memory_allocate(sizeof *erasure);
    *erasure = (struct usage_erasure){store, scope_copy(scope), ended, context, .wait_count = 1};
    struct usage_range range = {0, INT32_MAX, {scope->owner, scope->is_own ? NULL : scope->tenant}};
    if (usage_scan_start(store, &range, (struct usage_listener){on_row, end_wait, erasure}))
        return erasure;
    erasure->ended = NULL;
    end_wait(erasure, false);
    return NULL;
}

void usage_erasure_forget(struct usage_erasure *erasure)
{
    if (erasure)
        erasure->ended = NULL;
}
