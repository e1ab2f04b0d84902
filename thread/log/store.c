#include "log/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/shared_buffer.h"
#include "base/system/clock.h"
#include "base/system/log.h"
#include "base/system/metrics.h"
#include "base/text.h"
#include "log/keys.h"

enum {
    BULK_COMMIT_BYTES = 512 * 1024,
    COMPLAINT_INTERVAL_MS = 10000,
    REPLY_ITEM_COUNT = 6,
};

static const char *const status_names[] = {
    [STORE_CLAIMED] = "claimed",   [STORE_HELD] = "held",     [STORE_KEPT] = "kept",
    [STORE_RELEASED] = "released", [STORE_FENCED] = "fenced", [STORE_READ] = "read",
    [STORE_DELETED] = "deleted",   [STORE_FULL] = "full",     [STORE_NEWER] = "newer",
    [STORE_FORKED] = "forked"};

static const char *const action_names[] = {[STORE_APPEND] = "append",
                                           [STORE_RENEW] = "renew",
                                           [STORE_SLEEP] = "sleep",
                                           [STORE_REST] = "rest",
                                           [STORE_EXPIRE] = "expire"};

struct store {
    uv_loop_t *loop;
    struct archive *archive;
    const struct redis_address *address;
    struct shards *shards;
    int64_t quiet_until_ms;
};

struct store_request {
    struct store *store;
    enum script script;
    unsigned partition;
    struct redis_command arguments; /* kept in case Redis does not know the script */
    size_t takeover_offset;         /* in those, of the 1 that lets a claim take over; or 0 */
    bool has_intent;
    struct store_reply result;
    bool is_bulk;
    store_answered *answered;
    void *context;
    uint64_t sent_ns;
};

void store_complain(struct store *store, const char *problem)
{
    if (clock_steady_ms() < store->quiet_until_ms)
        return;
    store->quiet_until_ms = clock_steady_ms() + COMPLAINT_INTERVAL_MS;
    log_warning("Redis at %s refused a script: %s", store->address->label, problem);
}

struct store *store_open(uv_loop_t *loop, const struct redis_address *address,
                         int64_t replica_count, struct archive *archive)
{
    struct store *store = memory_allocate(sizeof *store);
    *store = (struct store){loop, archive, .address = address};
    store->shards = shards_open(loop, address, replica_count);
    return store;
}

void store_close(struct store *store)
{
    shards_close(store->shards);
    free(store);
}

/* When Redis comes back every lease has run out, and their holders get time to renew them. */
bool store_may_take_over(const struct store *store, unsigned partition)
{
    return shards_calm_ms(store->shards, partition) >= limits.lease_ms;
}

uv_loop_t *store_loop(const struct store *store)
{
    return store->loop;
}

struct archive *store_archive(const struct store *store)
{
    return store->archive;
}

struct shards *store_shards(const struct store *store)
{
    return store->shards;
}

const struct redis_address *store_address(const struct store *store)
{
    return store->address;
}

struct store_signal *store_signal_create(const char *id, const char *ticket, const char *json)
{
    struct store_signal *signal = memory_allocate(sizeof *signal);
    struct shared_buffer *text = shared_buffer_copy(json, strlen(json));
    *signal = (struct store_signal){memory_copy_string(id), memory_copy_string(ticket),
                                    shared_buffer_data(text), shared_buffer_length(text), text};
    return signal;
}

void store_signal_free(struct store_signal *signal)
{
    free(signal->id);
    free(signal->ticket);
    shared_buffer_release(signal->text);
    free(signal);
}

static void free_request(struct store_request *request)
{
    LIST_EACH (struct store_signal, signal, &request->result.signals)
        store_signal_free(signal);
    list_free(&request->result.signals);
    list_free_all(&request->result.items);
    redis_command_free(&request->arguments);
    log_head_free(&request->result.head);
    free(request);
}

