/* Takes a request in and hands it to the handler. libmicrohttpd calls once with the headers, once
 * for each piece of the body, once at its end, and again whenever the connection is resumed before
 * a response has been queued. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "gateway/http/internal.h"

enum {
    BODY_MAX_MIB = 16,
    BODY_MAX_BYTES = BODY_MAX_MIB * 1024 * 1024,

    /* The library takes no response in the middle of a body, so a chunked one that grows too large
     * is discarded to its end and refused there. One that has no end in sight is cut off. */
    DISCARD_MAX_BYTES = 1024 * 1024 * 1024,
};

static void refuse_as_too_large(struct http_exchange *exchange)
{
    struct error error;
    error_set(&error, "request_too_large", "the request body is larger than %d MiB", BODY_MAX_MIB);
    exchange->dispatched = true;
    http_respond_error(exchange, 413, &error);
}

static bool announces_too_much(const struct http_exchange *exchange)
{
    const char *length = http_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length && strtoull(length, NULL, 10) > BODY_MAX_BYTES;
}

static bool receive(struct http_exchange *exchange, const char *bytes, size_t length)
{
    exchange->received_bytes += length;
    if (exchange->received_bytes <= BODY_MAX_BYTES)
        buffer_append(&exchange->body, bytes, length);
    else
        buffer_free(&exchange->body);
    return exchange->received_bytes <= DISCARD_MAX_BYTES;
}

/* What is not valid percent-encoded text stands for itself, as it does in a browser. */
static char *decode(const char *encoded)
{
    struct buffer text = {0};
    if (!text_percent_decode(&text, encoded, strlen(encoded))) {
        buffer_truncate(&text, 0);
        text_from_bytes(&text, encoded, strlen(encoded));
    }
    return buffer_take(&text);
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *key,
                                     const char *value)
{
    (void)kind;
    struct table *query = context;
    char *name = decode(key);
    if (!table_get(query, name))
        table_put(query, name, decode(value ? value : ""));
    free(name);
    return MHD_YES;
}

static void dispatch(struct http_exchange *exchange)
{
    if (exchange->received_bytes > BODY_MAX_BYTES) {
        refuse_as_too_large(exchange);
        return;
    }
    const struct http_server_settings *settings = &exchange->server->settings;
    exchange->dispatched = true;
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
                              &exchange->query);
    if (!http_cors_answer_preflight(exchange))
        settings->handler(settings->context, exchange);
    buffer_free(&exchange->body);
}

static enum MHD_Result respond_or_wait(struct http_exchange *exchange)
{
    if (exchange->broken)
        return MHD_NO;
    if (!exchange->response)
        return http_exchange_suspend(exchange) ? MHD_YES : MHD_NO;

    enum MHD_Result result =
        MHD_queue_response(exchange->connection, exchange->status, exchange->response);
    MHD_destroy_response(exchange->response);
    exchange->response = NULL;
    return result;
}

enum MHD_Result http_request_advance(void *context, struct MHD_Connection *connection,
                                     const char *path, const char *method, const char *version,
                                     const char *upload, size_t *upload_bytes, void **slot)
{
    struct http_server *server = context;
    struct http_exchange *exchange = *slot;
    if (server->stopping && !(exchange && exchange->dispatched))
        return MHD_NO;

    if (!exchange) {
        *slot = exchange = http_exchange_create(server, connection);
        exchange->method = method;
        exchange->path = path;
        exchange->version = version;
        http_cors_add_headers(exchange);
        if (!announces_too_much(exchange))
            return MHD_YES;
        exchange->upload_unread = true;
        refuse_as_too_large(exchange);
    } else if (*upload_bytes) {
        bool bearable = receive(exchange, upload, *upload_bytes);
        *upload_bytes = 0;
        return bearable ? MHD_YES : MHD_NO;
    } else if (!exchange->dispatched) {
        dispatch(exchange);
    }
    return respond_or_wait(exchange);
}

void http_request_free(struct http_exchange *exchange)
{
    struct list values = {0};
    table_values(&exchange->query, &values);
    LIST_EACH (char, value, &values)
        free(value);
    list_free(&values);
    table_free(&exchange->query);
    buffer_free(&exchange->body);
}

const char *http_method(const struct http_exchange *exchange)
{
    return exchange->method;
}

const char *http_path(const struct http_exchange *exchange)
{
    return exchange->path;
}

const char *http_header(const struct http_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *http_query(const struct http_exchange *exchange, const char *name)
{
    return table_get(&exchange->query, name);
}

const struct buffer *http_body(const struct http_exchange *exchange)
{
    return &exchange->body;
}
