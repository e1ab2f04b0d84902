#include "log/archive/pairing.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/system/log.h"
#include "base/system/metrics.h"
#include "base/system/timer.h"
#include "log/keys.h"
#include "log/scripts.h"

#define TOKEN_OBJECT "pairing" /* in the folder that the token names */

enum {
    FAILURE_PAUSE_MS = 3000
};

struct pairing {
    uv_timer_t timer;
    struct store *store;
    struct archive_request *request;
    char token[RANDOM_TOKEN_BYTES];
    bool is_busy;
    bool is_confirmed;
    bool is_freed;
};

struct pairing *pairing_create(struct store *store)
{
    struct pairing *pairing = memory_allocate(sizeof *pairing);
    pairing->store = store;
    timer_open(&pairing->timer, store_loop(store), pairing);
    return pairing;
}

void pairing_free(struct pairing *pairing)
{
    pairing->is_freed = true;
    archive_forget(pairing->request);
    timer_close(&pairing->timer);
}

static void on_timer(uv_timer_t *timer)
{
    struct pairing *pairing = timer->data;
    pairing->is_busy = false;
}

static void fail(struct pairing *pairing, const char *problem)
{
    log_warning("the archive cannot be used: %s", problem);
    metrics_add(METRIC_ARCHIVINGS, "failed", 1);
    uv_timer_start(&pairing->timer, on_timer, FAILURE_PAUSE_MS, 0);
}

static void on_found(void *context, const struct archive_reply *reply)
{
    struct pairing *pairing = context;
    pairing->request = NULL;
    pairing->is_confirmed = reply->status == ARCHIVE_OK;
    if (pairing->is_confirmed)
        return;
    struct error error;
    error_set(&error, "", "it is not the one that this Redis has used, which has %.2s/%s/%s",
              pairing->token, pairing->token, TOKEN_OBJECT);
    fail(pairing, reply->status == ARCHIVE_MISSING ? error.message : reply->problem);
}

static void on_token(void *context, const redisReply *reply);

static void ask_redis(struct pairing *pairing, const char *offered_token)
{
    struct redis_command command = {0};
    scripts_add_call(&command, SCRIPT_PAIR, true);
    redis_command_add_integer(&command, 2);
    keys_add(&command, 0, "archive", NULL);
    keys_add_absent(&command, 0);
    redis_command_add(&command, offered_token);
    pairing->is_busy = shards_send(store_shards(pairing->store), 0, &command, on_token, pairing);
    redis_command_free(&command);
}

static void on_written(void *context, const struct archive_reply *reply)
{
    struct pairing *pairing = context;
    pairing->request = NULL;
    if (reply->status == ARCHIVE_OK)
        ask_redis(pairing, pairing->token);
    else
        fail(pairing, reply->problem);
}

/* A new token goes to the archive first, so that Redis never has one that no archive does. */
static void on_token(void *context, const redisReply *reply)
{
    struct pairing *pairing = context;
    if (pairing->is_freed)
        return;
    struct archive *archive = store_archive(pairing->store);
    struct buffer bytes = {0};
    if (!reply) {
        pairing->is_busy = false;
    } else if (reply->type == REDIS_REPLY_ERROR) {
        fail(pairing, reply->str);
    } else if (reply->str) {
        snprintf(pairing->token, sizeof pairing->token, "%s", reply->str);
        pairing->request = archive_get(archive, pairing->token, TOKEN_OBJECT, on_found, pairing);
    } else {
        random_token(pairing->token);
        buffer_append_string(&bytes, pairing->token);
        pairing->request =
            archive_put(archive, pairing->token, TOKEN_OBJECT, &bytes, on_written, pairing);
    }
}

bool pairing_is_confirmed(struct pairing *pairing)
{
    if (!pairing->is_confirmed && !pairing->is_busy)
        ask_redis(pairing, "");
    return pairing->is_confirmed;
}
