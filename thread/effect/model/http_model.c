#include "effect/model/http_model.h"

#include <stdlib.h>
#include <string.h>

#include "base/http/http_url.h"
#include "base/memory.h"
#include "base/secrets.h"
#include "base/system/work.h"
#include "effect/model/api.h"
#include "effect/model/decoder.h"
#include "effect/model/failure.h"
#include "effect/model/fit/negotiation.h"
#include "effect/model/provider.h"

enum {
    ERROR_BODY_BYTES_MAX = 64 * 1024,
    LARGE_REQUEST_BYTES = 1024 * 1024, /* from here on it is written off the loop */
};

struct http_model {
    struct model base;
    const struct model_api *api;
    struct http_model_settings settings; /* owned, with the whole URL; no key or headers */
    cJSON *headers;
    struct refusal_cache *cache;
    struct list secrets; /* strings that no error may quote */
};

struct http_call {
    struct model_call base;
    struct model_listener listener;
    struct buffer body;             /* while it is written */
    struct http_transfer *transfer; /* NULL until then, and once it has ended */
    struct model_decoder *decoder;
    bool is_busy; /* writing, or in the listener, so a cancel must leave the call in memory */
    bool cancelled;
    bool paused;
    const struct http_model *model;
    uv_loop_t *loop;
    struct http_client *http;
    cJSON *headers;
    struct negotiation *negotiation;
    bool is_accepted; /* the answer has begun, so there can be no other request */
};

static void free_call(struct http_call *call)
{
    model_decoder_free(call->decoder);
    negotiation_free(call->negotiation);
    json_free(call->headers);
    buffer_free(&call->body);
    free(call);
}

static void cancel(struct model_call *base)
{
    struct http_call *call = (struct http_call *)base;
    if (call->transfer)
        http_transfer_cancel(call->transfer);
    call->cancelled = true;
    if (!call->is_busy)
        free_call(call);
}

static void pause_call(struct model_call *base, bool paused)
{
    struct http_call *call = (struct http_call *)base;
    call->paused = paused;
    if (call->transfer)
        http_transfer_pause(call->transfer, paused);
}

static void deliver(void *context, const struct model_output *output)
{
    const struct http_call *call = context;
    if (!call->cancelled)
        call->listener.output(call->listener.context, output);
}

static void accept_answer(struct http_call *call)
{
    if (!call->is_accepted)
        negotiation_conclude(call->negotiation, deliver, call);
    call->is_accepted = true;
}

static void on_output(void *context, const struct model_output *output)
{
    struct http_call *call = context;
    accept_answer(call);
    negotiation_relay(call->negotiation, output, deliver, call);
}

static struct model_result judge(struct http_call *call, const struct http_result *response,
                                 struct model_refusal *refusal)
{
    if (http_status_is_success(response->status))
        return model_decoder_finish(call->decoder, response->failure);

    struct model_result result = {.retry_after_ms = RETRY_NONE, .usage = USAGE_UNKNOWN};
    if (response->status) {
        model_failure_from_response(&result, refusal, response, &call->model->secrets);
    } else {
        model_failure_set(&result, MODEL_UNAVAILABLE, "the model %s: %s",
                          response->sent ? "did not answer" : "could not be reached",
                          response->failure ? response->failure : "it sent no status");
    }
    return result;
}

static void post(struct http_call *call);

static void on_finished(void *context, const struct http_result *response)
{
    struct http_call *call = context;
    call->transfer = NULL;
    call->is_busy = true;
    struct model_refusal refusal = {0};
    struct model_result result = judge(call, response, &refusal);
    bool asks_again =
        !call->is_accepted && !result.overflowed &&
        negotiation_revise(call->negotiation,
                           refusal.status ? &refusal : model_decoder_refusal(call->decoder),
                           result.error.message);
    buffer_free(&refusal.cause);
    if (asks_again) {
        model_decoder_free(call->decoder);
        post(call);
        return;
    }
    if (!result.failed)
        accept_answer(call);
    if (!call->cancelled)
        call->listener.finished(call->listener.context, &result);
    free_call(call);
}

static void on_data(void *context, int status, const char *bytes, size_t length)
{
    struct http_call *call = context;
    call->is_busy = true;
    bool wants_more = model_decoder_feed(call->decoder, bytes, length);
    call->is_busy = false;
    if (call->cancelled) {
        free_call(call);
    } else if (!wants_more) {
        /* The turn does not wait for a server that lingers after its last event. */
        http_transfer_drain(call->transfer);
        on_finished(call, &(struct http_result){.status = status});
    }
}

static void write_body(void *context)
{
    struct http_call *call = context;
    negotiation_write_request(call->negotiation, &call->body);
}

