#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "base/text.h"
#include "store/advice.h"
#include "store/keys.h"

enum {
    COMPLAINT_INTERVAL_MS = 10000,
    REPLY_ITEM_COUNT = 7,
};

enum script {
    SCRIPT_SIGNAL,
    SCRIPT_CLAIM,
    SCRIPT_COMMIT,
    SCRIPT_READ,
    SCRIPT_DELETE,
    SCRIPT_COUNT,
};

static const char *const sources[SCRIPT_COUNT] = {
    [SCRIPT_SIGNAL] =
        (const char[]){
#include "embedded/signal.lua.inc"
        },
    [SCRIPT_CLAIM] =
        (const char[]){
#include "embedded/claim.lua.inc"
        },
    [SCRIPT_COMMIT] =
        (const char[]){
#include "embedded/commit.lua.inc"
        },
    [SCRIPT_READ] =
        (const char[]){
#include "embedded/read.lua.inc"
        },
    [SCRIPT_DELETE] =
        (const char[]){
#include "embedded/delete.lua.inc"
        },
};

static const char *const status_names[] = {
    [STORE_CLAIMED] = "claimed",     [STORE_HELD] = "held",
    [STORE_KEPT] = "kept",           [STORE_RELEASED] = "released",
    [STORE_FENCED] = "fenced",       [STORE_WHOLE] = "whole",
    [STORE_CONTINUED] = "continued", [STORE_REPLAYED] = "replayed",
    [STORE_DELETED] = "deleted",     [STORE_FULL] = "full"};

static const char *const action_names[] = {[STORE_APPEND] = "append",
                                           [STORE_RENEW] = "renew",
                                           [STORE_SLEEP] = "sleep",
                                           [STORE_REST] = "rest",
                                           [STORE_EXPIRE] = "expire"};

struct store {
    const struct redis_address *address;
    struct redis *redis;
    void (*ready)(void *context);
    void *context;
    char *digests[SCRIPT_COUNT];
    size_t loaded_count;
    bool advised;
    int64_t quiet_until_ms;
};

struct store_request {
    struct store *store;
    enum script script;
    struct redis_command arguments; /* kept in case Redis has forgotten the script */
    store_answered *answered;
    void *context;
    uint64_t sent_ns;
};

static void complain(struct store *store, const char *problem)
{
    if (clock_steady_ms() < store->quiet_until_ms)
        return;
    store->quiet_until_ms = clock_steady_ms() + COMPLAINT_INTERVAL_MS;
    log_warning("Redis at %s refused a script: %s", store->address->label, problem);
}

static void on_loaded(void *context, const redisReply *reply)
{
    struct store *store = context;
    if (reply && reply->type == REDIS_REPLY_ERROR)
        complain(store, reply->str);
    if (!reply || reply->type != REDIS_REPLY_STRING)
        return;
    memory_replace_string(&store->digests[store->loaded_count++], reply->str);
    if (store->loaded_count == SCRIPT_COUNT)
        store->ready(store->context);
}

static void on_connected(void *context)
{
    struct store *store = context;
    if (!store->advised)
        advice_give(store->redis);
    store->advised = true;
    for (size_t script = 0; script < SCRIPT_COUNT; script++) {
        struct redis_command command = {0};
        redis_command_add(&command, "SCRIPT");
        redis_command_add(&command, "LOAD");
        redis_command_add(&command, sources[script]);
        redis_send(store->redis, &command, on_loaded, store);
        redis_command_free(&command);
    }
}

static void on_disconnected(void *context)
{
    struct store *store = context;
    store->loaded_count = 0;
}

struct store *store_open(uv_loop_t *loop, const struct redis_address *address,
                         void (*ready)(void *context), void *context)
{
    struct store *store = memory_allocate(sizeof *store);
    store->address = address;
    store->ready = ready;
    store->context = context;
    store->redis = redis_open(loop, address,
                              (struct redis_listener){on_connected, on_disconnected, NULL, store});
    return store;
}

void store_close(struct store *store)
{
    store->loaded_count = 0;
    redis_close(store->redis);
    for (size_t script = 0; script < SCRIPT_COUNT; script++)
        free(store->digests[script]);
    free(store);
}

bool store_is_ready(const struct store *store)
{
    return store->loaded_count == SCRIPT_COUNT && redis_is_connected(store->redis);
}

struct redis *store_connection(const struct store *store)
{
    return store->redis;
}

static void free_request(struct store_request *request)
{
    redis_command_free(&request->arguments);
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
    result->epoch = reply->element[1]->str;
    position_parse(&result->position, reply->element[2]->str);
    result->lines = reply->element[3]->str;
    for (size_t index = 0; index < reply->element[4]->elements; index++) {
        redisReply **fields = reply->element[4]->element[index]->element;
        struct store_signal *signal = memory_allocate(sizeof *signal);
        *signal =
            (struct store_signal){fields[0]->str, fields[1]->str, fields[2]->str, fields[2]->len};
        list_append(&result->signals, signal);
    }
    result->has_signals = reply->element[5]->integer > 0;
    result->had_lease = reply->element[6]->integer > 0;
}

static bool send_script(struct store_request *request, const char *verb, const char *script);

