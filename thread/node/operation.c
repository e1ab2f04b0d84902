#include "node/operation.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/stream/stream_path.h"
#include "log/journal.h"
#include "log/probe.h"
#include "log/search/paths.h"
#include "log/upgrade.h"
#include "log/usage/activity.h"
#include "node/copy/load.h"
#include "node/internal.h"

enum {
    JOURNAL_PAGE_LENGTH = 1000
};

struct operation {
    struct node *node;
    struct operation_listener listener;
    char *path; /* or a thread's id */
    const struct sender *sender;

    /* It waits for one of these at a time. */
    struct probe_request *probe;
    struct catalog_request *catalog;
    struct journal_read *journal;
    struct paths_query *paths;
    struct activity_read *activity;
    struct load *load;
    struct store_request *script;
};

static struct operation *create(struct node *node, const char *path,
                                struct operation_listener listener)
{
    struct operation *operation = memory_allocate(sizeof *operation);
    *operation = (struct operation){node, listener, .path = memory_copy_string(path)};
    return operation;
}

static void discard(struct operation *operation)
{
    free(operation->path);
    free(operation);
}

static struct operation *keep_if(bool is_sent, struct operation *operation)
{
    if (is_sent)
        return operation;
    discard(operation);
    return NULL;
}

void operation_forget(struct operation *operation)
{
    if (operation->probe)
        probe_forget(operation->probe);
    catalog_forget(operation->catalog);
    journal_forget(operation->journal);
    paths_forget(operation->paths);
    activity_forget(operation->activity);
    load_forget(operation->load);
    store_forget(operation->script);
    discard(operation);
}

static void finish(struct operation *operation, cJSON *result, const struct error *error)
{
    operation->listener.answered(operation->listener.context, result, error);
    discard(operation);
}

/* No result means that Redis was lost. */
static void answer(void *operation, cJSON *result)
{
    struct error error;
    store_unavailable(&error);
    finish(operation, result, result ? NULL : &error);
}

static bool is_upgraded(const struct node *node)
{
    for (unsigned partition = 0; partition < PARTITION_COUNT; partition++) {
        if (!upgrade_is_done(node->upgrade, partition))
            return false;
    }
    return true;
}

static void on_probed(void *context, const char *problem)
{
    struct operation *operation = context;
    struct error error;
    if (!problem && !is_upgraded(operation->node))
        problem = "what an earlier release stored is being converted";
    if (problem) {
        error_set(&error, "store_unavailable", "%s", problem);
        finish(operation, NULL, &error);
        return;
    }
    cJSON *result = node_is_ready(operation->node, NULL) ? cJSON_CreateObject() : NULL;
    if (result)
        json_set_string(result, "status", "ok");
    answer(operation, result);
}

struct operation *operation_check_readiness(struct node *node, struct operation_listener listener)
{
    struct operation *operation = create(node, NULL, listener);
    operation->probe = probe_ask(node->probe, on_probed, operation);
    return operation;
}

struct operation *operation_list_threads(struct node *node, const struct catalog_query *query,
                                         struct operation_listener listener)
{
    struct operation *operation = create(node, NULL, listener);
    operation->catalog = catalog_read(node->store, query, answer, operation);
    return keep_if(operation->catalog, operation);
}

static cJSON *make_status(const struct state *state, const char *thread_id)
{
    cJSON *status = cJSON_CreateObject();
    json_set_string(status, "threadId", thread_id);
    json_set_string(status, "status", state_status(state));
    json_set(status, "lastTurn", outcome_to_json(state->turn.outcome));
    if (state->offset)
        json_set_string(status, "upstreamThreadId", state_upstream_thread_id(state, thread_id));
    json_set_copy(status, "metadata", state->listing.metadata);
    json_set(status, "interrupts", state_interrupts(state));
    json_set(status, "pendingToolCallIds", state_pending_call_ids(state));
    cJSON *queued = cJSON_AddArrayToObject(status, "queued");
    struct list messages = {0};
    state_list_queued(state, &messages);
    LIST_EACH (const struct message, message, &messages)
        json_append(queued, message_to_json(message, MESSAGE_SHOWN));
    list_free(&messages);
    json_set(status, "usage", state->usage ? json_copy(state->usage) : cJSON_CreateArray());
    return status;
}

static bool read_head(struct operation *operation);

static void on_loaded(void *context, struct thread_copy *copy, struct list *checkpoints,
                      const struct error *cause)
{
    (void)checkpoints;
    struct operation *operation = context;
    uv_loop_t *loop = operation->node->loop;
    struct error error;
    operation->load = NULL;
    if (copy && state_check_access(&copy->state, operation->sender, &error))
        answer(operation, make_status(&copy->state, operation->path));
    else if (copy || !text_equal(cause->code, SOURCE_CHANGED))
        finish(operation, NULL, copy ? &error : cause);
    else if (!read_head(operation))
        answer(operation, NULL);
    copy_free(loop, copy);
}

