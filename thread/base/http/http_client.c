/* libcurl forbids most calls from inside its callbacks, so ours only gather bytes. Listeners run
 * after curl has returned, where they are free to start and cancel transfers. */
#include "base/http/http_client.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/http/http_options.h"
#include "base/http/http_poller.h"
#include "base/http/http_upload.h"
#include "base/http/http_url.h"
#include "base/limits.h"
#include "base/list.h"
#include "base/memory.h"
#include "base/system/timer.h"
#include "base/text.h"

enum {
    READ_BYTES_MAX = 1024 * 1024, /* curl reads less than this from a socket before it returns */
    SPARE_BYTES_MAX = 16 * 1024,
    MEDIA_TYPE_BYTES_MAX = 256,
};

struct http_client {
    uv_loop_t *loop;
    CURLM *multi;
    struct http_poller *poller;
    struct list readable; /* transfers that hold bytes for their listener */
    struct list draining; /* transfers that no one listens to any more */
    struct buffer spare;  /* empty, for the next transfer that receives something */
    size_t transfer_count;
};

struct http_transfer {
    /* A token needs only these. */
    struct http_client *client;
    struct http_listener listener;
    struct buffer received;
    size_t untaken_bytes; /* those in `received`, and those that were thrown away */
    uint64_t heard_ms;
    size_t gathered_bytes_max;
    int body_status; /* 0 until the body begins */
    bool draining;

    bool sent;
    bool paused;
    CURL *easy; /* NULL once the transfer has ended */
    struct curl_slist *headers;
    struct http_upload upload;
    struct buffer gathered;
    uv_timer_t idle_timer; /* closing it frees the transfer, after any callback has returned */
    int64_t idle_timeout_ms;
    int64_t deadline_ms; /* by the loop's clock; 0 for none */
    int redirects_left;
};

bool http_status_is_transient(int status)
{
    return status == 408 || status == 429 || (status >= 500 && status <= 599);
}

bool http_status_is_success(int status)
{
    return status >= 200 && status <= 299;
}

