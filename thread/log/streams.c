#include "log/streams.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/clock.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "core/stream/stream_event.h"
#include "core/stream/stream_path.h"
#include "log/journal.h"
#include "log/keys.h"
#include "log/scripts.h"

enum {
    PAGE_RECORDS_MAX = 100,
    PAGE_BYTES = 1024 * 1024,
};

static const char *const status_names[] = {[STREAMS_OK] = "ok",
                                           [STREAMS_HELD] = "held",
                                           [STREAMS_RELEASED] = "released",
                                           [STREAMS_FENCED] = "fenced",
                                           [STREAMS_NEWER] = "newer"};

struct streams_call {
    struct store *store;
    unsigned partition;
    struct redis_command arguments;
    bool needs_replicas;

    /* In place of the script, for the records of a thread. */
    char *thread_id;
    struct journal_read *journal;
    cJSON *offsets; /* that are yet to be fetched */

    struct streams_reply result;
    streams_answered *answered;
    void *context;
};

struct streams_call *streams_begin(struct store *store, const char *operation, const char *path)
{
    struct streams_call *call = memory_allocate(sizeof *call);
    *call = (struct streams_call){store, .partition = keys_stream_partition(path)};
    char *channel = keys_stream_channel(store_address(store), path);
    redis_command_add_integer(&call->arguments, KEYS_PER_STREAM);
    keys_add_stream(&call->arguments, store_address(store), path);
    streams_add(call, operation);
    streams_add(call, path);
    streams_add(call, channel);
    free(channel);
    return call;
}

void streams_add(struct streams_call *call, const char *argument)
{
    redis_command_add(&call->arguments, argument ? argument : "");
}

void streams_add_integer(struct streams_call *call, int64_t argument)
{
    redis_command_add_integer(&call->arguments, argument);
}

void streams_add_claim(struct streams_call *call, const struct store_claim *claim)
{
    char *channel = keys_node_channel(store_address(call->store), call->partition, claim->node_id);
    streams_add(call, claim->token);
    streams_add(call, channel);
    streams_add_integer(call, limits.lease_ms);
    streams_add_integer(call, claim->takes_over);
    call->arguments.goes_stale = true;
    free(channel);
}

void streams_add_event(struct streams_call *call, const cJSON *event, const cJSON *definition)
{
    char created_at[TIMESTAMP_BYTES];
    timestamp_format(created_at, clock_wall_ms());
    struct buffer record = {0};
    json_write(&record, event);
    buffer_truncate(&record, record.length - 1);
    json_write_string_member(&record, "createdAt", created_at);
    bool has_slug = definition || text_equal(json_get_string(event, "type"), STREAM_EVENT_REMOVED);
    char *text = definition ? json_print(definition) : NULL;

    streams_add(call, json_get_string(event, "idempotencyKey"));
    streams_add(call, record.data);
    streams_add(call, has_slug ? json_get_string(json_get(event, "payload"), "slug") : NULL);
    streams_add(call, text);
    call->needs_replicas = true;
    free(text);
    buffer_free(&record);
}

void streams_require_replicas(struct streams_call *call)
{
    call->needs_replicas = true;
}

static void free_call(struct streams_call *call)
{
    list_free_all(&call->result.items);
    free(call->result.epoch);
    free(call->thread_id);
    json_free(call->offsets);
    redis_command_free(&call->arguments);
    free(call);
}

static void finish(void *context, bool is_confirmed)
{
    struct streams_call *call = context;
    if (!is_confirmed)
        call->result.status = STREAMS_FAILED;
    if (call->answered)
        call->answered(call->context, &call->result);
    free_call(call);
}

static void read_reply(struct streams_reply *result, const redisReply *reply)
{
    for (size_t status = 0; status < COUNT_OF(status_names); status++) {
        if (text_equal(reply->element[0]->str, status_names[status]))
            result->status = (enum streams_status)status;
    }
    result->last_offset = strtoll(reply->element[1]->str, NULL, 10);
    result->epoch = memory_copy_string(reply->element[2]->str);
    for (size_t index = 3; index < reply->elements; index++) {
        if (reply->element[index]->str)
            list_append(&result->items, memory_copy_string(reply->element[index]->str));
    }
}

static bool send_script(struct streams_call *call, bool with_source);

static void on_reply(void *context, const redisReply *reply)
{
    struct streams_call *call = context;
    if (reply && redis_is_error(reply, "NOSCRIPT") && send_script(call, true))
        return;
    if (reply && reply->type == REDIS_REPLY_ERROR)
        store_complain(call->store, reply->str);
    else if (reply && reply->elements >= 3)
        read_reply(&call->result, reply);
    struct shards *shards = store_shards(call->store);
    if (call->needs_replicas && call->result.status == STREAMS_OK && shards_has_replicas(shards))
        shards_await_replicas(shards, finish, call);
    else
        finish(call, true);
}

static bool send_script(struct streams_call *call, bool with_source)
{
    struct redis_command command = {.goes_stale = call->arguments.goes_stale};
    scripts_add_call(&command, SCRIPT_STREAM, with_source);
    redis_command_add_all(&command, &call->arguments);
    bool sent = shards_send(store_shards(call->store), call->partition, &command, on_reply, call);
    redis_command_free(&command);
    return sent;
}

