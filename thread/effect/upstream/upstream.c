#include "effect/upstream/upstream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/secrets.h"
#include "base/shared_buffer.h"
#include "base/system/timer.h"
#include "base/text.h"
#include "effect/upstream/response.h"

enum {
    BACKOFF_MS_MIN = 50,
    BACKOFF_MS_MAX = 1000,
    REFUSAL_BYTES_MAX = 1024, /* of the answer to a resumption */
};

/* What a call needs only if its run may be resumed. */
struct resumption {
    char *event_id; /* these two are what the listener was last told */
    cJSON *reading;
    bool is_relay;
    bool has_advanced; /* on the present connection */
    uint64_t posted_ms;
    uint64_t advanced_ms; /* or when it was last heard, on a connection that has lasted */
    uint64_t answered_ms; /* when the last connection that had a 2xx ended */
    uint64_t backoff_ms;
};

struct upstream_call {
    struct upstream_listener listener;
    struct response *response;
    uint64_t heard_ms; /* the loop's time at the start, or at the latest bytes */
    bool has_begun;
    bool reading; /* the listener may be running, so a cancel must leave the response in memory */
    bool cancelled;
    bool may_resume;
    bool is_resumed; /* the present connection is not the run's first */
    bool is_unsent;  /* a relay says that it could not reach the agent */
    bool paused;

    /* Runs while the response is complete, or between connections. Closing it frees the call. */
    uv_timer_t timer;
    const struct upstream *upstream;
    struct http_client *http;
    struct http_transfer *transfer; /* NULL between connections, and after the last */
    cJSON *headers;
    struct list secrets; /* with the user's token; empty if the upstream's own will do */
    struct list input;   /* struct shared_buffer */
    struct resumption resumption;
    struct error *refusal; /* why it is never sent, or NULL */
};

static void free_call(struct upstream_call *call)
{
    response_free(call->response);
    json_free(call->headers);
    list_free_all(&call->secrets);
    free(call->refusal);
    shared_buffer_list_free(&call->input);
    free(call->resumption.event_id);
    json_free(call->resumption.reading);
    timer_close(&call->timer);
}

void upstream_pause(struct upstream_call *call, bool paused)
{
    call->paused = paused;
    if (call->transfer)
        http_transfer_pause(call->transfer, paused);
}

void upstream_cancel(struct upstream_call *call)
{
    if (call->transfer)
        http_transfer_cancel(call->transfer);
    call->cancelled = true;
    if (!call->reading)
        free_call(call);
}

static void conclude(struct upstream_call *call, const struct http_result *http, bool timed_out)
{
    call->reading = true;
    struct upstream_result result = response_finish(call->response, http, timed_out);
    result.sent &= !call->is_unsent;
    if (!call->cancelled)
        call->listener.finished(call->listener.context, &result);
    free_call(call);
}

/* Whatever became of the last request, the run's own response began well and has broken off. */
static void conclude_resumed(struct upstream_call *call, const struct http_result *http,
                             bool timed_out)
{
    char *failure = NULL;
    if (http->status && !http_status_is_success(http->status))
        failure =
            memory_format("asked to resume it, it answered with HTTP status %d", http->status);
    else if (http->failure)
        failure = memory_format("it could not be resumed: %s", http->failure);
    conclude(call, &(struct http_result){.status = 200, .failure = failure, .sent = true},
             timed_out);
    free(failure);
}

/* A proxy may end a response properly too, so only one that brings nothing new says that the run is
 * over. */
static bool should_resume(const struct upstream_call *call, const struct http_result *http)
{
    const struct resumption *resumption = &call->resumption;
    uint64_t now_ms = uv_now(call->timer.loop);
    if (!resumption->event_id || response_is_complete(call->response) ||
        now_ms - resumption->advanced_ms >= (uint64_t)call->upstream->idle_timeout_ms)
        return false;
    if (http_status_is_success(http->status))
        return http->failure || resumption->has_advanced;
    return (!http->status || http->transient) &&
           now_ms - resumption->answered_ms < UPSTREAM_RESUME_MS;
}

static void post(uv_timer_t *timer);