bool http_result_forbids_retry(const struct http_result *result)
{
    return http_status_is_transient(result->status) && !result->transient;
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
    buffer_free(&transfer->gathered);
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

static const char *redirect_location(const struct http_transfer *transfer)
{
    bool is_redirect = response_status(transfer) / 100 == 3;
    return is_redirect ? http_transfer_header(transfer, "Location") : NULL;
}

char *http_transfer_media_type(const struct http_transfer *transfer)
{
    const char *value =
        redirect_location(transfer) ? NULL : http_transfer_header(transfer, "Content-Type");
    if (!value)
        return NULL;
    struct buffer text = {0};
    text_from_bytes(&text, value, strnlen(value, MEDIA_TYPE_BYTES_MAX));
    return buffer_take(&text);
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

static void finish(struct http_transfer *transfer, const char *failure, bool undecodable)
{
    char *media_type = transfer->gathered.length ? http_transfer_media_type(transfer) : NULL;
    struct http_result result = {
        .status = response_status(transfer),
        .failure = failure,
        .sent = transfer->sent,
        .undecodable = undecodable,
        .has_etag = http_transfer_header(transfer, "ETag") != NULL,
        .transient = response_is_transient(transfer),
        .retry_after_ms = response_retry_after_ms(transfer),
        .body = transfer->gathered,
        .media_type = media_type,
    };
    transfer->gathered = (struct buffer){0};
    http_transfer_cancel(transfer);
    if (!transfer->draining)
        transfer->listener.finished(transfer->listener.context, &result);
    buffer_free(&result.body);
    free(media_type);
}

void http_transfer_finish(struct http_transfer *transfer)
{
    finish(transfer, NULL, false);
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
        finish(transfer, "the server was silent for too long", false);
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

static void deliver(struct http_transfer *transfer, int status, const char *bytes, size_t length)
{
    if (!transfer->gathered_bytes_max ||
        (transfer->listener.data && http_status_is_success(status))) {
        transfer->listener.data(transfer->listener.context, status, bytes, length);
        return;
    }
    buffer_append(&transfer->gathered, bytes, length);
    if (transfer->gathered.length > transfer->gathered_bytes_max)
        http_transfer_finish(transfer);
}

static void deliver_bytes(struct http_client *client)
{
    while (client->readable.count) {
        struct http_transfer *transfer = list_remove_at(&client->readable, 0);
        /* Taken out first, so that the bytes outlive a listener that cancels. */
        struct buffer bytes = transfer->received;
        transfer->received = (struct buffer){0};
        transfer->untaken_bytes = 0;
        transfer->heard_ms = uv_now(client->loop);
        deliver(transfer, transfer->body_status, bytes.data, bytes.length);
        if (client->spare.data || bytes.capacity > SPARE_BYTES_MAX)
            buffer_free(&bytes);
        else
            client->spare = (struct buffer){bytes.data, .capacity = bytes.capacity};
    }
}

static const char *describe_failure(CURLcode code)
{
    switch (code) {
    case CURLE_OK:
        return NULL;
    case CURLE_GOT_NOTHING:
        return "the connection closed before any response";
    case CURLE_PEER_FAILED_VERIFICATION:
        return "its TLS certificate has expired, is for another host, or is from an authority "
               "that neither the system nor the key `ca` trusts";
    case CURLE_BAD_CONTENT_ENCODING:
        return "its Content-Encoding is unknown or does not fit the bytes";
    case CURLE_WRITE_ERROR: /* by on_body() */
        return "its Content-Encoding unpacks to too many bytes, or is damaged";
    default:
        return curl_easy_strerror(code);
    }
}

static void enqueue(struct http_transfer *transfer)
{
    if (curl_multi_add_handle(transfer->client->multi, transfer->easy) != CURLM_OK)
        abort(); /* only for lack of memory */
}

/* By a 307 or 308 the server says that it has not acted, so the request counts as unsent again. */
static void resend(struct http_transfer *transfer, const char *url)
{
    struct http_client *client = transfer->client;
    curl_multi_remove_handle(client->multi, transfer->easy);
    curl_easy_setopt(transfer->easy, CURLOPT_URL, url);
    if (transfer->deadline_ms) {
        int64_t left_ms = transfer->deadline_ms - (int64_t)uv_now(client->loop);
        curl_easy_setopt(transfer->easy, CURLOPT_TIMEOUT_MS, (long)MAX(left_ms, 1));
    }
    if (transfer->upload.pieces)
        http_upload_start(&transfer->upload, transfer->easy, transfer->upload.pieces);
    transfer->redirects_left--;
    transfer->sent = false;
    transfer->untaken_bytes = 0;
    enqueue(transfer);
}

static void refuse_redirect(struct http_transfer *transfer, const char *target, const char *reason)
{
    char *text = memory_format("it redirects to %s, which is not followed: %s", target, reason);
    deliver(transfer, response_status(transfer), text, strlen(text));
    if (transfer->easy)
        finish(transfer, text, false);
    free(text);
}

static void take_redirect(struct http_transfer *transfer, const char *location)
{
    char *url;
    curl_easy_getinfo(transfer->easy, CURLINFO_EFFECTIVE_URL, &url);
    char *next = http_url_within_origin(url, location), *shown = http_url_show(url, location);
    int status = response_status(transfer);
    if (!next)
        refuse_redirect(transfer, shown, "that is another scheme, host or port");
    else if (status != 307 && status != 308)
        refuse_redirect(transfer, shown, "only 307 and 308 keep a request as it is");
    else if (!transfer->redirects_left)
        refuse_redirect(transfer, shown, "there were too many redirects");
    else
        resend(transfer, next);
    free(next);
    free(shown);
}

static void on_advanced(void *context)
{
    struct http_client *client = context;
    deliver_bytes(client);
    int count;
    for (const CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        char *pointer;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &pointer);
        struct http_transfer *transfer = (struct http_transfer *)pointer;
        const char *location = transfer->draining ? NULL : redirect_location(transfer);
        CURLcode code = message->data.result;
        if (location)
            take_redirect(transfer, location);
        else
            finish(transfer, describe_failure(code),
                   code == CURLE_BAD_CONTENT_ENCODING || code == CURLE_WRITE_ERROR);
    }
}

struct http_client *http_client_create(uv_loop_t *loop)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
    struct http_client *client = memory_allocate(sizeof *client);
    client->loop = loop;
    client->multi = memory_require(curl_multi_init());
    client->poller = http_poller_create(loop, client->multi, on_advanced, client);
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
    http_poller_free(client->poller);
    buffer_free(&client->spare);
    list_free(&client->readable);
    list_free(&client->draining);
    free(client);
}

/* Runs once there is a connection, just before curl sends the request. */
static int on_request(void *context, char *server_address __attribute__((unused)),
                      char *local_address __attribute__((unused)),
                      int server_port __attribute__((unused)),
                      int local_port __attribute__((unused)))
{
    struct http_transfer *transfer = context;
    transfer->sent = true;
    return CURL_PREREQFUNC_OK;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct http_transfer *transfer = context;
    size_t length = size * count;
    /* One read can unpack to gigabytes before any listener gets to apply its limit. */
    int64_t bytes_max = READ_BYTES_MAX + MAX(limits.model_event_bytes, limits.tool_result_bytes);
    if ((int64_t)transfer->untaken_bytes > bytes_max)
        return CURL_WRITEFUNC_ERROR;
    transfer->untaken_bytes += length;
    if (transfer->draining || !length || (!transfer->body_status && redirect_location(transfer)))
        return length;
    if (!transfer->body_status)
        transfer->body_status = response_status(transfer);
    if (!transfer->received.length) {
        list_append(&transfer->client->readable, transfer);
        transfer->received = transfer->client->spare;
        transfer->client->spare = (struct buffer){0};
    }
    buffer_append(&transfer->received, bytes, length);
    return length;
}

struct http_transfer *http_transfer_start(struct http_client *client,
                                          const struct http_request *request,
                                          struct http_listener listener)
{
    struct http_transfer *transfer = memory_allocate(sizeof *transfer);
    transfer->client = client;
    transfer->listener = listener;
    transfer->gathered_bytes_max = request->gathered_bytes_max;
    transfer->idle_timeout_ms = request->idle_timeout_ms;
    if (request->timeout_ms)
        transfer->deadline_ms = (int64_t)uv_now(client->loop) + request->timeout_ms;
    if (request->get_follows_redirects || !text_equal(request->method, "GET"))
        transfer->redirects_left = HTTP_REDIRECTS_MAX;

    CURL *easy = transfer->easy = memory_require(curl_easy_init());
    transfer->headers = http_options_set(easy, request);
    if (request->pieces)
        http_upload_start(&transfer->upload, easy, request->pieces);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_request);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);

    timer_open(&transfer->idle_timer, client->loop, transfer);
    restart_idle_timer(transfer);
    enqueue(transfer);
    client->transfer_count++;
    return transfer;
}