/* The shape is the scripts' own, so only the outermost level is checked. */
static void read_reply(struct store_reply *result, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != REPLY_ITEM_COUNT)
        return;
    for (size_t status = 0; status < COUNT_OF(status_names); status++) {
        if (text_equal(reply->element[0]->str, status_names[status]))
            result->status = (enum store_status)status;
    }
    log_head_read(&result->head, reply->element[1]);
    for (size_t index = 0; index < reply->element[2]->elements; index++) {
        redisReply **fields = reply->element[2]->element[index]->element;
        list_append(&result->signals,
                    store_signal_create(fields[0]->str, fields[1]->str, fields[2]->str));
    }
    result->had_lease = reply->element[3]->integer > 0;
    result->listener_count = reply->element[4]->integer;
    for (size_t index = 0; index < reply->element[5]->elements; index++)
        list_append(&result->items, memory_copy_string(reply->element[5]->element[index]->str));
}

static bool send_script(struct store_request *request, bool with_source);

static void finish(struct store_request *request)
{
    if (request->answered)
        request->answered(request->context, &request->result);
    free_request(request);
}

static void on_replicas(void *context, bool is_replicated)
{
    struct store_request *request = context;
    if (!is_replicated) {
        request->result.status = STORE_FAILED;
        request->result.problem = "too few of its replicas answer WAIT (waitReplicas)";
    }
    finish(request);
}

/* WAIT covers all that came before this connection's last write, and a commit of these kinds has
 * renewed its lease. */
static bool needs_replicas(const struct store_request *request)
{
    const struct store_reply *result = &request->result;
    if (request->script == SCRIPT_DELETE)
        return result->status == STORE_DELETED;
    return result->status == STORE_KEPT && (request->has_intent || result->signals.count);
}

static void on_reply(void *context, const redisReply *reply)
{
    struct store_request *request = context;
    struct store *store = request->store;
    struct store_reply *result = &request->result;
    if (reply && redis_is_error(reply, "NOSCRIPT")) {
        if (send_script(request, true))
            return;
    } else if (reply && request->takeover_offset && redis_is_error(reply, "TRYAGAIN")) {
        /* No holder can renew while its slot moves, so a lease that runs out says nothing. */
        request->arguments.encoded.data[request->takeover_offset] = '0';
        request->takeover_offset = 0;
        if (send_script(request, false))
            return;
    } else if (reply && reply->type == REDIS_REPLY_ERROR) {
        result->problem = reply->str;
        store_complain(store, reply->str);
    } else if (reply) {
        metrics_observe(METRIC_STORE_LATENCY, (double)(uv_hrtime() - request->sent_ns) / 1e9);
        read_reply(result, reply);
        result->has_replicas = shards_has_replicas(store->shards);
    }

    if (result->has_replicas && needs_replicas(request))
        shards_await_replicas(store->shards, on_replicas, request);
    else
        finish(request);
}

static bool send_script(struct store_request *request, bool with_source)
{
    struct redis_command command = {.rest = &request->arguments,
                                    .goes_stale = request->takeover_offset > 0};
    scripts_add_call(&command, request->script, with_source);
    bool sent = (request->is_bulk ? shards_send_bulk : shards_send)(
        request->store->shards, request->partition, &command, on_reply, request);
    redis_command_free(&command);
    return sent;
}

static struct store_request *begin(struct store *store, enum script script, const char *log_id,
                                   const char *owner, store_answered *answered, void *context)
{
    struct store_request *request = memory_allocate(sizeof *request);
    *request = (struct store_request){store, script, keys_partition(log_id), .answered = answered,
                                      .context = context};
    keys_add_log(&request->arguments, store->address, log_id, owner);
    redis_command_add(&request->arguments, log_id);
    return request;
}

static struct store_request *submit(struct store_request *request)
{
    request->sent_ns = uv_hrtime();
    if (send_script(request, false))
        return request;
    free_request(request);
    return NULL;
}

static void add_claim(struct store_request *request, const struct store_claim *claim)
{
    struct redis_command *arguments = &request->arguments;
    char *channel = keys_node_channel(request->store->address, request->partition, claim->node_id);
    redis_command_add(arguments, claim->token);
    redis_command_add(arguments, channel);
    free(channel);
    redis_command_add_integer(arguments, limits.lease_ms);
    redis_command_add_integer(arguments, claim->takes_over);
    if (claim->takes_over)
        request->takeover_offset = arguments->encoded.length - strlen("1\r\n");
}

