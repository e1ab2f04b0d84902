/* Streamable HTTP: each message is a POST, answered by JSON or by server-sent events. The transport
 * has an HTTP client of its own, because its farewells outlast the runner's. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/sse.h"
#include "base/text.h"
#include "base/timer.h"
#include "tool/mcp_transport.h"

#define SESSION_HEADER "Mcp-Session-Id"

enum {
    UNAWAITED_TIMEOUT_MS = 10000,
    CLOSE_TIMEOUT_MS = 1000,
};

struct http_transport {
    struct mcp_transport base;
    const struct mcp_settings *settings;
    struct mcp_listener listener;
    struct http_client *client;
    char *session_id;    /* NULL if the server gave none */
    cJSON *last_headers; /* of a message, for the DELETE to name the protocol version too */
    struct list posts;
    uv_timer_t close_timer;
    bool is_closing;
};

struct post {
    struct http_transport *transport;
    struct http_transfer *transfer;
    int64_t ticket;
    bool is_request;
    bool opens;
    char *session_id; /* that it was sent with */
    bool has_begun;
    struct sse_reader *events; /* or else the response gathers in `body` */
    struct buffer body;
    bool is_answered;
};

static void on_close_timer(uv_timer_t *timer);

static void free_post(struct post *post)
{
    struct http_transport *transport = post->transport;
    list_remove(&transport->posts, post);
    if (transport->is_closing && !transport->posts.count)
        uv_timer_start(&transport->close_timer, on_close_timer, 0, 0);
    free(post->session_id);
    sse_reader_free(post->events);
    buffer_free(&post->body);
    free(post);
}

static void cancel_post(struct post *post)
{
    http_transfer_cancel(post->transfer);
    free_post(post);
}

static void receive(struct post *post, const char *bytes, size_t length)
{
    const struct mcp_listener *listener = &post->transport->listener;
    struct error error;
    cJSON *message = json_parse_request(bytes, length, &error);
    if (!message)
        return; /* such as the empty event that opens a stream */
    post->is_answered |=
        !json_member(message, "method") && json_get_integer(message, "id", 0) == post->ticket;
    listener->received(listener->context, message);
    json_free(message);
}

/* The specification asks for 404, but servers that follow the SDKs' examples say 400. */
static bool is_expired(const struct post *post, int status)
{
    const char *body = buffer_string(&post->body);
    if (status == 400)
        return strcasestr(body, "session") || strcasestr(body, "not initialized");
    return status == 404 && post->session_id;
}

static void judge_status(const struct post *post, int status, struct mcp_loss *loss,
                         struct buffer *text)
{
    const struct buffer *body = &post->body;
    buffer_format(text, "The server answered with HTTP status %d%s", status,
                  body->length ? ": " : ".");
    text_from_bytes(text, buffer_string(body), body->length);
    if (status != 429 && http_status_is_transient(status))
        return;
    loss->is_expired = !post->opens && is_expired(post, status);
    loss->result.outcome = status == 429 ? TOOL_FAILED : TOOL_REFUSED;
    struct error error;
    cJSON *message = json_parse_request(buffer_string(body), body->length, &error);
    loss->code = json_get_integer(json_get(message, "error"), "code", 0);
    json_free(message);
}

static void report_loss(struct post *post, const struct http_result *result, bool is_too_large)
{
    struct http_transport *transport = post->transport;
    struct mcp_loss loss = {post->ticket, post->ticket,
                            .result = {TOOL_UNANSWERED, .retry_after_ms = result->retry_after_ms}};
    struct buffer text = {0};
    if (result->status && !http_status_is_success(result->status)) {
        judge_status(post, result->status, &loss, &text);
    } else if (is_too_large) {
        loss.result.outcome = TOOL_REFUSED;
        buffer_format(&text,
                      "The server acted, but its answer is larger than %" PRId64
                      " bytes (limits.modelEventSize).",
                      limits.model_event_bytes);
    } else if (!result->sent) {
        loss.result.outcome = TOOL_FAILED;
        buffer_format(&text, "The server could not be reached: %s.", result->failure);
    } else {
        buffer_format(&text, "The server did not answer: %s.",
                      result->failure ? result->failure : "its response held no JSON-RPC result");
    }
    if (loss.is_expired && text_equal(post->session_id, transport->session_id))
        memory_replace_string(&transport->session_id, NULL);
    loss.result.text = text.data;
    transport->listener.lost(transport->listener.context, &loss);
    buffer_free(&text);
}

static void on_finished(void *context, const struct http_result *result)
{
    struct post *post = context;
    const struct mcp_listener *listener = &post->transport->listener;
    bool is_whole = http_status_is_success(result->status) && !result->failure;
    if (is_whole && post->is_request)
        receive(post, buffer_string(&post->body), post->body.length);
    if (post->ticket && is_whole && !post->is_request)
        listener->delivered(listener->context, post->ticket);
    else if (post->ticket && !post->is_answered)
        report_loss(post, result, false);
    free_post(post);
}