struct streams_call *streams_send(struct streams_call *call, streams_answered *answered,
                                  void *context)
{
    call->answered = answered;
    call->context = context;
    bool is_refused =
        call->needs_replicas && shards_objection(store_shards(call->store), call->partition);
    if (!is_refused && send_script(call, false))
        return call;
    free_call(call);
    return NULL;
}

static bool fetch_next(struct streams_call *call);

static void on_journal(void *context, const struct list *records, const struct thread_place *end,
                       const struct error *error)
{
    struct streams_call *call = context;
    call->journal = NULL;
    if (error) {
        bool is_damaged = text_equal(error->code, "thread_unreadable");
        call->result.status = is_damaged ? STREAMS_UNREADABLE : STREAMS_FAILED;
        call->result.damage = *error;
        finish(call, true);
        return;
    }
    LIST_EACH (const char, record, records)
        list_append(&call->result.items, memory_copy_string(record));
    call->result.status = STREAMS_OK;
    call->result.last_offset = end->position.offset;
    memory_replace_string(&call->result.epoch, end->epoch);
    if (json_is_empty(call->offsets))
        finish(call, true);
    else if (!fetch_next(call))
        finish(call, false);
}

static bool read_journal(struct streams_call *call, struct journal_range range)
{
    call->journal = journal_read(call->store, call->thread_id, range, on_journal, call);
    return call->journal != NULL;
}

/* Takes as many offsets as follow each other. */
static bool fetch_next(struct streams_call *call)
{
    int64_t first = (int64_t)json_first(call->offsets)->valuedouble, last = first - 1;
    for (const cJSON *next;
         (next = json_first(call->offsets)) && (int64_t)next->valuedouble == last + 1; last++)
        cJSON_DeleteItemFromArray(call->offsets, 0);
    return read_journal(call, (struct journal_range){first - 1, last, .bytes_max = SIZE_MAX});
}

/* Takes `thread_id` over. */
static struct streams_call *begin_for_thread(struct store *store, char *thread_id,
                                             streams_answered *answered, void *context)
{
    struct streams_call *call = memory_allocate(sizeof *call);
    *call = (struct streams_call){store, .answered = answered, .context = context};
    call->thread_id = thread_id;
    return call;
}

struct streams_call *streams_read(struct store *store, const char *path, int64_t from_offset,
                                  int64_t through_offset, streams_answered *answered, void *context)
{
    char *thread_id = stream_path_thread_id(path);
    if (through_offset - from_offset >= PAGE_RECORDS_MAX)
        through_offset = from_offset + PAGE_RECORDS_MAX - 1;
    if (!thread_id) {
        struct streams_call *call = streams_begin(store, "read", path);
        streams_add_integer(call, from_offset);
        streams_add_integer(call, through_offset);
        return streams_send(call, answered, context);
    }
    struct streams_call *call = begin_for_thread(store, thread_id, answered, context);
    if (read_journal(
            call, (struct journal_range){from_offset - 1, through_offset, .bytes_max = PAGE_BYTES}))
        return call;
    free_call(call);
    return NULL;
}

struct streams_call *streams_fetch(struct store *store, const char *thread_id, const cJSON *offsets,
                                   streams_answered *answered, void *context)
{
    struct streams_call *call =
        begin_for_thread(store, memory_copy_string(thread_id), answered, context);
    call->offsets = json_copy(offsets);
    if (fetch_next(call))
        return call;
    free_call(call);
    return NULL;
}

struct streams_call *streams_delete(struct store *store, const char *path,
                                    streams_answered *answered, void *context)
{
    struct streams_call *call =
        streams_send(streams_begin(store, "delete", path), answered, context);
    /* Only now, since a Redis that is given no new work still takes a deletion. */
    if (call)
        streams_require_replicas(call);
    return call;
}

void streams_expire(struct store *store, const char *path, int64_t retention_ms)
{
    struct streams_call *call = streams_begin(store, "expire", path);
    streams_add_integer(call, retention_ms);
    streams_send(call, NULL, NULL);
}

void streams_forget(struct streams_call *call)
{
    if (call)
        call->answered = NULL;
    if (call && call->journal) {
        journal_forget(call->journal);
        free_call(call);
    }
}

bool streams_check(const struct streams_reply *reply, struct error *error)
{
    if (reply->status == STREAMS_NEWER)
        return error_set(error, "thread_unreadable",
                         "the stream is stored in the format of a later release of the gateway");
    if (reply->status == STREAMS_UNREADABLE) {
        *error = reply->damage;
        return false;
    }
    return reply->status == STREAMS_OK ||
           error_set(error, "store_unavailable", "Redis is unavailable");
}

cJSON *streams_read_cursors(const struct streams_reply *reply)
{
    cJSON *cursors = cJSON_CreateObject();
    for (size_t index = 0; index + 1 < reply->items.count; index += 2) {
        const char *field = reply->items.items[index], *text = reply->items.items[index + 1];
        struct error error;
        if (field[0] == ':')
            json_set(cursors, field + 1, json_parse_stored(text, strlen(text), &error));
    }
    return cursors;
}