static void on_finished(void *context, const struct http_result *http)
{
    struct upstream_call *call = context;
    struct resumption *resumption = &call->resumption;
    uint64_t now_ms = uv_now(call->timer.loop);
    bool timed_out =
        http->failure && now_ms - call->heard_ms >= (uint64_t)call->upstream->idle_timeout_ms;
    call->transfer = NULL;
    if (http_status_is_success(http->status))
        resumption->answered_ms = now_ms;
    if (call->heard_ms > resumption->posted_ms + UPSTREAM_RESUME_MS)
        resumption->advanced_ms = call->heard_ms;
    if (!should_resume(call, http)) {
        (call->is_resumed ? conclude_resumed : conclude)(call, http, timed_out);
        return;
    }
    uint64_t wait_ms = resumption->has_advanced ? 0 : resumption->backoff_ms;
    resumption->backoff_ms = MIN(MAX(2 * wait_ms, BACKOFF_MS_MIN), BACKOFF_MS_MAX);
    response_restart(call->response);
    uv_timer_start(&call->timer, post, wait_ms, 0);
}

static void hang_up(struct upstream_call *call)
{
    http_transfer_finish(call->transfer);
}

/* A relay would keep the agent going for minutes. This is for the runs that the core plans no stop
 * for, and no one waits for it: if it is lost, the thread's next run has the same effect. */
void upstream_dismiss(struct upstream_call *call)
{
    const char *event_id = call->resumption.is_relay ? response_last_id(call->response) : NULL;
    if (!event_id)
        return;
    http_headers_set(call->headers, "Last-Event-ID", event_id);
    struct http_request request = {
        .method = "DELETE", .url = call->upstream->url, .headers = call->headers};
    http_transfer_drain(http_transfer_start(call->http, &request, (struct http_listener){0}));
}

static void on_lingered(uv_timer_t *timer)
{
    upstream_dismiss(timer->data);
    hang_up(timer->data);
}

static void linger_if_complete(struct upstream_call *call)
{
    if (response_is_complete(call->response) && !uv_is_active((uv_handle_t *)&call->timer))
        uv_timer_start(&call->timer, on_lingered, UPSTREAM_LINGER_MS, 0);
}

/* Only an event that counts stops the timer, so keep-alives cannot hold a finished call open. */
static void on_event(void *context, const cJSON *event)
{
    struct upstream_call *call = context;
    uv_timer_stop(&call->timer);
    if (!call->cancelled)
        call->listener.event(call->listener.context, event);
}

/* An item is open, so the timer is not running. */
static void on_delta(void *context, const struct event *delta)
{
    struct upstream_call *call = context;
    if (!call->cancelled)
        call->listener.delta(call->listener.context, delta);
}

static void report_cursor(struct upstream_call *call)
{
    struct resumption *resumption = &call->resumption;
    struct upstream_cursor cursor = {.event_id = response_last_id(call->response)};
    cJSON *reading = cursor.event_id ? response_save(call->response) : NULL;
    if (reading && resumption->is_relay)
        json_set_boolean(reading, "relay", true);
    if (reading && !json_equal(reading, resumption->reading)) {
        json_replace(&resumption->reading, reading);
        cursor.reading = resumption->reading;
    }
    json_free(reading);
    if (!cursor.reading && text_equal(cursor.event_id, resumption->event_id))
        return;
    memory_replace_string(&resumption->event_id, cursor.event_id);
    resumption->has_advanced = true;
    resumption->advanced_ms = call->heard_ms;
    call->listener.cursor(call->listener.context, &cursor);
}

static void take_headers(struct upstream_call *call, int status)
{
    response_set_media_type(call->response, http_transfer_media_type(call->transfer));
    const char *relay = http_transfer_header(call->transfer, "X-Agui-Relay");
    call->is_unsent = !http_status_is_success(status) && text_equal(relay, "unsent");
    call->resumption.is_relay = relay != NULL;
    call->may_resume = relay || call->upstream->resumes;
}

static void on_data(void *context, int status, const char *bytes, size_t length)
{
    struct upstream_call *call = context;
    if (!call->has_begun)
        take_headers(call, status);
    call->has_begun = true;
    call->heard_ms = uv_now(call->timer.loop);
    call->reading = true;
    bool wants_more = response_feed(call->response, status, bytes, length);
    if (call->may_resume && !call->cancelled && wants_more)
        report_cursor(call);
    else if (!call->resumption.event_id) /* it has ended before the core had an id to stop it by */
        upstream_dismiss(call);
    call->reading = false;

    if (call->cancelled) {
        free_call(call);
    } else if (!wants_more) {
        memory_replace_string(&call->resumption.event_id, NULL);
        hang_up(call);
    } else {
        linger_if_complete(call);
    }
}

