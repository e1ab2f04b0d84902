#include "model/openai_chat.h"

#include <stdlib.h>
#include <string.h>

#include "base/http_url.h"
#include "base/memory.h"
#include "model/openai_chat_decoder.h"
#include "model/openai_chat_failure.h"
#include "model/openai_chat_request.h"
#include "model/provider.h"

enum {
    ERROR_BODY_BYTES_MAX = 64 * 1024,
    SECRET_BYTES_MIN = 12, /* a shorter value in a header or the query is taken to be a setting */
};

struct chat_model {
    struct model base;
    char *url;
    char *name;
    cJSON *headers;
    cJSON *options;
    struct list secrets; /* strings that no error may quote */
    int64_t idle_timeout_ms;
    bool send_reasoning;
};

struct chat_call {
    struct model_call base;
    struct model_listener listener;
    struct http_transfer *transfer; /* NULL once it has ended */
    struct openai_chat_decoder *decoder;
    struct buffer error_body;
    bool decoding; /* the listener may be running, so a cancel must leave the call in memory */
    bool cancelled;
    const struct list *secrets; /* the model's */
};

static void free_call(struct chat_call *call)
{
    openai_chat_decoder_free(call->decoder);
    buffer_free(&call->error_body);
    free(call);
}

static void cancel(struct model_call *base)
{
    struct chat_call *call = (struct chat_call *)base;
    if (call->transfer)
        http_transfer_cancel(call->transfer);
    call->cancelled = true;
    if (!call->decoding)
        free_call(call);
}

static void pause_call(struct model_call *base, bool paused)
{
    const struct chat_call *call = (struct chat_call *)base;
    if (call->transfer)
        http_transfer_pause(call->transfer, paused);
}

static void on_output(void *context, const struct model_output *output)
{
    const struct chat_call *call = context;
    if (!call->cancelled)
        call->listener.output(call->listener.context, output);
}

static struct model_result judge(struct chat_call *call, const struct http_result *response)
{
    if (http_status_is_success(response->status))
        return openai_chat_decoder_finish(call->decoder, response->failure);

    struct model_result result = {.retry_after_ms = RETRY_NONE, .usage = USAGE_UNKNOWN};
    if (response->status) {
        openai_chat_failure_from_status(&result, response->status, &call->error_body,
                                        call->secrets);
        if (result.retryable)
            result.retry_after_ms = response->retry_after_ms;
    } else {
        openai_chat_failure_set(&result, OPENAI_CHAT_UNAVAILABLE,
                                response->failure ? response->failure : "it sent no status");
        error_prefix(&result.error,
                     "the model %s: ", response->sent ? "did not answer" : "could not be reached");
    }
    return result;
}

static void on_finished(void *context, const struct http_result *response)
{
    struct chat_call *call = context;
    call->transfer = NULL;
    call->decoding = true;
    struct model_result result = judge(call, response);
    if (!call->cancelled)
        call->listener.finished(call->listener.context, &result);
    free_call(call);
}

/* Returns false once the rest of the body is of no use. */
static bool take_bytes(struct chat_call *call, int status, const char *bytes, size_t length)
{
    if (!http_status_is_success(status)) {
        buffer_append(&call->error_body, bytes, length);
        return call->error_body.length <= ERROR_BODY_BYTES_MAX;
    }
    call->decoding = true;
    bool wants_more = openai_chat_decoder_feed(call->decoder, bytes, length);
    call->decoding = false;
    return wants_more;
}

static void on_data(void *context, int status, const char *bytes, size_t length)
{
    struct chat_call *call = context;
    bool wants_more = take_bytes(call, status, bytes, length);
    if (call->cancelled) {
        free_call(call);
    } else if (!wants_more) {
        /* The turn does not wait for a server that lingers after its last event. */
        http_transfer_drain(call->transfer);
        on_finished(call, &(struct http_result){
                              .status = status, .sent = true, .retry_after_ms = RETRY_NONE});
    }
}

