/* Outgoing HTTP: libcurl on the libuv loop, with one pool of connections. It speaks only http and
 * https, through the environment's proxy unless the server is on this machine, and undoes a body's
 * Content-Encoding. The process must ignore SIGPIPE.
 *
 * It follows 307 and 308 within one origin. Any other redirect is the response, and both its body
 * and its `failure` are then a sentence that says where it leads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <uv.h>

#include "base/http/http_headers.h"
#include "base/list.h"

enum {
    HTTP_CONNECT_TIMEOUT_MS = 10000,
    HTTP_DRAIN_TIMEOUT_MS = 1000,
    HTTP_REDIRECTS_MAX = 5,
};

struct http_client;
struct http_transfer;

/* For AWS's Signature Version 4, which covers the request's headers too. */
struct http_aws_signer {
    const char *service;
    const char *region;
    const char *access_key;
    const char *secret_key;
};

struct http_request {
    const char *method;
    const char *url;
    const cJSON *headers;      /* see base/http/http_headers.h; may be NULL */
    const struct buffer *body; /* NULL for none */
    int64_t timeout_ms;        /* for the whole transfer; 0 is no limit */
    int64_t idle_timeout_ms;   /* the longest wait for more of the response's body; 0 is no limit */
    bool at_most_once;         /* it gets a connection of its own, and is never resent unasked */

    /* A redirected GET is often a stranger on the way to a sign-in page, so it stays by default. */
    bool get_follows_redirects;

    bool borrows_body; /* it is not copied, and must stay as it is until the transfer ends */
    const struct list *pieces; /* NULL, or shared buffers in place of `body`, borrowed likewise */
    const struct http_aws_signer *signer; /* may be NULL */
    /* If it is not 0, `data` gets only a 2xx body, and may be NULL. Any other body is gathered for
     * the result, and the response ends as soon as that is longer than this. */
    size_t gathered_bytes_max;
};

struct http_result {
    int status;             /* 0 if no response began */
    const char *failure;    /* why the response is not whole, or NULL; valid during `finished` */
    bool sent;              /* the server may have received the request */
    bool transient;         /* its x-should-retry, or else its status, asks to be tried again */
    int64_t retry_after_ms; /* or HTTP_RETRY_AFTER_NONE */
    bool undecodable;       /* the failure lies in the body's Content-Encoding */
    bool has_etag;
    struct buffer body;     /* what was gathered; valid during `finished`, like the next */
    const char *media_type; /* of that, as text, or NULL */
};

/* Neither callback runs inside http_transfer_start(), or once the transfer is cancelled or drained.
 * `data` gets the response's body in pieces. `finished` comes last, once, when the transfer is
 * already gone. Both may start transfers and end any that are still going. */
struct http_listener {
    void (*data)(void *context, int status, const char *bytes, size_t length);
    void (*finished)(void *context, const struct http_result *result);
    void *context;
};

struct http_client *http_client_create(uv_loop_t *loop);

/* Every transfer must have ended. The memory goes when the loop next runs. */
void http_client_free(struct http_client *client);

/* Copies what it needs from `request`. Every failure is reported through `finished`. */
struct http_transfer *http_transfer_start(struct http_client *client,
                                          const struct http_request *request,
                                          struct http_listener listener);

/* A header of the response, or NULL. For use in `data`, and valid until the next call. */
const char *http_transfer_header(const struct http_transfer *transfer, const char *name);

/* The Content-Type of the body that `data` gets, as text for the caller to free, or NULL. */
char *http_transfer_media_type(const struct http_transfer *transfer);

/* Stops reading, or goes on. What has been read may still arrive, and a pause is not idle time. */
void http_transfer_pause(struct http_transfer *transfer, bool paused);

/* Ends the transfer and closes its connection. */
void http_transfer_cancel(struct http_transfer *transfer);

/* The same, and then runs `finished` as if the response had ended here. */
void http_transfer_finish(struct http_transfer *transfer);

/* Ends the transfer for a caller who has read all that it needs. The client discards the rest for
 * up to HTTP_DRAIN_TIMEOUT_MS, so that the connection can be used again. */
void http_transfer_drain(struct http_transfer *transfer);

/* True for the statuses that ask to be tried again: 408, 429 and 5xx. */
bool http_status_is_transient(int status);
bool http_status_is_success(int status);

/* True if x-should-retry overrules a status that asks to be tried again. */
bool http_result_forbids_retry(const struct http_result *result);
