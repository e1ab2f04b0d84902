/* libcurl forbids most calls from inside its callbacks, so ours only gather bytes. Listeners run
 * after curl has returned, where they are free to start and cancel transfers. */
#include "base/http_client.h"

#include <assert.h>
#include <stdlib.h>

#include <curl/curl.h>

#include "base/list.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/timer.h"

enum {
    /* Both are held for the whole transfer. */
    UPLOAD_BUFFER_BYTES = 16 * 1024, /* curl's smallest */
    RECEIVE_BUFFER_BYTES = 2 * 1024,
};

struct http_client {
    uv_loop_t *loop;
    CURLM *multi;
    uv_timer_t timer;     /* curl's next deadline */
    struct list readable; /* transfers that hold bytes for their listener */
    struct list draining; /* transfers that no one listens to any more */
    size_t transfer_count;
};

struct http_transfer {
    struct http_client *client;
    struct http_listener listener;
    CURL *easy; /* NULL once the transfer has ended */
    struct curl_slist *headers;
    struct buffer received;
    uv_timer_t idle_timer; /* closing it frees the transfer, after any callback has returned */
    int64_t idle_timeout_ms;
    uint64_t heard_ms;
    bool at_most_once;
    bool sent;
    bool paused;
    bool draining;
};

struct socket_watch {
    uv_poll_t poll;
    struct http_client *client;
    curl_socket_t descriptor;
    int events;
};

bool http_status_is_transient(int status)
{
    return status == 408 || status == 429 || (status >= 500 && status <= 599);
}

bool http_status_is_success(int status)
{
    return status >= 200 && status <= 299;
}

void http_transfer_cancel(struct http_transfer *transfer)
{
    struct http_client *client = transfer->client;
    assert(transfer->easy);
    curl_multi_remove_handle(client->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    transfer->easy = NULL;
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->received);
    list_remove(&client->readable, transfer);
    if (transfer->draining)
        list_remove(&client->draining, transfer);
    client->transfer_count--;
    timer_close(&transfer->idle_timer);
}

static int response_status(const struct http_transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    return status < 200 ? 0 : (int)status;
}

const char *http_transfer_header(const struct http_transfer *transfer, const char *name)
{
    struct curl_header *header;
    CURLHcode code = curl_easy_header(transfer->easy, name, 0, CURLH_HEADER, -1, &header);
    return code == CURLHE_OK ? header->value : NULL;
}

static int64_t response_retry_after_ms(const struct http_transfer *transfer)
{
    char *milliseconds = memory_copy_string(http_transfer_header(transfer, "retry-after-ms"));
    int64_t wait_ms = http_headers_retry_after_ms(
        milliseconds, http_transfer_header(transfer, "Retry-After"), time(NULL));
    free(milliseconds);
    return wait_ms;
}

static bool response_is_transient(const struct http_transfer *transfer)
{
    const char *advice = http_transfer_header(transfer, "x-should-retry");
    if (text_equal(advice, "true") || text_equal(advice, "false"))
        return text_equal(advice, "true");
    return http_status_is_transient(response_status(transfer));
}

static void finish(struct http_transfer *transfer, const char *failure)
{
    struct http_result result = {
        .status = response_status(transfer),
        .failure = failure,
        .sent = transfer->sent,
        .transient = response_is_transient(transfer),
        .retry_after_ms = response_retry_after_ms(transfer),
    };
    http_transfer_cancel(transfer);
    if (!transfer->draining)
        transfer->listener.finished(transfer->listener.context, &result);
}

/* The timer is not moved for each piece: it finds out here how long the silence has been. */
static void on_idle(uv_timer_t *timer)
{
    struct http_transfer *transfer = timer->data;
    int64_t left_ms =
        transfer->idle_timeout_ms - (int64_t)(uv_now(timer->loop) - transfer->heard_ms);
    if (left_ms > 0 && !transfer->draining)
        uv_timer_start(timer, on_idle, (uint64_t)left_ms, 0);
    else
        finish(transfer, "the server was silent for too long");
}

static void restart_idle_timer(struct http_transfer *transfer)
{
    transfer->heard_ms = uv_now(transfer->client->loop);
    if (transfer->idle_timeout_ms > 0 && !transfer->paused)
        uv_timer_start(&transfer->idle_timer, on_idle, (uint64_t)transfer->idle_timeout_ms, 0);
}

void http_transfer_pause(struct http_transfer *transfer, bool paused)
{
    if (transfer->paused == paused)
        return;
    transfer->paused = paused;
    curl_easy_pause(transfer->easy, paused ? CURLPAUSE_RECV : CURLPAUSE_CONT);
    uv_timer_stop(&transfer->idle_timer);
    restart_idle_timer(transfer);
}

void http_transfer_drain(struct http_transfer *transfer)
{
    assert(transfer->easy && !transfer->draining);
    transfer->draining = true;
    list_remove(&transfer->client->readable, transfer);
    list_append(&transfer->client->draining, transfer);
    uv_timer_start(&transfer->idle_timer, on_idle, HTTP_DRAIN_TIMEOUT_MS, 0);
}

static void deliver_bytes(struct http_client *client)
{
    while (client->readable.count) {
        struct http_transfer *transfer = list_remove_at(&client->readable, 0);
        /* Taken out first, so that the bytes outlive a listener that cancels. */
        struct buffer bytes = transfer->received;
        transfer->received = (struct buffer){0};
        transfer->heard_ms = uv_now(client->loop);
        transfer->listener.data(transfer->listener.context, response_status(transfer), bytes.data,
                                bytes.length);
        buffer_free(&bytes);
    }
}