static void read_headers(struct post *post)
{
    const char *type = http_transfer_header(post->transfer, "Content-Type");
    if (type && strcasestr(type, "text/event-stream"))
        post->events = sse_reader_create();
    const char *id = post->opens ? http_transfer_header(post->transfer, SESSION_HEADER) : NULL;
    if (!id)
        return;
    struct buffer text = {0};
    text_from_bytes(&text, id, strlen(id));
    if (text.length && http_headers_value_is_valid(text.data))
        memory_replace_string(&post->transport->session_id, text.data);
    buffer_free(&text);
}

/* Returns false if a message is too large. */
static bool read_body(struct post *post, const char *bytes, size_t length)
{
    if (!post->events) {
        buffer_append(&post->body, bytes, length);
        return post->body.length <= (size_t)limits.model_event_bytes;
    }
    const char *end = bytes + length;
    struct sse_event event;
    enum sse_status status = SSE_EXHAUSTED;
    while (!post->is_answered &&
           (status = sse_reader_next(post->events, &bytes, end, &event)) == SSE_EVENT)
        receive(post, event.data, event.data_length);
    return status != SSE_TOO_LARGE;
}

static void on_data(void *context, int status, const char *bytes, size_t length)
{
    struct post *post = context;
    if (!post->ticket)
        return;
    if (!post->has_begun && post->is_request && http_status_is_success(status))
        read_headers(post);
    post->has_begun = true;
    if (!read_body(post, bytes, length)) {
        report_loss(post, &(struct http_result){status, .retry_after_ms = RETRY_NONE}, true);
        cancel_post(post);
    } else if (post->is_answered) {
        http_transfer_drain(post->transfer);
        free_post(post);
    }
}

static void start_post(struct http_transport *transport, const char *method,
                       const struct mcp_outgoing *outgoing)
{
    struct post *post = memory_allocate(sizeof *post);
    list_append(&transport->posts, post);
    post->transport = transport;
    post->ticket = outgoing->ticket;
    post->is_request = outgoing->ticket && json_member(outgoing->message, "id");
    post->opens = outgoing->opens;
    post->session_id = memory_copy_string(transport->session_id);

    cJSON *headers = cJSON_CreateObject();
    JSON_EACH (header, transport->settings->headers)
        http_headers_set(headers, header->string, header->valuestring);
    JSON_EACH (header, outgoing->headers)
        http_headers_set(headers, header->string, header->valuestring);
    http_headers_set(headers, "Accept", "application/json, text/event-stream");
    if (post->session_id)
        http_headers_set(headers, SESSION_HEADER, post->session_id);
    struct buffer body = {0};
    if (outgoing->message) {
        http_headers_set(headers, "Content-Type", "application/json");
        json_write(&body, outgoing->message);
    }
    struct http_request request = {
        .method = method,
        .url = transport->settings->url,
        .headers = headers,
        .body = outgoing->message ? &body : NULL,
        .timeout_ms = (post->ticket ? transport->settings->timeout_ms : 0) + UNAWAITED_TIMEOUT_MS,
        .at_most_once = text_equal(json_get_string(outgoing->message, "method"), "tools/call"),
    };
    post->transfer = http_transfer_start(transport->client, &request,
                                         (struct http_listener){on_data, on_finished, post});
    json_free(headers);
    buffer_free(&body);
}

static void end_session(struct mcp_transport *base)
{
    struct http_transport *transport = (struct http_transport *)base;
    if (transport->session_id)
        start_post(transport, "DELETE", &(struct mcp_outgoing){.headers = transport->last_headers});
    memory_replace_string(&transport->session_id, NULL);
}

static void send_message(struct mcp_transport *base, const struct mcp_outgoing *outgoing)
{
    struct http_transport *transport = (struct http_transport *)base;
    if (outgoing->opens)
        end_session(base);
    json_replace(&transport->last_headers, outgoing->headers);
    start_post(transport, "POST", outgoing);
}

static void forget(struct mcp_transport *base, int64_t ticket)
{
    struct http_transport *transport = (struct http_transport *)base;
    LIST_EACH (struct post, post, &transport->posts) {
        if (post->ticket == ticket) {
            cancel_post(post);
            return;
        }
    }
}

static void on_close_timer(uv_timer_t *timer)
{
    struct http_transport *transport = timer->data;
    while (transport->posts.count)
        cancel_post(list_last(&transport->posts));
    list_free(&transport->posts);
    json_free(transport->last_headers);
    http_client_free(transport->client);
    timer_close(timer);
}

static void close_transport(struct mcp_transport *base)
{
    struct http_transport *transport = (struct http_transport *)base;
    end_session(base);
    LIST_EACH (struct post, post, &transport->posts) {
        post->ticket = 0;
        post->is_request = false;
    }
    transport->is_closing = true;
    uv_timer_start(&transport->close_timer, on_close_timer,
                   transport->posts.count ? CLOSE_TIMEOUT_MS : 0, 0);
}

struct mcp_transport *mcp_http_open(uv_loop_t *loop, const struct mcp_settings *settings,
                                    struct mcp_listener listener)
{
    struct http_transport *transport = memory_allocate(sizeof *transport);
    transport->base = (struct mcp_transport){send_message, forget, end_session, close_transport};
    transport->settings = settings;
    transport->listener = listener;
    transport->client = http_client_create(loop);
    timer_open(&transport->close_timer, loop, transport);
    return &transport->base;
}
