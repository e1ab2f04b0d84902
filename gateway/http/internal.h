/* What the files behind server.h share.
 *
 * libmicrohttpd pulls: it calls us for a response, and then for each piece of a stream. When there
 * is nothing to give, the connection is suspended. The functions in server.h only store what is to
 * be sent and resume the connection; the library acts on it in its next run. Every exchange ends in
 * the library's completion callback, and nowhere else. */
#pragma once

#include <microhttpd.h>

#include "base/list.h"
#include "base/table.h"
#include "gateway/http/server.h"

struct http_server {
    struct http_server_settings settings; /* without the host, and with the port that was bound */
    uv_loop_t *loop;
    struct MHD_Daemon *daemon;
    bool on_loopback;
    struct list exchanges;
    struct list lingerers;

    uv_poll_t poll;   /* on the library's epoll descriptor */
    uv_timer_t timer; /* the library's next timeout */
    uv_idle_t soon;   /* active while there is work that neither of those would announce */
    int open_handles;

    uint64_t run_count;
    bool running; /* the library is on the call stack */
    bool stopping;
};

enum http_stream_state {
    HTTP_STREAM_NONE,
    HTTP_STREAM_OPEN,
    HTTP_STREAM_ENDING,
    HTTP_STREAM_ABORTING,
};

struct http_stream {
    enum http_stream_state state;
    bool chunked;
    bool headers_pushed;

    struct buffer output;
    size_t taken_bytes; /* of `output`, by the library */

    uint64_t burst_run;   /* the server's run count when the latest burst began */
    size_t burst_bytes;   /* appended since then */
    size_t excused_bytes; /* of the backlog, for having come all at once */

    uv_timer_t heartbeat; /* initialised when the stream opens */
    uint64_t written_at_ms;
};

struct http_exchange {
    struct http_server *server;
    struct MHD_Connection *connection;
    int fd;

    const char *method; /* these three belong to the library */
    const char *path;
    const char *version;
    struct table query; /* owns its values */
    struct buffer body;
    uint64_t received_bytes; /* more than `body` holds, once that has grown too large */
    bool dispatched;         /* the request is in, or has been refused */
    bool upload_unread;

    struct buffer headers; /* of the response: names and values in turn, each ending in a NUL */
    struct MHD_Response *response; /* from when it is made until the library takes it */
    unsigned status;
    struct http_stream stream;

    void (*closed)(void *context); /* NULL once the owner has let go */
    void *closed_context;

    uv_poll_t hangup; /* initialised at the first suspension */
    int references;   /* the library's, and one for each initialised handle */
    bool suspended;
    bool broken; /* nothing more will be sent */
};

/* server.c: makes the library run before the loop next sleeps. */
void http_server_wake(struct http_server *server);

/* request.c: the library's access handler. Its first argument is the server. */
enum MHD_Result http_request_advance(void *context, struct MHD_Connection *connection,
                                     const char *path, const char *method, const char *version,
                                     const char *upload, size_t *upload_bytes, void **slot);
void http_request_free(struct http_exchange *exchange);

/* cors.c: the first is for every request, before anything can answer it. The second returns false,
 * having done nothing, unless the request is a preflight. */
void http_cors_add_headers(struct http_exchange *exchange);
bool http_cors_answer_preflight(struct http_exchange *exchange);

/* response.c: takes `response` over, to be sent with the headers that were added. */
void http_response_start(struct http_exchange *exchange, unsigned status,
                         struct MHD_Response *response);

/* exchange.c: an exchange's lifetime. */
struct http_exchange *http_exchange_create(struct http_server *server,
                                           struct MHD_Connection *connection);
void http_exchange_complete(struct http_exchange *exchange);

/* Only for the access handler and the content reader. Returns false if the client cannot be
 * watched, in which case the connection must be given up. */
bool http_exchange_suspend(struct http_exchange *exchange);

/* Does nothing unless the connection is suspended. */
void http_exchange_resume(struct http_exchange *exchange);

/* Resets the connection. The library then completes the exchange. */
void http_exchange_break(struct http_exchange *exchange);

/* Tells the owner, if there still is one, that the exchange has closed. */
void http_exchange_tell_owner(struct http_exchange *exchange);