static void send_body(struct http_call *call)
{
    call->is_busy = false;
    struct http_request request = {
        .method = "POST",
        .url = call->model->settings.url,
        .headers = call->headers,
        .body = &call->body,
        .idle_timeout_ms = call->model->settings.idle_timeout_ms,
        .gathered_bytes_max = ERROR_BODY_BYTES_MAX,
    };
    call->transfer = http_transfer_start(call->http, &request,
                                         (struct http_listener){on_data, on_finished, call});
    buffer_free(&call->body);
    if (call->paused)
        http_transfer_pause(call->transfer, true);
}

static void on_written(void *context)
{
    struct http_call *call = context;
    if (call->cancelled)
        free_call(call);
    else
        send_body(call);
}

static void post(struct http_call *call)
{
    const struct http_model *model = call->model;
    call->decoder = model_decoder_create(model->api->dialect, &model->secrets, on_output, call);
    call->is_busy = true;
    if (negotiation_request_cost_bytes(call->negotiation) >= LARGE_REQUEST_BYTES) {
        work_start(call->loop, write_body, on_written, call);
    } else {
        write_body(call);
        send_body(call);
    }
}

static struct model_call *start(const struct model *base, uv_loop_t *loop, struct http_client *http,
                                const struct prompt *prompt, struct model_listener listener)
{
    const struct http_model *model = (const struct http_model *)base;
    struct http_call *call = memory_allocate(sizeof *call);
    call->base.provider = base->provider;
    call->listener = listener;
    call->model = model;
    call->loop = loop;
    call->http = http;
    call->headers = json_copy(model->headers);
    if (prompt->traceparent)
        http_headers_set(call->headers, "traceparent", prompt->traceparent);
    call->negotiation = negotiation_create(model->api, &model->settings, model->cache, prompt);
    post(call);
    return &call->base;
}

static void free_model(struct model *base)
{
    struct http_model *model = (struct http_model *)base;
    free((char *)model->settings.url);
    free((char *)model->settings.name);
    json_free(model->headers);
    json_free((cJSON *)model->settings.options);
    refusal_cache_free(model->cache);
    free(model->cache);
    list_free_all(&model->secrets);
    free(model);
}

static bool check_settings(const struct http_model_settings *settings, struct error *error)
{
    if (!http_url_check(settings->url, error))
        return false;
    if (!settings->name || !settings->name[0])
        return error_set(error, "invalid_configuration", "name: is required");
    if (settings->key && !http_headers_value_is_valid(settings->key))
        return error_set(error, "invalid_configuration",
                         "key: must not hold a line break or another control character");
    if (settings->options && !cJSON_IsObject(settings->options))
        return error_set(error, "invalid_configuration", "options: must map names to values");
    return true;
}

/* The endpoint goes before the query, where Azure has its API version. */
static char *build_endpoint(const char *url, const char *endpoint)
{
    const char *query = url + strcspn(url, "?");
    size_t length = (size_t)(query - url);
    while (url[length - 1] == '/')
        length--;
    size_t suffix = strlen(endpoint);
    if (length > suffix && strncmp(url + length - suffix, endpoint, suffix) == 0)
        length -= suffix;
    return memory_format("%.*s%s%s", (int)length, url, endpoint, query);
}

static void set_key(struct http_model *model, const char *key)
{
    if (!key || !key[0])
        return;
    char *value = memory_format("%s%s", model->api->key_prefix, key);
    http_headers_set(model->headers, model->api->key_header, value);
    free(value);
    list_append(&model->secrets, memory_copy_string(key));
}

struct model *http_model_create(const struct model_api *api,
                                const struct http_model_settings *settings, struct error *error)
{
    static const struct model_provider provider = {start, cancel, free_model, pause_call};
    if (!check_settings(settings, error))
        return NULL;

    struct http_model *model = memory_allocate(sizeof *model);
    model->base.provider = &provider;
    model->api = api;
    model->settings = (struct http_model_settings){
        .url = build_endpoint(settings->url, api->endpoint),
        .name = memory_copy_string(settings->name),
        .options = json_copy(settings->options),
        .send_reasoning = settings->send_reasoning,
        .idle_timeout_ms = settings->idle_timeout_ms > 0 ? settings->idle_timeout_ms
                                                         : HTTP_MODEL_IDLE_TIMEOUT_MS_DEFAULT,
    };
    model->cache = memory_allocate(sizeof *model->cache);
    model->headers = cJSON_CreateObject();
    http_headers_set(model->headers, "Content-Type", "application/json");
    http_headers_set(model->headers, "Accept", "text/event-stream, application/json");
    if (api->version_header)
        http_headers_set(model->headers, api->version_header, api->version);
    set_key(model, settings->key);
    if (!http_headers_configure(model->headers, settings->headers, error)) {
        free_model(&model->base);
        return NULL;
    }
    /* Some providers take their key in a header of their own, or in the query. */
    secrets_collect(&model->secrets, model->settings.url, settings->headers);
    return &model->base;
}
