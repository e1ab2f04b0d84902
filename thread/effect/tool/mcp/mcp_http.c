/* Streamable HTTP: each message is a POST, and a stream that ends before its answer is resumed by
 * GET. The transport has an HTTP client of its own, because its farewells outlast the node's. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/system/timer.h"
#include "base/text.h"
#include "effect/tool/mcp/mcp_response.h"
#include "effect/tool/mcp/mcp_transport.h"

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
    uv_timer_t resume_timer; /* closing it frees the post */
    struct http_transport *transport;
    struct http_transfer *transfer; /* NULL while it waits to resume */
    struct mcp_response *response;
    cJSON *headers;
    int64_t ticket;
    int64_t deadline_ms; /* by the loop's clock */
    bool is_request;
    bool opens;
    char *session_id; /* that it belongs to */
    bool has_begun;
};

static void on_close_timer(uv_timer_t *timer);
static void on_resume(uv_timer_t *timer);

static void free_post(struct post *post)
{
    struct http_transport *transport = post->transport;
    list_remove(&transport->posts, post);
    if (transport->is_closing && !transport->posts.count)
        uv_timer_start(&transport->close_timer, on_close_timer, 0, 0);
    free(post->session_id);
    json_free(post->headers);
    mcp_response_free(post->response);
    timer_close(&post->resume_timer);
}

static void cancel_post(struct post *post)
{
    if (post->transfer)
        http_transfer_cancel(post->transfer);
    free_post(post);
}

static void report_loss(const struct post *post, const struct http_result *result)
{
    struct http_transport *transport = post->transport;
    struct buffer text = {0};
    struct mcp_loss loss =
        mcp_response_judge(post->response, result, post->session_id != NULL, &text);
    loss.is_expired &= !post->opens;
    if (loss.is_expired && text_equal(post->session_id, transport->session_id))
        memory_replace_string(&transport->session_id, NULL);
    transport->listener.lost(transport->listener.context, &loss);
    buffer_free(&text);
}

static void on_finished(void *context, const struct http_result *result)
{
    struct post *post = context;
    const struct mcp_listener *listener = &post->transport->listener;
    post->transfer = NULL;
    int64_t wait_ms = post->is_request ? mcp_response_end(post->response, result) : RETRY_NONE;
    if (wait_ms != RETRY_NONE) {
        uv_timer_start(&post->resume_timer, on_resume, (uint64_t)wait_ms, 0);
        return;
    }
    bool is_whole = http_status_is_success(result->status) && !result->failure;
    if (post->ticket && is_whole && !post->is_request)
        listener->delivered(listener->context, post->ticket);
    else if (post->ticket && !mcp_response_is_answered(post->response))
        report_loss(post, result);
    free_post(post);
}

static void join_session(struct post *post)
{
    const char *id = http_transfer_header(post->transfer, SESSION_HEADER);
    if (!id || !id[0] || !http_headers_bytes_are_valid(id))
        return;
    memory_replace_string(&post->transport->session_id, id);
    memory_replace_string(&post->session_id, id);
}

static void on_data(void *context, int status, const char *bytes, size_t length)
{
    struct post *post = context;
    if (!post->ticket)
        return;
    if (!post->has_begun) {
        mcp_response_begin(post->response, status, http_transfer_media_type(post->transfer));
        if (post->opens && http_status_is_success(status))
            join_session(post);
    }
    post->has_begun = true;
    if (!mcp_response_feed(post->response, bytes, length)) {
        http_transfer_finish(post->transfer);
    } else if (post->is_request && mcp_response_is_answered(post->response)) {
        http_transfer_drain(post->transfer);
        free_post(post);
    }
}

static int64_t time_left_ms(const struct post *post)
{
    return post->deadline_ms - (int64_t)uv_now(post->resume_timer.loop);
}

/* `message` may be NULL. */
static void start_transfer(struct post *post, const char *method, const cJSON *message)
{
    struct buffer body = {0};
    if (message) {
        http_headers_set(post->headers, "Content-Type", "application/json");
        json_write(&body, message);
    }
    if (post->session_id)
        http_headers_set(post->headers, SESSION_HEADER, post->session_id);
    struct http_request request = {
        .method = method,
        .url = post->transport->settings->url,
        .headers = post->headers,
        .body = message ? &body : NULL,
        .timeout_ms = time_left_ms(post),
        .at_most_once = text_equal(json_get_string(message, "method"), "tools/call"),
        .get_follows_redirects = true,
    };
    post->has_begun = false;
    post->transfer = http_transfer_start(post->transport->client, &request,
                                         (struct http_listener){on_data, on_finished, post});
    buffer_free(&body);
}

static void on_resume(uv_timer_t *timer)
{
    struct post *post = timer->data;
    if (!post->ticket || time_left_ms(post) <= 0) {
        free_post(post);
        return;
    }
    json_remove(post->headers, "Content-Type");
    http_headers_set(post->headers, "Last-Event-ID", mcp_response_last_event_id(post->response));
    start_transfer(post, "GET", NULL);
}

static void start_post(struct http_transport *transport, const char *method,
                       const struct mcp_outgoing *outgoing)
{
    uv_loop_t *loop = transport->close_timer.loop;
    struct post *post = memory_allocate(sizeof *post);
    list_append(&transport->posts, post);
    timer_open(&post->resume_timer, loop, post);
    post->transport = transport;
    post->response = mcp_response_create(&transport->listener, outgoing->ticket);
    post->ticket = outgoing->ticket;
    post->is_request = outgoing->ticket && json_member(outgoing->message, "id");
    post->opens = outgoing->opens;
    post->session_id = memory_copy_string(transport->session_id);
    /* Whoever waits for it gives up first. */
    post->deadline_ms = (int64_t)uv_now(loop) + UNAWAITED_TIMEOUT_MS +
                        (post->ticket ? transport->settings->timeout_ms * MCP_TIMEOUTS_MAX : 0);

    post->headers = cJSON_CreateObject();
    JSON_EACH (header, transport->settings->headers)
        http_headers_set(post->headers, header->string, header->valuestring);
    JSON_EACH (header, outgoing->headers)
        http_headers_set(post->headers, header->string, header->valuestring);
    http_headers_set(post->headers, "Accept", "application/json, text/event-stream");
    start_transfer(post, method, outgoing->message);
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