static void add_position(struct redis_command *arguments, struct position position)
{
    struct buffer text = {0};
    position_write(&text, position);
    redis_command_add(arguments, text.data);
    buffer_free(&text);
}

/* A value of the key `head`, which names the end of the log and who may extend it. */
static void add_head(struct redis_command *arguments, struct position position, uint64_t digest,
                     const char *token)
{
    static struct buffer head;
    buffer_truncate(&head, 0);
    position_write(&head, position);
    buffer_append_byte(&head, '-');
    buffer_append_hexadecimal(&head, digest);
    buffer_append_byte(&head, '-');
    buffer_append_string(&head, token);
    redis_command_add_bytes(arguments, head.data, head.length);
}

struct store_request *store_signal(struct store *store, const char *thread_id,
                                   const struct store_claim *claim, const char *ticket,
                                   const char *json, bool ends_work, store_answered *answered,
                                   void *context)
{
    if (shards_objection(store->shards, partition_of(thread_id)))
        return NULL;
    struct store_request *request = begin(store, SCRIPT_SIGNAL, thread_id, NULL, answered, context);
    add_claim(request, claim);
    redis_command_add(&request->arguments, ticket);
    redis_command_add(&request->arguments, json);
    redis_command_add_integer(&request->arguments, limits.queued_signals);
    redis_command_add_integer(&request->arguments, ends_work);
    return submit(request);
}

struct store_request *store_claim(struct store *store, const char *log_id,
                                  const struct store_claim *claim, struct store_condition condition,
                                  store_answered *answered, void *context)
{
    struct store_request *request = begin(store, SCRIPT_CLAIM, log_id, NULL, answered, context);
    add_claim(request, claim);
    redis_command_add_integer(&request->arguments, condition.is_due);
    redis_command_add_integer(&request->arguments, condition.rested_ms);
    return submit(request);
}

struct store_request *store_set_aside(struct store *store, const char *thread_id, const char *token)
{
    struct store_request *request = begin(store, SCRIPT_SET_ASIDE, thread_id, NULL, NULL, NULL);
    redis_command_add(&request->arguments, token);
    redis_command_add_integer(&request->arguments, STORE_SET_ASIDE_MS);
    return submit(request);
}

struct store_request *store_probe(struct store *store, const char *thread_id, const char *node_id,
                                  store_answered *answered, void *context)
{
    struct store_request *request = begin(store, SCRIPT_PROBE, thread_id, NULL, answered, context);
    char *thread_channel = keys_log_channel(store->address, thread_id);
    char *node_channel = keys_node_channel(store->address, request->partition, node_id);
    redis_command_add(&request->arguments, thread_channel);
    redis_command_add(&request->arguments, node_channel);
    free(thread_channel);
    free(node_channel);
    request->has_intent = true; /* so that the replicas are asked */
    return submit(request);
}

static void add_optional(struct redis_command *arguments, const char *text)
{
    redis_command_add(arguments, text ? text : "");
}

static void add_entries(struct redis_command *arguments, const char *lines)
{
    for (size_t count = 0; *lines; count++) {
        const char *end = strchr(lines, count % 3 == 2 ? '\n' : ' ');
        redis_command_add_bytes(arguments, lines, (size_t)(end - lines));
        lines = end + 1;
    }
}