static const char *describe_failure(CURLcode code)
{
    if (code == CURLE_ABORTED_BY_CALLBACK) /* by on_request() */
        return "the connection closed before any response";
    return code == CURLE_OK ? NULL : curl_easy_strerror(code);
}

static void advance(struct http_client *client, curl_socket_t descriptor, int flags)
{
    int count;
    curl_multi_socket_action(client->multi, descriptor, flags, &count);
    deliver_bytes(client);
    for (const CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        char *transfer;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        finish((struct http_transfer *)transfer, describe_failure(message->data.result));
    }
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    struct socket_watch *watch = poll->data;
    if (status < 0) {
        /* libuv stops watching after an error, but a response may still wait to be read. curl
         * meets the error itself when it gets there. */
        events = watch->events;
        uv_poll_start(poll, events, on_socket_ready);
    }
    advance(watch->client, watch->descriptor,
            (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void free_watch(uv_handle_t *poll)
{
    free(poll->data);
}

static int on_socket_change(CURL *easy, curl_socket_t descriptor, int wanted, void *context,
                            void *socket_context)
{
    (void)easy;
    struct http_client *client = context;
    struct socket_watch *watch = socket_context;
    if (wanted == CURL_POLL_REMOVE) {
        if (watch)
            uv_close((uv_handle_t *)&watch->poll, free_watch);
        return 0;
    }
    if (!watch) {
        watch = memory_allocate(sizeof *watch);
        watch->client = client;
        watch->descriptor = descriptor;
        /* Failing here would make curl abort every transfer; this one will time out instead. */
        if (uv_poll_init_socket(client->loop, &watch->poll, descriptor) < 0) {
            free(watch);
            return 0;
        }
        watch->poll.data = watch;
        curl_multi_assign(client->multi, descriptor, watch);
    }
    watch->events =
        (wanted & CURL_POLL_IN ? UV_READABLE : 0) | (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0);
    uv_poll_start(&watch->poll, watch->events, on_socket_ready);
    return 0;
}

static void on_deadline(uv_timer_t *timer)
{
    advance(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int on_deadline_change(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct http_client *client = context;
    if (timeout_ms < 0)
        uv_timer_stop(&client->timer);
    else
        uv_timer_start(&client->timer, on_deadline, (uint64_t)timeout_ms, 0);
    return 0;
}

struct http_client *http_client_create(uv_loop_t *loop)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
    struct http_client *client = memory_allocate(sizeof *client);
    client->loop = loop;
    timer_open(&client->timer, loop, client);
    client->multi = memory_require(curl_multi_init());
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_socket_change);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_deadline_change);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    return client;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    while (client->draining.count)
        http_transfer_cancel(list_last(&client->draining));
    assert(client->transfer_count == 0);
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    list_free(&client->readable);
    list_free(&client->draining);
    timer_close(&client->timer);
}

/* Runs once there is a connection, just before each time that curl sends the request. */
static int on_request(void *context, char *server_address __attribute__((unused)),
                      char *local_address __attribute__((unused)),
                      int server_port __attribute__((unused)),
                      int local_port __attribute__((unused)))
{
    struct http_transfer *transfer = context;
    if (transfer->sent && transfer->at_most_once)
        return CURL_PREREQFUNC_ABORT;
    transfer->sent = true;
    return CURL_PREREQFUNC_OK;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct http_transfer *transfer = context;
    size_t length = size * count;
    if (transfer->draining || !length)
        return length;
    if (!transfer->received.length)
        list_append(&transfer->client->readable, transfer);
    buffer_append(&transfer->received, bytes, length);
    return length;
}

static struct curl_slist *list_headers(const cJSON *headers)
{
    /* Without this, curl holds a large body back until the server invites it. */
    struct curl_slist *lines = memory_require(curl_slist_append(NULL, "Expect:"));
    JSON_EACH (header, headers) {
        /* To curl, `Name:` removes a header and `Name;` sends an empty one. */
        const char *value = header->valuestring;
        char *line = memory_format("%s%s%s", header->string, value[0] ? ": " : ";", value);
        lines = memory_require(curl_slist_append(lines, line));
        free(line);
    }
    return lines;
}

static void set_policy(CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    /* Over HTTP/2, curl goes on reading a paused transfer into memory. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "agui-gateway");
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)HTTP_CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise, ending a transfer blocks until its name lookup returns. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* A folder of certificates turns curl's cache of them off, and each new TLS connection would
     * then block the loop while the bundle is parsed again. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

static void set_request(struct http_transfer *transfer, const struct http_request *request)
{
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    if (request->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->length);
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, buffer_string(request->body));
    }
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_request);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
}

struct http_transfer *http_transfer_start(struct http_client *client,
                                          const struct http_request *request,
                                          struct http_listener listener)
{
    struct http_transfer *transfer = memory_allocate(sizeof *transfer);
    transfer->client = client;
    transfer->listener = listener;
    transfer->idle_timeout_ms = request->idle_timeout_ms;
    transfer->at_most_once = request->at_most_once;
    transfer->headers = list_headers(request->headers);
    transfer->easy = memory_require(curl_easy_init());
    set_policy(transfer->easy);
    set_request(transfer, request);

    timer_open(&transfer->idle_timer, client->loop, transfer);
    restart_idle_timer(transfer);
    if (curl_multi_add_handle(client->multi, transfer->easy) != CURLM_OK)
        abort(); /* only for lack of memory */
    client->transfer_count++;
    return transfer;
}
