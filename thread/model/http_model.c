#include "model/http_model.h"

#include <stdlib.h>
#include <string.h>

#include "base/http_url.h"
#include "base/memory.h"
#include "base/secrets.h"
#include "model/api.h"
#include "model/decoder.h"
#include "model/failure.h"
#include "model/layout.h"
#include "model/provider.h"

enum {
    ERROR_BODY_BYTES_MAX = 64 * 1024,
};

struct http_model {
    struct model base;
    const struct model_api *api;
    char *url;
    char *name;
    cJSON *headers;
    cJSON *options;
    struct list secrets; /* strings that no error may quote */
    int64_t idle_timeout_ms;
    bool send_reasoning;
};

struct http_call {
    struct model_call base;
    struct model_listener listener;
    struct http_transfer *transfer; /* NULL once it has ended */
    struct model_decoder *decoder;
    struct buffer error_body;
    bool decoding; /* the listener may be running, so a cancel must leave the call in memory */
    bool cancelled;
    bool paused;
    const struct http_model *model;
    struct http_client *http;
    cJSON *headers;
    struct buffer sealed_body; /* the request, while the provider may still refuse its reasoning */
};

static void free_call(struct http_call *call)
{
    model_decoder_free(call->decoder);
    buffer_free(&call->error_body);
    buffer_free(&call->sealed_body);
    json_free(call->headers);
    free(call);
}

static void cancel(struct model_call *base)
{
    struct http_call *call = (struct http_call *)base;
    if (call->transfer)
        http_transfer_cancel(call->transfer);
    call->cancelled = true;
    if (!call->decoding)
        free_call(call);
}

static void pause_call(struct model_call *base, bool paused)
{
    struct http_call *call = (struct http_call *)base;
    call->paused = paused;
    if (call->transfer)
        http_transfer_pause(call->transfer, paused);
}

static void on_output(void *context, const struct model_output *output)
{
    const struct http_call *call = context;
    if (!call->cancelled)
        call->listener.output(call->listener.context, output);
}

static struct model_result judge(struct http_call *call, const struct http_result *response)
{
    if (http_status_is_success(response->status))
        return model_decoder_finish(call->decoder, response->failure);

    struct model_result result = {.retry_after_ms = RETRY_NONE, .usage = USAGE_UNKNOWN};
    if (response->status) {
        model_failure_from_response(&result, response, &call->error_body, &call->model->secrets);
    } else {
        model_failure_set(&result, MODEL_UNAVAILABLE,
                          response->failure ? response->failure : "it sent no status");
        error_prefix(&result.error,
                     "the model %s: ", response->sent ? "did not answer" : "could not be reached");
    }
    return result;
}

static void finish(struct http_call *call, const struct http_result *response)
{
    call->transfer = NULL;
    call->decoding = true;
    struct model_result result = judge(call, response);
    if (!call->cancelled)
        call->listener.finished(call->listener.context, &result);
    free_call(call);
}

/* Returns false once the rest of the body is of no use. */
static bool take_bytes(struct http_call *call, int status, const char *bytes, size_t length)
{
    if (!http_status_is_success(status)) {
        buffer_append(&call->error_body, bytes, length);
        return call->error_body.length <= ERROR_BODY_BYTES_MAX;
    }
    if (call->sealed_body.data)
        buffer_free(&call->sealed_body);
    call->decoding = true;
    bool wants_more = model_decoder_feed(call->decoder, bytes, length);
    call->decoding = false;
    return wants_more;
}

static void on_data(void *context, int status, const char *bytes, size_t length)
{
    struct http_call *call = context;
    bool wants_more = take_bytes(call, status, bytes, length);
    if (call->cancelled) {
        free_call(call);
    } else if (!wants_more) {
        /* The turn does not wait for a server that lingers after its last event. */
        http_transfer_drain(call->transfer);
        finish(call, &(struct http_result){.status = status,
                                           .sent = true,
                                           .transient = http_status_is_transient(status),
                                           .retry_after_ms = RETRY_NONE});
    }
}

static void on_finished(void *context, const struct http_result *response);

/* Takes `request` over. */
static void post(struct http_call *call, cJSON *request, bool is_sealed)
{
    struct buffer body = {0};
    json_write(&body, request);
    json_free(request);
    if (is_sealed)
        buffer_append(&call->sealed_body, body.data, body.length);
    struct http_request sent = {
        .method = "POST",
        .url = call->model->url,
        .headers = call->headers,
        .body = &body,
        .idle_timeout_ms = call->model->idle_timeout_ms,
    };
    call->transfer =
        http_transfer_start(call->http, &sent, (struct http_listener){on_data, on_finished, call});
    buffer_free(&body);
}

/* Sealed reasoning may hold only for one account, or behind an unchanged prompt. It stays in the
 * journal, so a refusal would otherwise break its thread for good. */
static bool post_unsealed(struct http_call *call)
{
    const struct model_api *api = call->model->api;
    if (!call->sealed_body.length || !api->blames_reasoning(buffer_string(&call->error_body)))
        return false;
    struct error error;
    cJSON *request = json_parse_stored(call->sealed_body.data, call->sealed_body.length, &error);
    if (!request)
        return false;
    buffer_free(&call->sealed_body);
    buffer_free(&call->error_body);
    api->drop_reasoning(request);
    post(call, request, false);
    if (call->paused)
        http_transfer_pause(call->transfer, true);
    return true;
}

static void on_finished(void *context, const struct http_result *response)
{
    bool is_refused = response->status == 400 || response->status == 422;
    if (!is_refused || !post_unsealed(context))
        finish(context, response);
}

static struct model_call *start(const struct model *base, uv_loop_t *loop, struct http_client *http,
                                const struct prompt *prompt, struct model_listener listener)
{
    (void)loop;
    const struct http_model *model = (const struct http_model *)base;
    const struct model_api *api = model->api;
    struct http_call *call = memory_allocate(sizeof *call);
    call->base.provider = base->provider;
    call->listener = listener;
    call->model = model;
    call->http = http;
    call->decoder = model_decoder_create(api->dialect, &model->secrets, on_output, call);
    call->headers = json_copy(model->headers);
    if (prompt->traceparent)
        http_headers_set(call->headers, "traceparent", prompt->traceparent);

    struct http_model_settings settings = {
        .name = model->name,
        .options = model->options,
        .send_reasoning = model->send_reasoning,
    };
    cJSON *request = api->build_request(&settings, prompt);
    post(call, request, layout_has_sealed(prompt, api->name));
    return &call->base;
}

static void free_model(struct model *base)
{
    struct http_model *model = (struct http_model *)base;
    free(model->url);
    free(model->name);
    json_free(model->headers);
    json_free(model->options);
    secrets_free(&model->secrets);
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
    model->url = build_endpoint(settings->url, api->endpoint);
    model->name = memory_copy_string(settings->name);
    model->options = json_copy(settings->options);
    model->send_reasoning = settings->send_reasoning;
    model->idle_timeout_ms = settings->idle_timeout_ms > 0 ? settings->idle_timeout_ms
                                                           : HTTP_MODEL_IDLE_TIMEOUT_MS_DEFAULT;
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
    secrets_collect(&model->secrets, model->url, settings->headers);
    return &model->base;
}
