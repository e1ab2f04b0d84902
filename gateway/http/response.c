/* The status and headers of every response, and the bodies that are sent whole. */
#include <assert.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "gateway/http/internal.h"

void http_add_header(struct http_exchange *exchange, const char *name, const char *value)
{
    buffer_append(&exchange->headers, name, strlen(name) + 1);
    buffer_append(&exchange->headers, value, strlen(value) + 1);
}

void http_response_start(struct http_exchange *exchange, unsigned status,
                         struct MHD_Response *response)
{
    assert(status && !exchange->status);
    exchange->status = status;
    exchange->response = memory_require(response);

    /* The library leaves out a header that has a line break in it. */
    for (size_t offset = 0; offset < exchange->headers.length;) {
        const char *name = exchange->headers.data + offset;
        const char *value = name + strlen(name) + 1;
        MHD_add_response_header(response, name, value);
        offset += strlen(name) + strlen(value) + 2;
    }
    buffer_free(&exchange->headers);
    http_exchange_resume(exchange);
}

void http_respond(struct http_exchange *exchange, unsigned status, const char *content_type,
                  const char *body, size_t length)
{
    exchange->closed = NULL;
    if (content_type)
        http_add_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY);
    http_response_start(exchange, status, response);
}

void http_respond_file(struct http_exchange *exchange, unsigned status, const char *content_type,
                       int fd, uint64_t length)
{
    exchange->closed = NULL;
    http_add_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);

    /* The library reads it a block at a time. It would use sendfile() if told that SIGPIPE is
     * handled, but then it stalls on a file that shrinks. */
    http_response_start(exchange, status, MHD_create_response_from_fd64(length, fd));
}

void http_respond_error(struct http_exchange *exchange, unsigned status, const struct error *error)
{
    struct buffer body = {0};
    buffer_append_string(&body, "{\"error\":{\"code\":");
    json_write_string(&body, error->code);
    json_write_string_member(&body, "message", error->message);
    buffer_append_string(&body, "}}\n");
    http_respond(exchange, status, "application/json", body.data, body.length);
    buffer_free(&body);
}