static void post(uv_timer_t *timer)
{
    struct upstream_call *call = timer->data;
    struct resumption *resumption = &call->resumption;
    call->is_resumed = resumption->event_id != NULL;
    resumption->has_advanced = false;
    resumption->posted_ms = uv_now(timer->loop);
    http_headers_set(call->headers, "Last-Event-ID", resumption->event_id);
    /* Should the agent itself have taken the relay's place, it finds no run to start again. */
    if (resumption->is_relay) {
        shared_buffer_list_free(&call->input);
        list_append(&call->input, shared_buffer_copy("{}", strlen("{}")));
    }
    struct http_request request = {
        .method = "POST",
        .url = call->upstream->url,
        .headers = call->headers,
        .pieces = &call->input,
        .idle_timeout_ms = call->upstream->idle_timeout_ms,
        .at_most_once = true,
        .gathered_bytes_max = call->is_resumed ? REFUSAL_BYTES_MAX : 0,
    };
    call->transfer = http_transfer_start(call->http, &request,
                                         (struct http_listener){on_data, on_finished, call});
    http_transfer_pause(call->transfer, call->paused);
}

static void on_refused(uv_timer_t *timer)
{
    struct upstream_call *call = timer->data;
    call->listener.finished(call->listener.context,
                            &(struct upstream_result){.failed = true,
                                                      .retry_after_ms = RETRY_NONE,
                                                      .error = *call->refusal});
    free_call(call);
}

static void refuse(struct upstream_call *call, const struct error *error)
{
    call->refusal = memory_allocate(sizeof *call->refusal);
    *call->refusal = *error;
    error_prefix(call->refusal, "the agent was not asked: ");
    uv_timer_start(&call->timer, on_refused, 0, 0);
}

static const struct list *choose_secrets(struct upstream_call *call, const struct caller *caller)
{
    if (!forwarding_has_secrets(&call->upstream->forwarding))
        return &call->upstream->secrets;
    LIST_EACH (const char, secret, &call->upstream->secrets)
        list_append(&call->secrets, memory_copy_string(secret));
    cJSON *forwarded = cJSON_CreateObject();
    json_set_copy(forwarded, "Authorization", json_get(caller->credentials, "token"));
    json_set_copy(forwarded, "Cookie", cJSON_GetObjectItem(call->headers, "Cookie"));
    secrets_collect(&call->secrets, "", forwarded);
    json_free(forwarded);
    return &call->secrets;
}

static void restore(struct upstream_call *call, const struct upstream_cursor *cursor)
{
    response_restore(call->response, cursor->event_id, cursor->reading);
    call->has_begun = call->may_resume = true;
    call->resumption =
        (struct resumption){memory_copy_string(cursor->event_id), json_copy(cursor->reading),
                            json_get_boolean(cursor->reading, "relay", false),
                            .advanced_ms = call->heard_ms, .answered_ms = call->heard_ms};
}

struct upstream_call *upstream_start(const struct upstream *upstream, uv_loop_t *loop,
                                     struct http_client *http,
                                     const struct upstream_request *request,
                                     struct upstream_listener listener)
{
    struct upstream_call *call = memory_allocate(sizeof *call);
    call->upstream = upstream;
    call->http = http;
    call->listener = listener;
    call->headers = upstream_make_headers(upstream, &request->run);
    if (request->pieces) {
        call->input = *request->pieces;
        *request->pieces = (struct list){0};
    }
    list_append(&call->input, shared_buffer_take(request->input));
    call->response = response_create(choose_secrets(call, &request->run.caller),
                                     shared_buffer_list_length(&call->input), request->id_prefix,
                                     (struct response_sink){on_event, on_delta, call});
    call->heard_ms = uv_now(loop);
    timer_open(&call->timer, loop, call);
    struct error error;
    if (request->cursor.event_id) {
        restore(call, &request->cursor);
    } else if (!caller_check(&request->run.caller, &upstream->forwarding, &error)) {
        refuse(call, &error);
        return call;
    }
    post(&call->timer);
    linger_if_complete(call); /* its last holder may have read the run's end */
    return call;
}