static void write_body(struct buffer *body, const struct chat_model *model,
                       const struct prompt *prompt)
{
    struct openai_chat_settings settings = {
        .name = model->name,
        .options = model->options,
        .send_reasoning = model->send_reasoning,
    };
    cJSON *request = openai_chat_request_build(&settings, prompt);
    json_write(body, request);
    json_free(request);
}

static struct model_call *start(const struct model *base, uv_loop_t *loop, struct http_client *http,
                                const struct prompt *prompt, struct model_listener listener)
{
    (void)loop;
    const struct chat_model *model = (const struct chat_model *)base;
    struct chat_call *call = memory_allocate(sizeof *call);
    call->base.provider = base->provider;
    call->listener = listener;
    call->secrets = &model->secrets;
    call->decoder = openai_chat_decoder_create(call->secrets, on_output, call);

    struct buffer body = {0};
    write_body(&body, model, prompt);
    cJSON *headers = json_copy(model->headers);
    if (prompt->traceparent)
        http_headers_set(headers, "traceparent", prompt->traceparent);
    struct http_request request = {
        .method = "POST",
        .url = model->url,
        .headers = headers,
        .body = &body,
        .idle_timeout_ms = model->idle_timeout_ms,
    };
    call->transfer =
        http_transfer_start(http, &request, (struct http_listener){on_data, on_finished, call});
    buffer_free(&body);
    json_free(headers);
    return &call->base;
}

static void free_model(struct model *base)
{
    struct chat_model *model = (struct chat_model *)base;
    free(model->url);
    free(model->name);
    json_free(model->headers);
    json_free(model->options);
    LIST_EACH (char, secret, &model->secrets)
        free(secret);
    list_free(&model->secrets);
    free(model);
}

static bool check_settings(const struct openai_chat_settings *settings, struct error *error)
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
static char *build_endpoint(const char *url)
{
    static const char endpoint[] = "/chat/completions";
    const char *query = url + strcspn(url, "?");
    size_t length = (size_t)(query - url);
    while (url[length - 1] == '/')
        length--;
    size_t suffix = strlen(endpoint);
    if (length > suffix && strncmp(url + length - suffix, endpoint, suffix) == 0)
        length -= suffix;
    return memory_format("%.*s%s%s", (int)length, url, endpoint, query);
}

static void add_long_words(struct list *secrets, const char *text, const char *separators)
{
    for (const char *word = text; *word; word += strspn(word, separators)) {
        size_t length = strcspn(word, separators);
        if (length >= SECRET_BYTES_MIN)
            list_append(secrets, memory_require(strndup(word, length)));
        word += length;
    }
}

static void set_key(struct chat_model *model, const char *key)
{
    if (!key || !key[0])
        return;
    char *authorization = memory_format("Bearer %s", key);
    http_headers_set(model->headers, "Authorization", authorization);
    free(authorization);
    list_append(&model->secrets, memory_copy_string(key));
}

struct model *openai_chat_create(const struct openai_chat_settings *settings, struct error *error)
{
    static const struct model_provider provider = {start, cancel, free_model, pause_call};
    if (!check_settings(settings, error))
        return NULL;

    struct chat_model *model = memory_allocate(sizeof *model);
    model->base.provider = &provider;
    model->url = build_endpoint(settings->url);
    model->name = memory_copy_string(settings->name);
    model->options = json_copy(settings->options);
    model->send_reasoning = settings->send_reasoning;
    model->idle_timeout_ms = settings->idle_timeout_ms > 0 ? settings->idle_timeout_ms
                                                           : OPENAI_CHAT_IDLE_TIMEOUT_MS_DEFAULT;
    model->headers = cJSON_CreateObject();
    http_headers_set(model->headers, "Content-Type", "application/json");
    http_headers_set(model->headers, "Accept", "text/event-stream, application/json");
    set_key(model, settings->key);
    if (!http_headers_configure(model->headers, settings->headers, error)) {
        free_model(&model->base);
        return NULL;
    }
    /* Some providers take their key in a header of their own, or in the query. */
    JSON_EACH (header, settings->headers)
        add_long_words(&model->secrets, header->valuestring, " ");
    add_long_words(&model->secrets, model->url + strcspn(model->url, "?"), "?&=");
    return &model->base;
}