static void on_reply(void *context, const redisReply *reply)
{
    struct store_request *request = context;
    if (reply && reply->type == REDIS_REPLY_ERROR) {
        if (strncmp(reply->str, "NOSCRIPT", strlen("NOSCRIPT")) != 0)
            complain(request->store, reply->str);
        else if (send_script(request, "EVAL", sources[request->script]))
            return;
    }
    struct store_reply result = {.status = STORE_FAILED};
    if (reply) {
        metrics_observe(METRIC_STORE_LATENCY, (double)(uv_hrtime() - request->sent_ns) / 1e9);
        read_reply(&result, reply);
    }
    if (request->answered)
        request->answered(request->context, &result);
    LIST_EACH (struct store_signal, signal, &result.signals)
        free(signal);
    list_free(&result.signals);
    free_request(request);
}

static bool send_script(struct store_request *request, const char *verb, const char *script)
{
    const struct redis_command *arguments = &request->arguments;
    struct redis_command command = {0};
    redis_command_add(&command, verb);
    redis_command_add(&command, script);
    buffer_append(&command.encoded, arguments->encoded.data, arguments->encoded.length);
    command.count += arguments->count;
    bool sent = redis_send(request->store->redis, &command, on_reply, request);
    redis_command_free(&command);
    return sent;
}

static struct store_request *begin(struct store *store, enum script script, const char *thread_id,
                                   const char *owner, store_answered *answered, void *context)
{
    struct store_request *request = memory_allocate(sizeof *request);
    *request = (struct store_request){store, script, .answered = answered, .context = context};
    redis_command_add_integer(&request->arguments, KEYS_PER_THREAD);
    keys_add_thread(&request->arguments, thread_id, owner);
    redis_command_add(&request->arguments, thread_id);
    return request;
}

static struct store_request *submit(struct store_request *request)
{
    const struct store *store = request->store;
    request->sent_ns = uv_hrtime();
    if (store_is_ready(store) && send_script(request, "EVALSHA", store->digests[request->script]))
        return request;
    free_request(request);
    return NULL;
}

static void add_claim(struct redis_command *arguments, const struct store_claim *claim)
{
    redis_command_add(arguments, claim->token);
    redis_command_add(arguments, claim->node_channel);
    redis_command_add_integer(arguments, STORE_LEASE_MS);
    redis_command_add_integer(arguments, claim->takes_over);
}

static void add_position(struct redis_command *arguments, struct position position)
{
    char text[48];
    snprintf(text, sizeof text, "%" PRId64 "-%" PRId64, position.offset, position.index);
    redis_command_add(arguments, text);
}

struct store_request *store_signal(struct store *store, const char *thread_id,
                                   const struct store_claim *claim, const char *ticket,
                                   const char *json, store_answered *answered, void *context)
{
    struct store_request *request = begin(store, SCRIPT_SIGNAL, thread_id, NULL, answered, context);
    add_claim(&request->arguments, claim);
    redis_command_add(&request->arguments, ticket);
    redis_command_add(&request->arguments, json);
    redis_command_add_integer(&request->arguments, limits.queued_signals);
    return submit(request);
}

struct store_request *store_claim(struct store *store, const char *thread_id,
                                  const struct store_claim *claim, store_answered *answered,
                                  void *context)
{
    struct store_request *request = begin(store, SCRIPT_CLAIM, thread_id, NULL, answered, context);
    add_claim(&request->arguments, claim);
    return submit(request);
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
    char *channel = keys_thread_channel(store->address->database, thread_id);

    redis_command_add(arguments, commit->token);
    redis_command_add(arguments, batch);
    add_position(arguments, commit->from);
    add_position(arguments, commit->to);
    add_position(arguments, (struct position){commit->settled_offset, 0});
    redis_command_add_bytes(arguments, buffer_string(&commit->lines), commit->lines.length);
    redis_command_add(arguments, channel);
    redis_command_add(arguments, action_names[commit->action]);
    redis_command_add_integer(arguments, STORE_LEASE_MS);
    redis_command_add_integer(arguments, commit->wait_ms);
    redis_command_add_integer(arguments, commit->retention_ms);
    redis_command_add(arguments, commit->row ? commit->updated_at : "");
    redis_command_add(arguments, commit->row ? commit->row : "");
    redis_command_add_integer(arguments, commit->is_waiting);
    LIST_EACH (const char, id, &commit->signal_ids)
        redis_command_add(arguments, id);
    free(channel);
    return submit(request);
}

struct store_request *store_delete(struct store *store, const char *thread_id, const char *epoch,
                                   const char *owner, store_answered *answered, void *context)
{
    struct store_request *request =
        begin(store, SCRIPT_DELETE, thread_id, owner, answered, context);
    char *channel = keys_thread_channel(store->address->database, thread_id);
    redis_command_add(&request->arguments, channel);
    redis_command_add(&request->arguments, epoch ? epoch : "*");
    free(channel);
    return submit(request);
}

struct store_request *store_read(struct store *store, const char *thread_id,
                                 enum store_status wanted, const char *epoch,
                                 struct position position, store_answered *answered, void *context)
{
    struct store_request *request = begin(store, SCRIPT_READ, thread_id, NULL, answered, context);
    redis_command_add(&request->arguments, status_names[wanted]);
    redis_command_add(&request->arguments, epoch);
    add_position(&request->arguments, position);
    return submit(request);
}

void store_forget(struct store_request *request)
{
    if (request)
        request->answered = NULL;
}