static void on_head(void *context, const struct store_reply *reply)
{
    struct operation *operation = context;
    struct error error;
    operation->script = NULL;
    if (!store_check(reply, &error) ||
        !log_head_check_access(&reply->head, operation->sender, &error)) {
        finish(operation, NULL, &error);
        return;
    }
    struct source source = {operation->node->store, operation->path, reply->head};
    struct load_order order = load_order_latest(&reply->head);
    order.events_after = order.through.position;
    order.omits_shared_state = true;
    struct thread_copy *copy = load_at_once(&source, &order);
    if (copy)
        on_loaded(operation, copy, NULL, NULL);
    else if (!(operation->load = load_start(&source, order, on_loaded, operation)))
        answer(operation, NULL);
}

static bool read_head(struct operation *operation)
{
    operation->script = store_read(operation->node->store, operation->path, on_head, operation);
    return operation->script != NULL;
}

struct operation *operation_read_status(struct node *node, const char *thread_id,
                                        const struct sender *sender,
                                        struct operation_listener listener)
{
    struct operation *operation = create(node, thread_id, listener);
    operation->sender = sender;
    return keep_if(read_head(operation), operation);
}

static void on_journal(void *operation, const struct list *records, const struct thread_place *end,
                       const struct error *error)
{
    (void)end;
    if (error) {
        finish(operation, NULL, error);
        return;
    }
    cJSON *result = cJSON_CreateObject(), *array = cJSON_AddArrayToObject(result, "records");
    LIST_EACH (const char, text, records) {
        struct error ignored;
        cJSON *record = json_parse_stored(text, strlen(text), &ignored);
        json_append(array, record ? record : cJSON_CreateNull());
    }
    answer(operation, result);
}

struct operation *operation_read_journal(struct node *node, const char *thread_id,
                                         int64_t after_offset, struct operation_listener listener)
{
    struct journal_range range = {
        .after_offset = after_offset,
        .through_offset = MIN(after_offset, INT64_MAX - JOURNAL_PAGE_LENGTH) + JOURNAL_PAGE_LENGTH,
        .bytes_max = (size_t)limits.snapshot_bytes,
        .skips_gaps = true,
    };
    struct operation *operation = create(node, NULL, listener);
    operation->journal = journal_read(node->store, thread_id, range, on_journal, operation);
    return keep_if(operation->journal, operation);
}

/* Sorted paths that share a branch follow one another. */
static cJSON *make_page(const char *ancestor, const struct list *paths, bool has_more)
{
    cJSON *entries = cJSON_CreateArray();
    char *last = NULL;
    LIST_EACH (const char, path, paths) {
        char *entry = stream_path_entry(path, ancestor);
        if (!text_equal(entry, last))
            json_append(entries, cJSON_CreateString(entry));
        free(last);
        last = entry;
    }
    cJSON *page = cJSON_CreateObject();
    json_set(page, "paths", entries);
    json_set(page, "nextCursor", has_more ? cJSON_CreateString(last) : cJSON_CreateNull());
    free(last);
    return page;
}

static void on_paths(void *context, const struct list *paths, bool has_more, bool is_whole)
{
    struct operation *operation = context;
    answer(operation, is_whole ? make_page(operation->path, paths, has_more) : NULL);
}

struct operation *operation_list_paths(struct node *node, const char *ancestor, const char *cursor,
                                       size_t limit, struct operation_listener listener)
{
    struct operation *operation = create(node, ancestor, listener);
    operation->paths = paths_list(node->store, ancestor, cursor, limit, on_paths, operation);
    return keep_if(operation->paths, operation);
}

struct operation *operation_read_activity(struct node *node, int64_t hour_count,
                                          struct operation_listener listener)
{
    struct operation *operation = create(node, NULL, listener);
    operation->activity = activity_read(node->store, hour_count, answer, operation);
    return keep_if(operation->activity, operation);
}

static void on_deleted(void *operation, const struct store_reply *reply)
{
    struct error error;
    if (store_check(reply, &error))
        answer(operation, cJSON_CreateObject());
    else
        finish(operation, NULL, &error);
}

struct operation *operation_delete_stream(struct node *node, const char *path,
                                          struct operation_listener listener)
{
    struct operation *operation = create(node, NULL, listener);
    char *id = keys_stream_id(path);
    operation->script = store_delete(node->store, id, NULL, NULL, NULL, on_deleted, operation);
    free(id);
    return keep_if(operation->script, operation);
}