struct store_request *store_commit(struct store *store, const char *thread_id,
                                   const struct store_commit *commit, store_answered *answered,
                                   void *context)
{
    struct store_request *request =
        begin(store, SCRIPT_COMMIT, thread_id, commit->owner, answered, context);
    struct redis_command *arguments = &request->arguments;
    char batch[96];
    snprintf(batch, sizeof batch, "%s-%" PRId64, commit->token, commit->number);
    char *channel = keys_log_channel(store->address, thread_id);
    request->has_intent = commit->has_intent;
    /* Other threads' tokens need not queue behind it. Only an append never waits for replicas. */
    request->is_bulk = commit->action == STORE_APPEND && commit->lines.length > BULK_COMMIT_BYTES;

    redis_command_add(arguments, commit->token);
    redis_command_add(arguments, batch);
    add_head(arguments, commit->from, commit->from_digest, commit->token);
    add_head(arguments, commit->to, commit->digest, commit->token);
    add_position(arguments, (struct position){commit->settled_offset, 0});
    redis_command_add_integer(arguments, (int64_t)commit->lines.length);
    redis_command_add(arguments, channel);
    redis_command_add(arguments, action_names[commit->action]);
    redis_command_add_integer(arguments, limits.lease_ms);
    redis_command_add_integer(arguments, commit->wait_ms);
    redis_command_add_integer(arguments, commit->retention_ms);
    add_optional(arguments, commit->row);
    add_optional(arguments, commit->tenant);
    redis_command_add_integer(arguments, commit->has_processors);
    redis_command_add_integer(arguments, commit->has_raw);
    add_optional(arguments, commit->owner);
    redis_command_add_integer(arguments, commit->opens_drafts);
    add_optional(arguments, commit->asked_agents);
    add_optional(arguments, commit->asked_agents ? commit->upstream_thread_id : NULL);
    add_optional(arguments, commit->asked_agents ? commit->root_id : NULL);
    add_optional(arguments, commit->hooked_agents);
    add_optional(arguments, commit->files);
    redis_command_add_integer(arguments, (int64_t)commit->forwarded.count);
    redis_command_add_integer(arguments, (int64_t)commit->signal_ids.count);
    LIST_EACH (const char, change, &commit->forwarded)
        redis_command_add(arguments, change);
    LIST_EACH (const char, id, &commit->signal_ids)
        redis_command_add(arguments, id);
    add_entries(arguments, buffer_string(&commit->lines));
    free(channel);
    return submit(request);
}

struct store_request *store_delete(struct store *store, const char *log_id, const char *epoch,
                                   const char *owner, const char *hooked_agents,
                                   store_answered *answered, void *context)
{
    struct store_request *request = begin(store, SCRIPT_DELETE, log_id, owner, answered, context);
    char *channel = keys_log_channel(store->address, log_id);
    redis_command_add(&request->arguments, channel);
    redis_command_add(&request->arguments, epoch ? epoch : "*");
    add_optional(&request->arguments, hooked_agents);
    free(channel);
    return submit(request);
}

struct store_request *store_read(struct store *store, const char *log_id, store_answered *answered,
                                 void *context)
{
    return submit(begin(store, SCRIPT_READ, log_id, NULL, answered, context));
}

struct store_request *store_begin(struct store *store, enum script script, const char *log_id,
                                  const char *token)
{
    struct store_request *request = begin(store, script, log_id, NULL, NULL, NULL);
    request->is_bulk = script == SCRIPT_PUT || script == SCRIPT_SEAL || script == SCRIPT_ARCHIVE;
    redis_command_add(&request->arguments, token);
    return request;
}

struct redis_command *store_arguments(struct store_request *request)
{
    return &request->arguments;
}

void store_require_replicas(struct store_request *request)
{
    request->has_intent = true;
}

struct store_request *store_send(struct store_request *request, store_answered *answered,
                                 void *context)
{
    request->answered = answered;
    request->context = context;
    if (!request->has_intent || !shards_objection(request->store->shards, request->partition))
        return submit(request);
    free_request(request);
    return NULL;
}

bool store_unavailable(struct error *error)
{
    return error_set(error, "store_unavailable", "Redis is unavailable");
}

bool store_check(const struct store_reply *reply, struct error *error)
{
    if (reply->status == STORE_NEWER)
        return error_set(error, "thread_unreadable", STORE_NEWER_MESSAGE);
    if (reply->status == STORE_FORKED)
        return error_set(error, "store_unavailable", "a fork still needs the thread's messages");
    if (reply->status == STORE_FENCED)
        return error_set(error, "store_unavailable", "this node has lost its lease");
    return reply->status != STORE_FAILED || store_unavailable(error);
}

void store_forget(struct store_request *request)
{
    if (request)
        request->answered = NULL;
}
